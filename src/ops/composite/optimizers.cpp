// One step of gradient descent. After the rate and the count of steps come all the tensors, all
// their gradients, and then each kind of state in turn. The outputs are likewise, without
// gradients.
#include "ops/composite/families.h"

namespace ferry::ops::composite {
namespace {

struct Descent {
  const Node& node;
  Value rate;
  Value steps;  // as a float
  Value tensor;
  Value gradient;  // with that of the penalty
  Values states;
};

// Gives the new tensor, and then the new states.
using Optimizer = Values (*)(Expansion&, const Descent&);

Value descended(Expansion& e, const Descent& at, const Value& direction, const Value& rate) {
  return e.step("Sub", {at.tensor, e.step("Mul", {direction, rate})});
}

Value over_root(Expansion& e, const Descent& at, const Value& x, const Value& squares) {
  return e.step("Div",
                {x, e.plus(e.step("Sqrt", {squares}), e.real(at.node.real("epsilon", 1e-6F)))});
}

Value after_first_step(Expansion& e, const Descent& at, const Value& x) {
  return e.step("Where", {e.step("Greater", {at.steps, e.real(0)}), x, e.real(1)});
}

Values adagrad_step(Expansion& e, const Descent& at) {
  const Value slowing = e.plus(e.scaled(at.steps, at.node.real("decay_factor", 0)), e.real(1));
  const Value squares = e.plus(at.states[0], e.step("Mul", {at.gradient, at.gradient}));
  return {
      descended(e, at, over_root(e, at, at.gradient, squares), e.step("Div", {at.rate, slowing})),
      squares};
}

Values adam_step(Expansion& e, const Descent& at) {
  const double alpha = at.node.real("alpha", 0.9F);
  const double beta = at.node.real("beta", 0.999F);
  const auto averaged = [&](const Value& before, const Value& now, double memory) {
    return e.plus(e.scaled(before, memory), e.scaled(now, 1 - memory));
  };
  const auto filled = [&](double memory) {
    return e.step("Sub", {e.real(1), e.step("Pow", {e.real(memory), at.steps})});
  };
  const Value mean = averaged(at.states[0], at.gradient, alpha);
  const Value squares = averaged(at.states[1], e.step("Mul", {at.gradient, at.gradient}), beta);
  const Value correction = e.step("Div", {e.step("Sqrt", {filled(beta)}), filled(alpha)});
  const Value rate = e.step("Mul", {at.rate, after_first_step(e, at, correction)});
  return {e.scaled(descended(e, at, over_root(e, at, mean, squares), rate),
                   1 - at.node.real("norm_coefficient_post", 0)),
          mean, squares};
}

Values momentum_step(Expansion& e, const Descent& at) {
  const double alpha = at.node.real("alpha", 0);
  const Value share = after_first_step(e, at, e.real(at.node.real("beta", 0)));
  const Value velocity = e.plus(e.scaled(at.states[0], alpha), e.step("Mul", {at.gradient, share}));
  const bool looks_ahead = at.node.string("mode", "standard") == "nesterov";
  return {descended(e, at, looks_ahead ? e.plus(at.gradient, e.scaled(velocity, alpha)) : velocity,
                    at.rate),
          velocity};
}

Operator optimizer(const char* name, const char* attributes, size_t states, Optimizer step) {
  const auto rule = [states, step](const Call& call, Expansion& e) {
    const size_t count = (call.inputs.size() - 2) / (2 + states);
    if (call.inputs.size() != 2 + count * (2 + states))
      fail(ErrorKind::format, {"It has the wrong number of inputs, ", call.inputs.size(), "."});
    const Value steps = e.cast(e.operand(1), DType::f64);
    Values outputs(count * (1 + states));
    for (size_t i = 0; i < count; ++i) {
      const auto input = [&](size_t kind) { return e.operand(2 + kind * count + i); };
      const Value penalty = e.scaled(input(0), call.node.real("norm_coefficient", 0));
      Descent at{call.node, e.operand(0), steps, input(0), e.plus(input(1), penalty), {}};
      for (size_t j = 0; j < states; ++j) at.states.push_back(input(2 + j));
      const Values updated = step(e, at);
      for (size_t j = 0; j < updated.size(); ++j) outputs[j * count + i] = updated[j];
    }
    return outputs;
  };
  return expanded(name, 1, {4 + states, kAnyNumber, kAnyNumber}, attributes, rule);
}

}  // namespace

void declare_optimizers(Table& table) {
  table.push_back(optimizer("ai.onnx.preview.training.Adagrad",
                            "decay_factor epsilon norm_coefficient", 1, adagrad_step));
  table.push_back(optimizer("ai.onnx.preview.training.Adam",
                            "alpha beta epsilon norm_coefficient norm_coefficient_post", 2,
                            adam_step));
  table.push_back(optimizer("ai.onnx.preview.training.Momentum", "alpha beta mode norm_coefficient",
                            1, momentum_step));
  table.back().limitation = [](const Node& node) {
    return unknown_choice(node, "mode", "standard nesterov");
  };
}

}  // namespace ferry::ops::composite
