#include "ops/recurrent.h"

#include <algorithm>
#include <cmath>

#include "core/progress.h"
#include "ops/families.h"
#include "ops/gradients/rules.h"
#include "ops/linear_algebra.h"

namespace ferry::ops {
namespace {

struct GateFunction {
  const char* name;
  double (*apply)(double x, double alpha, double beta);
  int settings = 0;  // how many of alpha and beta it takes from the node's lists
  double alpha = 0;
  double beta = 0;
};

constexpr GateFunction kGateFunctions[] = {
    {"Sigmoid", [](double x, double, double) { return 1 / (1 + std::exp(-x)); }},
    {"Tanh", [](double x, double, double) { return std::tanh(x); }},
    {"Relu", [](double x, double, double) { return std::max(x, 0.0); }},
    {"Softsign", [](double x, double, double) { return x / (1 + std::fabs(x)); }},
    {"Softplus", [](double x, double,
                    double) { return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); }},
    {"Elu", [](double x, double a, double) { return x < 0 ? a * std::expm1(x) : x; }, 1, 1},
    {"LeakyRelu", [](double x, double a, double) { return x < 0 ? a * x : x; }, 1, 0.01F},
    {"ThresholdedRelu", [](double x, double a, double) { return x > a ? x : 0; }, 1, 1},
    {"Affine", [](double x, double a, double b) { return a * x + b; }, 2, 1, 0},
    {"HardSigmoid",
     [](double x, double a, double b) { return std::min(std::max(a * x + b, 0.0), 1.0); }, 2, 0.2F,
     0.5},
    {"ScaledTanh", [](double x, double a, double b) { return a * std::tanh(b * x); }, 2, 1, 1}};

const GateFunction* gate_function_named(std::string_view name) {
  const auto* found = std::find_if(std::begin(kGateFunctions), std::end(kGateFunctions),
                                   [&](const GateFunction& one) { return name == one.name; });
  return found == std::end(kGateFunctions) ? nullptr : found;
}

std::vector<std::string> usual_functions(int64_t gates) {
  if (gates == 4) return {"Sigmoid", "Tanh", "Tanh"};
  if (gates == 3) return {"Sigmoid", "Tanh"};
  return {"Tanh"};
}

struct Recurrence : RecurrentShape {
  explicit Recurrence(const Call& call);

  std::vector<GateFunction> functions;  // those of each direction in turn
};

Recurrence::Recurrence(const Call& call) : RecurrentShape(call) {
  const std::vector<std::string> usual = usual_functions(gates);
  const std::vector<std::string> names = call.node.strings("activations", usual);
  const std::vector<double> alphas = call.node.reals("activation_alpha");
  const std::vector<double> betas = call.node.reals("activation_beta");
  if (names.size() < usual.size()) misfit({"It lists too few activations."});
  for (size_t i = 0, alpha = 0, beta = 0; i < directions * usual.size(); ++i) {
    GateFunction& function = functions.emplace_back(*gate_function_named(names[i % names.size()]));
    if (function.settings > 0 && alpha < alphas.size()) function.alpha = alphas[alpha++];
    if (function.settings > 1 && beta < betas.size()) function.beta = betas[beta++];
  }
}

// One direction of a layer, whose rows advance together.
class Sweep {
 public:
  Sweep(const Call& call, const Recurrence& shape, int64_t direction)
      : call_(call),
        r_(shape),
        direction_(direction),
        span_(shape.gates * shape.hidden),
        clip_(std::fabs(call.node.real("clip", HUGE_VAL))),
        h_(first_state(5)),
        c_(first_state(6)),
        from_input_(shape.steps * shape.rows * span_),
        from_state_(shape.rows * span_),
        lengths_(call.has(4) ? call.inputs[4].to_ints() : Ints(shape.rows, shape.steps)) {
    for (const int64_t length : lengths_) r_.check_length(length);
    multiply_transposed(call.inputs[0].data<double>(), part_of(1), from_input_.data(),
                        r_.steps * r_.rows, span_, r_.width, span_);
  }

