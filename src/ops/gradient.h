// An operator's gradient is written as other operators, so that it is planned, fused and placed
// like any graph. A rule is given the loss's gradient with respect to each output of a call, and
// gives that with respect to each input that needs one, in the input's shape.
//
// Whatever a rule reads stays in memory from the forward pass. It should read an output and not an
// input where either would do, so that an activation can still be applied as a product is stored.
#pragma once

#include "ops/expansion.h"

namespace ferry::ops {

// Where a gradient has reached a call.
struct Backflow {
  Types outputs;
  std::vector<std::string> incoming;  // each output's gradient, or "" if it has none
  std::vector<bool> needed;           // for each input
};

class Gradient : public Expansion {
 public:
  // What a rule gives for an input that the outputs do not change with, such as Floor's. To give
  // "", or nothing, for an input that needs a gradient is to say that ferry lacks it.
  static constexpr const char* kNone = "\t";

  Gradient(const Call& call, const Backflow& flow, Graph& graph);

  // Only floats that depend on a weight which trains need a gradient. At least one input does.
  bool needs(size_t input) const { return input < flow_.needed.size() && flow_.needed[input]; }

  Value result(size_t output = 0) const { return node_.outputs[output]; }
  const Shape& result_shape(size_t output = 0) const { return flow_.outputs[output].shape; }

  // "" if the loss does not depend on that output. It depends on at least one.
  Value incoming(size_t output = 0) const {
    return output < flow_.incoming.size() ? flow_.incoming[output] : "";
  }

  // Undoes a broadcast: sums `x`, whose shape is `from`, over the axes that `to` lacks.
  Value summed_to(const Value& x, const Shape& from, const Shape& to);

  // Broadcasts `x`, whose shape is `from`.
  Value stretched_to(const Value& x, const Shape& from, const Shape& to);

 private:
  const Node& node_;
  const Backflow& flow_;
};

// The graph has an output for each input of the call: its gradient, or Gradient::kNone. It reads
// the call's inputs and outputs by the names that its node has. Nothing if ferry lacks a gradient
// that is needed.
std::optional<Graph> gradient_of(const Call& call, const Backflow& flow);

// The graph has an output for each of the node's. Nothing unless the operator has a
// `differentiable_form`, and that gives values for this call.
std::optional<Graph> differentiable_form_of(const Call& call);

}  // namespace ferry::ops
