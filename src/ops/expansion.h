// An operator that is defined by others has no kernel. Once its inputs' types and shapes are known,
// it writes the nodes that take its place, and those run on any back end.
#pragma once

#include "core/network_builder.h"
#include "ops/operator.h"

namespace ferry::ops {

// Its nodes have the newest opset. They read the call's inputs by the names that its node has.
class Expansion : public NetworkBuilder {
 public:
  Expansion(const Call& call, Graph& graph);

  // "" if that input is left out.
  Value operand(size_t i) const { return call_.has(i) ? call_.node.inputs[i] : ""; }

  // Whether the node lists that output.
  bool wants(size_t i) const {
    return i < call_.node.outputs.size() && !call_.node.outputs[i].empty();
  }

 private:
  const Call& call_;
};

// For an operator of Kind::expands. The graph has an output for each of the node's.
std::shared_ptr<const Graph> expand(const Call& call);

// Declares such an operator.
Operator expanded(const char* name, int64_t first_opset, Arity arity, const char* attributes,
                  ExpansionRule rule);

}  // namespace ferry::ops