  void run(const Outputs& out) {
    const bool backwards =
        direction_ == 1 || call_.node.string("direction", "forward") == "reverse";
    for (int64_t taken = 0; taken < r_.steps; ++taken) {
      multiply_transposed(h_.data(), part_of(2), from_state_.data(), r_.rows, span_, r_.hidden,
                          span_);
      for (int64_t row = 0; row < r_.rows; ++row) {
        if (taken >= lengths_[row]) continue;
        const int64_t step = backwards ? lengths_[row] - 1 - taken : taken;
        advance(row, &from_input_[r_.input_at(step, row) * span_]);
        std::copy_n(&h_[row * r_.hidden], r_.hidden,
                    out[0].data<double>() + r_.output_at(step, direction_, row));
      }
      progress::beat();
    }
    for (size_t i = 1; i < out.size(); ++i) {
      for (int64_t row = 0; row < r_.rows; ++row)
        std::copy_n(&(i == 1 ? h_ : c_)[row * r_.hidden], r_.hidden,
                    out[i].data<double>() + r_.state_at(direction_, row));
    }
  }

 private:
  // This direction's share of an input; null if that is left out.
  const double* part_of(size_t input) const {
    return call_.has(input) ? call_.inputs[input].data<double>() +
                                  direction_ * call_.inputs[input].count() / r_.directions
                            : nullptr;
  }

  std::vector<double> first_state(size_t input) const {
    std::vector<double> state(r_.rows * r_.hidden, 0);
    for (int64_t row = 0; row < r_.rows && call_.has(input); ++row)
      std::copy_n(call_.inputs[input].data<double>() + r_.state_at(direction_, row), r_.hidden,
                  &state[row * r_.hidden]);
    return state;
  }

  double apply(size_t which, double x) const {
    const GateFunction& function =
        r_.functions[direction_ * r_.functions.size() / r_.directions + which];
    return function.apply(x, function.alpha, function.beta);
  }

  double gate(size_t which, double x) const { return apply(which, std::clamp(x, -clip_, clip_)); }

  void advance(int64_t row, double* x) {
    const int64_t n = r_.hidden;
    double* s = &from_state_[row * span_];
    double* h = &h_[row * n];
    const double* bias = part_of(3);
    for (int64_t i = 0; i < span_ && bias != nullptr; ++i) {
      x[i] += bias[i];
      s[i] += bias[span_ + i];
    }
    if (r_.gates == 4) return advance_lstm(x, s, h, &c_[row * n]);
    if (r_.gates == 3) return advance_gru(x, s, h);
    for (int64_t i = 0; i < n; ++i) h[i] = gate(0, x[i] + s[i]);
  }

  // The gates are input, output, forget and candidate.
  void advance_lstm(const double* x, const double* s, double* h, double* c) const {
    const int64_t n = r_.hidden;
    const double* peepholes = part_of(7);
    const bool coupled = call_.node.integer("input_forget", 0) != 0;
    for (int64_t i = 0; i < n; ++i) {
      const auto sum = [&](int64_t g) {
        return x[g * n + i] + s[g * n + i] +
               (g < 3 && peepholes != nullptr ? peepholes[g * n + i] * c[i] : 0);
      };
      const double input = gate(0, sum(0));
      c[i] = (coupled ? 1 - input : gate(0, sum(2))) * c[i] + input * gate(1, sum(3));
      h[i] = gate(0, sum(1)) * apply(2, c[i]);
    }
  }

  // The gates are update, reset and candidate.
  void advance_gru(const double* x, double* s, double* h) const {
    const int64_t n = r_.hidden;
    const bool resets_product = call_.node.integer("linear_before_reset", 0) != 0;
    std::vector<double> reset(n);
    for (int64_t i = 0; i < n; ++i)
      reset[i] = gate(0, x[n + i] + s[n + i]) * (resets_product ? s[2 * n + i] : h[i]);
    if (resets_product) {
      std::copy_n(reset.data(), n, s + 2 * n);
    } else {
      multiply_transposed(reset.data(), part_of(2) + 2 * n * n, s + 2 * n, 1, n, n, n);
      for (int64_t i = 0; i < n && call_.has(3); ++i) s[2 * n + i] += part_of(3)[5 * n + i];
    }
    for (int64_t i = 0; i < n; ++i) {
      const double update = gate(0, x[i] + s[i]);
      h[i] = (1 - update) * gate(1, x[2 * n + i] + s[2 * n + i]) + update * h[i];
    }
  }

