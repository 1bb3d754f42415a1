// An operator that is defined by others has no kernel. Once its inputs' types and shapes are known,
// it writes the nodes that take its place, and those run on any back end.
//
// A rule must write the same nodes for any number of examples, or rows cannot be proved
// independent. It should hand weights on as they are: a slice or a transpose of one would be made
// and packed again for each plan.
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

  // The shape of an input, which must be there and have `rank` axes.
  const Shape& shape_of(size_t i, size_t rank) const;

  // Whether the node lists that output.
  bool wants(size_t i) const {
    return i < call_.node.outputs.size() && !call_.node.outputs[i].empty();
  }

  // Unlike reshape(), this takes a size of 0 for itself.
  Value shaped(const Value& x, const Shape& shape);

  // A constant that loses nothing in double precision. As a second operand, it leaves the result
  // the first one's type.
  Value real(double value) { return number(value, DType::f64); }

  // These give `x` itself where they would not change it. `addend` may be "".
  Value scaled(const Value& x, double factor);
  Value plus(const Value& x, const Value& addend);

  Value zeros(const Shape& shape, DType type);

  // 0, 1, ..., count - 1.
  Value counting(int64_t count, DType type);

  // Along one axis, with zeros unless there is a `fill`.
  Value padded(const Value& x, int64_t axis, int64_t before, int64_t after, const Value& fill = "");

  // Consecutive parts of an axis.
  Values parts(const Value& x, int64_t axis, const Ints& sizes);

 private:
  const Call& call_;
};

// The graph has an output for each of the node's. Null if the operator has no rule, or if it also
// has a kernel and its rule gives no values.
std::shared_ptr<const Graph> expand(const Call& call);

// Declares an operator of Kind::expands.
Operator expanded(const char* name, int64_t first_opset, Arity arity, const char* attributes,
                  ExpansionRule rule);

}  // namespace ferry::ops
