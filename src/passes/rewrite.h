// What a rewrite is: a name, a pattern, and a function that checks a condition and proposes a
// replacement. It changes nothing itself; the rewriter does that. Each has a file in rewrites/.
#pragma once

#include <unordered_map>
#include <variant>

#include "ops/gradient.h"
#include "passes/fusion.h"
#include "passes/group.h"
#include "passes/uses.h"

namespace ferry::passes {

// What takes the place of a node. Between them, these define each of its outputs that is needed.
struct Patch {
  std::vector<Node> nodes = {};  // in running order; they are offered for rewriting in their turn
  NamedTensors weights = {};
  std::map<std::string, std::string> aliases = {};  // from an output to a value that equals it
};

// A node of a graph, before any shape is known.
struct NodeSite {
  using Replacement = Patch;

  ops::Call call;       // it has no types, and only weights' data
  const Graph& before;  // the inputs, the weights, and the nodes that run before this one
  const Uses& uses;
  const std::unordered_map<std::string, size_t>& makers;  // which of those nodes makes each value

  // The node that makes a value, if it is one of these operators. Otherwise null.
  const Node* maker(const std::string& value, std::string_view operators) const;
  const Tensor* weight(const std::string& value) const;  // null if it is none
  ops::Call call_of(const Node& node) const;

  // For a new value.
  std::string unused_name(std::string wanted) const;
};

// What an epilogue takes over: some operations, and the part of its formula that does their work.
struct Absorption {
  std::vector<size_t> operations;  // in order; the last one's output becomes the epilogue's
  std::optional<ops::ChannelAffine> affine = std::nullopt;
  ValueId residual = kNoValue;
  Activation activation = {};
};

// The first operation that reads an epilogue's output. The epilogue has no activation yet, and
// nothing after the segment needs its output.
struct FusionSite {
  using Replacement = Absorption;

  ops::Call call;
  const Segment& segment;
  const Epilogue& epilogue;
  size_t channel_axis;

  // The operations that read the epilogue's output, once for each use.
  const std::vector<size_t>& readers() const {
    return segment.program.values[epilogue.output].readers;
  }
  const Operation& reader(size_t i) const { return segment.program.operations[readers()[i]]; }

  // Which of the call's first two inputs is the epilogue's output.
  size_t side() const { return reader(0).inputs[0] == epilogue.output ? 0 : 1; }
};

// An operation that the loss's gradient has reached. It stays, and the nodes that pass the gradient
// on are added, as ops::gradient_of() gives them.
struct GradientSite {
  using Replacement = Graph;

  ops::Call call;
  const ops::Backflow& flow;
};

// Gives nothing unless the rewrite's condition holds. The condition must not hold again of the
// replacement, or rewriting would never end.
template <class Site>
using Proposal = std::optional<typename Site::Replacement> (*)(const Site& site);

constexpr std::string_view kEveryOperator;

struct Rewrite {
  const char* name;
  const char* effect;        // what summary() tells the user
  std::string_view pattern;  // the operators at which it is tried, separated by spaces
  std::variant<Proposal<NodeSite>, Proposal<FusionSite>, Proposal<GroupSite>,
               Proposal<GradientSite>>
      propose;
};

using Rewrites = std::vector<const Rewrite*>;

// How often each rewrite has fired.
using Tally = std::map<const Rewrite*, int64_t>;

}  // namespace ferry::passes
