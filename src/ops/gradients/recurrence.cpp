#include "ops/gradients/recurrence.h"

#include <cmath>

#include "ops/gradients/rules.h"
#include "ops/gradients/term.h"

namespace ferry::ops::gradients {
namespace {

constexpr const char* kSweepSettings = "activations alphas betas reverse linear_before_reset";

Activation gate_activation(const std::string& name, double alpha, double beta) {
  if (name == "Sigmoid") return {Activation::Kind::sigmoid};
  if (name == "Tanh") return {Activation::Kind::tanh};
  if (name == "Relu") return {Activation::Kind::clamp, 0, HUGE_VALF};
  if (name != "HardSigmoid") fail(ErrorKind::format, {"Its activations are not valid."});
  return {Activation::Kind::hard_sigmoid, static_cast<float>(alpha), static_cast<float>(beta)};
}

Types infer_sweep(const Call& call) {
  const Recurrence r(call);
  const DType type = call.inputs[2].dtype();
  const TensorType state{type, {r.rows, r.hidden}};
  const TensorType sequence{type, {r.steps, r.rows, r.hidden}};
  const TensorType& gates = call.inputs[2].type();
  Types types = r.is_gradient ? Types{gates, state, r.gates == 4 ? state : sequence}
                              : Types{sequence, state, gates, sequence, sequence, state};
  types.resize(r.is_gradient ? std::min<int64_t>(r.gates + 1, 3)
                             : std::max<int64_t>(r.gates + 2, 4));
  if (call.node.outputs.size() != types.size()) misfit({"It has ", types.size(), " outputs."});
  return types;
}

void activate_plainly(const Activation& f, double* values, int64_t count) {
  for (double* x = values; x < values + count; ++x) {
    *x = f.kind == Activation::Kind::sigmoid ? 1 / (1 + std::exp(-*x))
         : f.kind == Activation::Kind::tanh  ? std::tanh(*x)
         : f.kind == Activation::Kind::clamp ? std::max(*x, 0.0)
                                             : std::min(std::max(f.a * *x + f.b, 0.0), 1.0);
  }
}

void run_sweep(const Call& call, const Outputs& out) {
  const Recurrence r(call);
  const int64_t n = r.hidden;
  const auto add_product = [&](int64_t gate, const double* x, int64_t x_stride, double* y,
                               int64_t y_stride, int64_t rows) {
    const double* block = call.inputs[0].data<double>() + gate * n * n;
    for (int64_t i = 0; i < rows * n; ++i) {
      const double* row = x + i / n * x_stride;
      double& sum = y[i / n * y_stride + i % n];
      for (int64_t k = 0; k < n; ++k) sum += row[k] * block[i % n * n + k];
    }
  };
  Sweep<double>::Inputs inputs{};
  for (size_t i = 2; i < call.inputs.size(); ++i) inputs[i] = call.inputs[i].data<double>();
  Sweep<double>::Results results{};
  for (size_t i = 0; i < out.size(); ++i) results[i] = out[i].data<double>();
  const SweepKernels<double> kernels{activate_plainly, add_product};
  Sweep<double>(r, kernels, call.inputs[1].data<int64_t>(), 0, r.rows).run(inputs, results);
}

Values of_recurrence(const Call& call, Gradient& g) {
  const Recurrence r(call);
  const int64_t n = r.hidden;
  const Value extra = r.gates > 1 ? g.result(kExtra) : "";
  const Value blocks = g.transpose(g.shaped(g.operand(0), {r.gates, n, n}), {0, 2, 1});
  Values back = g.step_with_outputs(
      r.gates > 1 ? 3 : 2, "ferry.RecurrenceGradient",
      {g.shaped(blocks, call.shape(0)), g.operand(1), g.result(kGates), g.result(kStates), extra,
       g.incoming(kSequence), g.incoming(kLastState), g.incoming(kLastCell)},
      call.node.attributes);
  back.resize(3);
  // R's gradient is a sum over all steps and rows, and so a single product.
  const auto outer_product = [&](const Value& sums, const Value& states) {
    return g.step("Gemm", {sums, g.shaped(states, {r.steps * r.rows, n})},
                  {{"transA", Attribute::of_int(1)}});
  };
  const Value sums = g.shaped(back[0], {r.steps * r.rows, r.gates * n});
  if (r.gates != 3) return {outer_product(sums, g.result(kStates)), "", back[0], back[1], back[2]};
  const Values parts = g.parts(sums, 1, {2 * n, n});
  const Value last = r.resets_product ? g.shaped(back[2], {r.steps * r.rows, n}) : parts[1];
  const Value matrix = g.concat({outer_product(parts[0], g.result(kStates)),
                                 outer_product(last, r.resets_product ? g.result(kStates) : extra)},
                                0);
  return {matrix, "", back[0], back[1], "", g.summed_to(last, {r.steps * r.rows, n}, {n})};
}

}  // namespace

Recurrence::Recurrence(const Call& call)
    : is_gradient(call.node.op == "ferry.RecurrenceGradient"),
      is_reversed(call.node.integer("reverse", 0) != 0),
      resets_product(call.node.integer("linear_before_reset", 0) != 0) {
  if (!call.has(2) || call.inputs[0].rank() != 2 || call.inputs[2].rank() != 3 ||
      call.inputs[0].count() == 0)
    misfit({"It needs a matrix, and sums for each step and row."});
  hidden = call.shape(0)[1];
  gates = call.shape(0)[0] / hidden;
  steps = call.shape(2)[0];
  rows = call.shape(2)[1];
  const Shape state{rows, hidden};
  const Shape sequence{steps, rows, hidden};
  std::vector<Shape> expected{{gates * hidden, hidden}, {rows}, {steps, rows, gates * hidden}};
  for (const Shape& shape : is_gradient ? std::vector{sequence, sequence, sequence, state, state}
                                        : std::vector{state, state, Shape{hidden}})
    expected.push_back(shape);
  bool fits = gates == 1 || gates == 3 || gates == 4;
  if (is_gradient) fits = fits && call.has(3) && (gates == 1 || call.has(4));
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!call.has(i)) continue;
    i == 1 ? call.require_integer(i) : call.require_float(i);
    fits = fits && call.shape(i) == expected[i];
  }
  const std::vector<std::string> names = call.node.strings("activations");
  const std::vector<double> alphas = call.node.reals("alphas");
  const std::vector<double> betas = call.node.reals("betas");
  if (!fits || static_cast<int64_t>(names.size()) != std::max<int64_t>(gates - 1, 1) ||
      alphas.size() != names.size() || betas.size() != names.size())
    misfit({"Its inputs and settings do not suit each other."});
  for (size_t i = 0; i < names.size(); ++i)
    functions[i] = gate_activation(names[i], alphas[i], betas[i]);
}

void declare_recurrence(std::vector<Operator>& table) {
  table.push_back(
      {"ferry.Recurrence", 1, {1, 6, 6}, kSweepSettings, Kind::computes, infer_sweep, run_sweep});
  table.back().counts_outputs = true;
  table.back().gradient = of_recurrence;
  table.push_back({"ferry.RecurrenceGradient",
                   1,
                   {1, 8, 3},
                   kSweepSettings,
                   Kind::computes,
                   infer_sweep,
                   run_sweep});
  table.back().counts_outputs = true;
}

}  // namespace ferry::ops::gradients
