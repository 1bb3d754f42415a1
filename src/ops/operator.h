// What an operator is: one declaration with its opsets, attributes, shape rule, reference
// kernel and traits.
#pragma once

#include <functional>
#include <vector>

#include "core/error.h"
#include "core/graph.h"
#include "ops/traits.h"

namespace ferry::ops {

constexpr int64_t kNewestOpset = 29;

// A shape cannot be known until this input of the call has been computed.
struct NeedsData {
  size_t input;
};

// A node with its inputs. A shape rule sees declared types, and data only for constants.
struct Call {
  const Node& node;
  std::vector<Tensor> inputs;

  bool has(size_t i) const { return i < node.inputs.size() && !node.inputs[i].empty(); }
  const Shape& shape(size_t i) const { return inputs[i].shape(); }

  // Whether every input from number `first` on is a constant, or left out.
  bool constant_from(size_t first) const;

  // An input whose elements a shape rule needs. Throws NeedsData if they are not known yet.
  const Tensor& constant(size_t i) const;

  // A list that moved from an attribute to an input in some opset; nothing if there is neither.
  std::optional<Ints> list(std::string_view attribute, size_t input) const;

  void require_float(size_t i) const;
  void require_integer(size_t i) const;
  void require_same_type(size_t i, size_t j) const;
  void require_rank(size_t i, int64_t least) const;
};

using Types = std::vector<TensorType>;
using Outputs = std::vector<Tensor>;

// The shape rule checks all that the kernel relies on, so the kernel checks only data.
using ShapeRule = std::function<Types(const Call&)>;

// Called with allocated outputs, and only if one of them has elements.
using Kernel = std::function<void(const Call&, const Outputs&)>;

// `rank` is that of the first output. The call has passed its shape rule.
struct Carriage;
using CarryRule = std::function<Carriage(const Call&, size_t rank)>;

// Checks the call, as a shape rule would, and gives the value that stands for each output.
class Expansion;
using ExpansionRule = std::function<std::vector<std::string>(const Call&, Expansion&)>;

// Gives the loss's gradient with respect to each input; see ops/gradient.h.
class Gradient;
using GradientRule = std::function<std::vector<std::string>(const Call&, Gradient&)>;

// Gives the outputs of a node whose inputs or outputs may be sequences, or absent.
struct Datum;
class Arranger;
using ArrangementRule = std::vector<Datum> (*)(const Node&, const std::vector<Datum>&, Arranger&);

enum class Kind {
  computes,   // its kernel sees only float64 and int64
  moves,      // its kernel copies elements, and takes any types
  codes,      // likewise, but inputs may be packed, and narrow outputs have their declared type
  views,      // its output is its first input in another shape; it has no kernel
  describes,  // as `moves`, but it reads no input's elements, so it always folds
  casts,      // its output is its first input in another type; it has no kernel
  branches,   // it is replaced by one of its subgraphs; it has no shape rule either
  expands,    // likewise, by the nodes that it writes; see ops/expansion.h
  repeats,    // it runs its subgraph again and again
  arranges,   // it puts tensors together or apart; see ops/control/arrangement.h
};

struct Arity {
  size_t least;
  size_t most;
  size_t outputs = 1;
};
constexpr size_t kAnyNumber = 1 << 20;

struct Operator {
  const char* name;
  int64_t first_opset;
  Arity arity;
  const char* attributes;  // separated by spaces; any other is refused
  Kind kind;
  ShapeRule infer;
  Kernel run = nullptr;
  // Without one, nothing is known of how it treats examples. Views and descriptions need none.
  CarryRule carry = nullptr;
  // Describes a setting that is valid but not implemented, or gives "".
  std::string (*limitation)(const Node&) = nullptr;

  // The other traits are set by name, after the declaration.

  ExpansionRule expand = nullptr;
  ArrangementRule arrange = nullptr;

  // Whether an operator that computes, casts or expands may be given strings.
  bool takes_strings = false;
  // Whether it says what becomes of NaN in its first input, as an imputer and some trees do.
  bool (*takes_missing)(const Node&) = nullptr;
  // Whether it draws random numbers, and so never folds.
  bool (*is_random)(const Node&) = nullptr;
  // Whether it compares its first input with thresholds, so that the last bit of that may matter.
  bool splits = false;