  const Call& call_;
  const Recurrence& r_;
  int64_t direction_;
  int64_t span_;  // of all gates
  double clip_;
  std::vector<double> h_, c_, from_input_, from_state_;
  Ints lengths_;
};

Types infer_recurrence(const Call& call) {
  const Recurrence r(call);
  const DType type = call.inputs[0].dtype();
  return {{type, r.batch_first ? Shape{r.rows, r.steps, r.directions, r.hidden}
                               : Shape{r.steps, r.directions, r.rows, r.hidden}},
          {type, r.state_shape()},
          {type, r.state_shape()}};
}

void run_recurrence(const Call& call, const Outputs& out) {
  const Recurrence shape(call);
  std::fill_n(out[0].data<double>(), out[0].count(), 0);  // for the steps past a sequence's end
  for (int64_t direction = 0; direction < shape.directions; ++direction)
    Sweep(call, shape, direction).run(out);
}

std::string recurrence_limitation(const Node& node) {
  for (const std::string& name : node.strings("activations")) {
    if (gate_function_named(name) == nullptr) return "the activation " + quote(name);
  }
  return unknown_choice(node, "direction", "forward reverse bidirectional");
}

Carriage carry_recurrence(const Call& call, size_t /*rank*/) {
  if (RecurrentShape(call).batch_first)
    return {{{0, kCombined, kCombined}, {}, {}, {}, {0}, {0}, {0}}, {{0}, {0}, {0}}};
  const Ints state{kUnknown, 0};
  return {{{kCombined, 0, kCombined}, {}, {}, {}, {0}, state, state},
          {{kUnknown, kUnknown, 0}, state, state}};
}

}  // namespace

RecurrentShape::RecurrentShape(const Call& call)
    : gates(call.node.op == "LSTM"  ? 4
            : call.node.op == "GRU" ? 3
                                    : 1),
      directions(call.node.string("direction", "forward") == "bidirectional" ? 2 : 1),
      batch_first(call.node.integer("layout", 0) != 0) {
  if (call.inputs[0].rank() != 3 || call.inputs[1].rank() != 3 || call.inputs[2].rank() != 3)
    misfit({"It needs 3 axes, but got shape ", format_shape(call.shape(0)), "."});
  steps = call.shape(0)[batch_first ? 1 : 0];
  rows = call.shape(0)[batch_first ? 0 : 1];
  width = call.shape(1)[2];
  hidden = call.shape(2)[2];
  if (call.shape(0)[2] != width)
    misfit({"It needs ", width, " values at each step, but got ", call.shape(0)[2], "."});
  const Shape expected[] = {call.shape(0),
                            {directions, gates * hidden, width},
                            {directions, gates * hidden, hidden},
                            {directions, 2 * gates * hidden},
                            {rows},
                            state_shape(),
                            state_shape(),
                            {directions, 3 * hidden}};
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!call.has(i)) continue;
    i == 4 ? call.require_integer(i) : call.require_float(i);
    if (call.shape(i) != expected[i])
      misfit({"Input ", i + 1, " must have shape ", format_shape(expected[i]), ", not ",
              format_shape(call.shape(i)), "."});
  }
}

void RecurrentShape::check_length(int64_t length) const {
  if (length < 0 || length > steps) misfit({"A sequence cannot have length ", length, "."});
}

bool has_usual_gates(const Call& call) {
  const Recurrence r(call);
  const std::vector<std::string> usual = usual_functions(r.gates);
  for (size_t i = 0; i < r.functions.size(); ++i) {
    if (r.functions[i].name != usual[i % usual.size()]) return false;
  }
  return call.node.real("clip", HUGE_VAL) == HUGE_VAL && !call.has(7) &&
         call.node.integer("input_forget", 0) == 0;
}

std::vector<GateSetting> gate_settings(const Call& call, int64_t direction) {
  const Recurrence r(call);
  const size_t each = r.functions.size() / r.directions;
  std::vector<GateSetting> settings;
  for (size_t i = direction * each; i < (direction + 1) * each; ++i)
    settings.push_back({r.functions[i].name, r.functions[i].alpha, r.functions[i].beta});
  return settings;
}

void declare_recurrent(Table& table) {
  const auto declare = [&](const char* name, Arity arity, const char* attributes) {
    table.push_back({name, 1, arity, attributes, Kind::computes, infer_recurrence, run_recurrence,
                     carry_recurrence, recurrence_limitation});
    table.back().differentiable_form = gradients::recurrent_in_steps;
  };
  declare("GRU", {3, 6, 2},
          "activation_alpha activation_beta activations clip direction hidden_size layout "
          "linear_before_reset output_sequence");
  declare("LSTM", {3, 8, 3},
          "activation_alpha activation_beta activations clip direction hidden_size input_forget "
          "layout output_sequence");
  declare("RNN", {3, 6, 2},
          "activation_alpha activation_beta activations clip direction hidden_size layout "
          "output_sequence");
}

}  // namespace ferry::ops