  // Whether it rounds to steps so coarse that a tiny change in its input may show in the answer.
  bool quantizes = false;
  // Whether a call on constants is still left to run, as its result would take far more memory.
  bool (*stays_unfolded)(const Call&) = nullptr;

  Summary summary = Summary::other;
  NearZero near_zero = NearZero::other;
  // For an operator that is steep near zero in only some inputs, or for only some constants.
  bool (*is_steep_in)(const Call&, size_t input) = nullptr;
  bool gives_logarithms = false;  // of the probabilities that a softmax would give
  // The activation that a call on floats amounts to, which may be none.
  std::function<Activation(const Call&)> as_activation = nullptr;
  // What a call does to input number `side`, if that is to scale and shift each channel on `axis`.
  std::function<std::optional<ChannelAffine>(const Call&, size_t side, size_t axis)> as_affine =
      nullptr;

  // Whether a call only passes its first input on. The call has no types, and only weights' data.
  bool (*changes_nothing)(const Call&) = nullptr;
  // The node's output if an attribute holds it, so that folding need not copy it. Otherwise null.
  const Tensor* (*stored_output)(const Node&) = nullptr;

  // These help to find a shape or a batch size that a file does not declare.
  bool keeps_shape = false;   // where all its inputs but one are weights
  bool states_shape = false;  // its second input lists the sizes of its output
  bool (*flattens_examples)(const Node&) = nullptr;
  // What the shape of the second input, a weight, implies of the first input's.
  std::optional<Shape> (*implied_input)(const Node&, const Shape& weight) = nullptr;

  // Whether it is a dense layer on the rows of its first input, if its second is a weight.
  bool (*is_dense)(const Node&) = nullptr;

  // Without one of these two, or an expansion, nothing before the operator can be trained.
  GradientRule gradient = nullptr;
  // Other operators, which have gradients, to take the place of a call that depends on a weight
  // which trains. If the rule gives no values, the call stays.
  ExpansionRule differentiable_form = nullptr;

  // The operator that stands in for this one while a model trains, with the same inputs, opset and
  // attributes.
  const char* while_training = nullptr;
  // Of such a stand-in: the inputs that are running statistics. It gives their new values after its
  // first output. A layer whose other parameters are all frozen gets no stand-in.
  std::vector<size_t> statistics = {};

  // Set this if the number of outputs is a setting. Otherwise unused outputs at the end are
  // dropped.
  bool counts_outputs = false;
};

const std::vector<Operator>& all_operators();

// The graph must have passed check_support().
const Operator& operator_of(const Node& node);

// For rewrites' patterns and devices' tables. Spaces separate the names.
bool is_one_of(const Node& node, std::string_view operators);

// The first row of a device's table whose `operators` include the node's, or null.
template <class Row, size_t Count>
const Row* row_for(const Node& node, const Row (&table)[Count]) {
  for (const Row& row : table) {
    if (is_one_of(node, row.operators)) return &row;
  }
  return nullptr;
}

// Kind::none unless the call is an activation on floats.
Activation activation_of(const Call& call);

// Lists everything in the graph that ferry lacks in one error, after `known_gaps`.
void check_support(const Graph& graph, std::vector<std::string> known_gaps = {});

// Gives an unsupported error if the operator gets strings that it does not take.
void check_strings(const Call& call);

// The types of a call's outputs, one for each output that its node lists.
Types infer(const Call& call);

// Runs the reference kernel. Inputs and float outputs may be stored in any type. Other outputs
// have their declared type, to which results wrap. `declared` is what infer() gave, and is what a
// cast rounds to.
void evaluate(const Call& call, const Types& declared, const Outputs& outputs);

// Whether all that the call's result depends on is known.
bool is_foldable(const Call& call);

// For limitations: "" if a text setting is absent or among `choices`, which spaces separate.
std::string unknown_choice(const Node& node, std::string_view setting, std::string_view choices);

// For shape rules: the operands do not suit the operator.
[[noreturn]] void misfit(Pieces message);

// Counts a negative axis from the end, and checks that it is below `rank`.
size_t resolve_axis(int64_t axis, int64_t rank);

// The axes from 0 to count - 1.
Ints first_axes(size_t count);

// Marks the given axes, which may not repeat.
std::vector<bool> axis_mask(const Ints& axes, int64_t rank);

}  // namespace ferry::ops
