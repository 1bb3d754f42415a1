// RNN, GRU and LSTM, and the sweeps in which they train; see ops/gradients/recurrence.h. One
// product takes the inputs of all the steps. Each step is then a product with the state, and one
// kernel.
#include "ops/recurrent.h"

#include <cmath>

#include "core/progress.h"
#include "cuda/rules/formula.h"
#include "cuda/rules/matrices.h"
#include "cuda/rules/rules.h"
#include "ops/gradients/recurrence.h"

namespace ferry::cuda {
namespace {

// Some positions on one axis.
View range_of(View view, size_t axis, int64_t first, int64_t count) {
  view.offset += first * view.strides[axis];
  view.shape[axis] = count;
  return view;
}

// One position on an axis, without that axis. Nothing stays nothing.
View slice_of(const View& view, size_t axis, int64_t position) {
  if (view.buffer == kNoBuffer) return {};
  View slice = range_of(view, axis, position, 1);
  slice.shape.erase(slice.shape.begin() + static_cast<int64_t>(axis));
  slice.strides.erase(slice.strides.begin() + static_cast<int64_t>(axis));
  return slice;
}

// Where a step begins in a view whose first axis is the steps.
float* at_step(const Frame& frame, const View& view, int64_t step) {
  return view.buffer == kNoBuffer ? nullptr : frame.at(view) + step * view.strides[0];
}

Matrices one_matrix(const View& view) {
  return as_matrices(view, {1, view.shape[0], view.shape[1]}).value();
}

// The state is never rounded to halves. Where those are allowed, so is TF32, which is as precise.
void multiply_floats(const Frame& frame, bool may_round, const View& a, const View& b,
                     const View& c, bool adds) {
  FerryProduct product = Multiplication{one_matrix(a), one_matrix(b), one_matrix(c)}.at(frame);
  product.tf32 |= may_round ? 1 : 0;
  product.adds = adds ? 1 : 0;
  frame.device.launch(&FerryKernels::multiply, product);
}

// What the sweeps in both directions share.
struct Sweep {
  FerryCell at(const Frame& frame, int64_t taken) const {
    FerryCell now = cell;
    now.step = starts_at_end ? cell.steps - 1 - taken : taken;
    now.lengths = frame.at<char>(lengths);
    now.length_type = plugin_type(lengths.type).value();
    now.reporter = reporter_of(frame);
    return now;
  }

  bool resets_state() const { return cell.gates == 3 && cell.resets_product == 0; }

  FerryCell cell{};
  bool starts_at_end = false;
  bool may_round = false;
  View matrix;  // gates x hidden rows, of hidden columns
  View lengths;
  View h, c;                  // or their gradients
  View gates, states, extra;  // as training keeps them
};

struct ForwardSweep : Sweep {
  explicit ForwardSweep(Sweep common = {}) : Sweep(std::move(common)) {}

  void operator()(const Frame& frame) const {
    const int64_t n = cell.hidden;
    const auto multiply = [&](const View& state, int64_t first, int64_t count) {
      multiply_floats(frame, may_round, state, turned(range_of(matrix, 0, first * n, count * n)),
                      range_of(from_state, 1, first * n, count * n), false);
    };
    for (int64_t taken = 0; taken < cell.steps; ++taken, progress::beat()) {
      const FerryCellStep step = step_at(frame, at(frame, taken));
      multiply(h, 0, resets_state() ? 2 : cell.gates);
      if (resets_state()) {
        FerryCellStep reset = step;
        reset.cell.is_reset = 1;
        frame.device.launch(&FerryKernels::step_on, reset);
        multiply(slice_of(extra, 0, step.cell.step), 2, 1);
      }
      frame.device.launch(&FerryKernels::step_on, step);
    }
  }

  FerryCellStep step_at(const Frame& frame, const FerryCell& now) const {
    const auto place = [&](const View& view) { return at_step(frame, view, now.step); };
    return {now,
            place(from_input),
            from_input.strides[1],
            frame.at(from_state),
            frame.at(input_bias),
            frame.at(gate_bias),
            frame.at(candidate_bias),
            frame.at(h),
            frame.at(c),
            place(y),
            y.strides[1],
            place(gates),
            place(states),
            place(extra)};
  }

  void emit(CudaLowering& lowering) {
    from_state = lowering.temporary(DType::f32, {cell.rows, cell.gates * cell.hidden}, {0, 1});
    lowering.emit({matrix, lengths, h, c, gates, states, extra, from_input, from_state, input_bias,
                   gate_bias, candidate_bias, y},
                  *this);
  }

  View from_input, y;  // steps x rows x units, of which only the units need be dense
  View from_state;
  View input_bias, gate_bias, candidate_bias;
};

struct BackwardSweep : Sweep {
  explicit BackwardSweep(Sweep common) : Sweep(std::move(common)) {}

  void operator()(const Frame& frame) const {
    const int64_t n = cell.hidden;
    for (int64_t taken = 0; taken < cell.steps; ++taken, progress::beat()) {
      const FerryCell now = at(frame, taken);
      const auto place = [&](const View& view) { return at_step(frame, view, now.step); };
      FerryCellGradient step{now,           place(gates),   place(states), place(extra), place(dy),
                             place(d_sums), place(d_extra), frame.at(h),   frame.at(c)};
      frame.device.launch(&FerryKernels::step_back, step);
      const View d = slice_of(d_sums, 0, now.step);
      const int64_t plain = cell.gates == 3 ? 2 * n : cell.gates * n;
      if (cell.gates == 3) {
        const View last = range_of(matrix, 0, plain, n);
        const View d_last = slice_of(d_extra, 0, now.step);
        if (resets_state()) {
          multiply_floats(frame, may_round, range_of(d, 1, plain, n), last, d_last, false);
          step.cell.is_reset = 1;
          frame.device.launch(&FerryKernels::step_back, step);
        } else {
          multiply_floats(frame, may_round, d_last, last, h, true);
        }
      }
      multiply_floats(frame, may_round, range_of(d, 1, 0, plain), range_of(matrix, 0, 0, plain), h,
                      true);
    }
  }

  View dy, d_sums, d_extra;
};

// A state starts as an input, or as zeros if that is left out.
View start_state(CudaLowering& lowering, const FusedOperation& fused, size_t input, View state) {
  lowering.copy(fused.call.has(input) ? lowering.view(fused.operation.inputs[input]) : View(),
                state);
  return state;
}

std::optional<FerryFunction> gate_function(const ops::GateSetting& setting) {
  struct Row {
    std::string_view name;
    FerryFunction function;
  };
  const auto alpha = static_cast<float>(setting.alpha);
  for (const Row& row :
       {Row{"Sigmoid", {FERRY_SIGMOID, 0, 0}}, Row{"Tanh", {FERRY_TANH, 0, 0}},
        Row{"Relu", {FERRY_CLAMP, 0, HUGE_VALF}}, Row{"Softsign", {FERRY_SOFTSIGN, 0, 0}},
        Row{"Softplus", {FERRY_SOFTPLUS, 0, 0}}, Row{"Elu", {FERRY_ELU, alpha, 1}},
        Row{"LeakyRelu", {FERRY_LEAKY, alpha, 0}},
        Row{"HardSigmoid", {FERRY_HARD_SIGMOID, alpha, static_cast<float>(setting.beta)}}}) {
    if (row.name == setting.name) return row.function;
  }
  return std::nullopt;
}

bool is_recurrent(const ops::Call& call) {
  const ops::RecurrentShape r(call);
  for (int64_t direction = 0; direction < r.directions; ++direction) {
    for (const ops::GateSetting& setting : ops::gate_settings(call, direction)) {
      if (!gate_function(setting)) return false;
    }
  }
  return call.inputs[0].count() > 0 && r.steps * r.rows <= INT32_MAX &&
         r.steps * r.directions * r.gates * r.hidden <= INT32_MAX && !call.has(7) &&
         call.node.real("clip", HUGE_VAL) == HUGE_VAL && call.node.integer("input_forget", 0) == 0;
}

// The gates' sums from the input, as steps x rows x (directions x gates x hidden). Rows or steps go
// first in memory, as they do in the input.
View sums_from_input(CudaLowering& lowering, const FusedOperation& fused,
                     const ops::RecurrentShape& r) {
  const auto with_outer_axes_turned = [](View view) {
    std::swap(view.shape[0], view.shape[1]);
    std::swap(view.strides[0], view.strides[1]);
    return view;
  };
  View x = lowering.view(fused.operation.inputs[0]);
  const bool turns = x.strides[0] < x.strides[1];
  if (turns) x = with_outer_axes_turned(x);
  const int64_t count = r.steps * r.rows;
  const int64_t units = r.directions * r.gates * r.hidden;
  const Factor weights =
      lowering.weights(fused.operation.inputs[1], lowering.factor_type(), row_major(3));
  Matrices filters = one_matrix(turned(weights.view.reshaped({units, r.width}).value()));
  filters.unit = weights.unit;
  const View sums = lowering.temporary(DType::f32, {x.shape[0], x.shape[1], units}, row_major(3));
  Multiplication{factor_matrices(lowering, x, {x.shape[0]}, {1, count, r.width}), filters,
                 as_matrices(sums, {1, count, units}).value()}
      .emit(lowering);
  return turns != r.batch_first ? with_outer_axes_turned(sums) : sums;
}

void lower_recurrent(CudaLowering& lowering, const FusedOperation& fused) {
  const ops::Call& call = fused.call;
  const ops::RecurrentShape r(call);
  const std::vector<ValueId>& outputs = fused.operation.outputs;
  const int64_t span = r.gates * r.hidden;
  const View sums = sums_from_input(lowering, fused, r);
  // The directions of a row are neighbours, as the layer's readers want them.
  View y = lowering.output(outputs[0], r.batch_first ? Order{0, 1, 2, 3} : Order{0, 2, 1, 3});
  const Order axes = r.batch_first ? Order{2, 1, 0, 3} : Order{1, 0, 2, 3};
  y = y.select({{r.directions, r.steps, r.rows, r.hidden},
                {y.strides[axes[0]], y.strides[axes[1]], y.strides[axes[2]], 1}});
  const auto state = [&](size_t output, size_t input) {
    const Order order = r.batch_first ? Order{1, 0, 2} : row_major(3);
    return start_state(lowering, fused, input,
                       output < outputs.size()
                           ? lowering.output(outputs[output], order)
                           : lowering.temporary(DType::f32, r.state_shape(), order));
  };
  const View h = state(1, 5);
  const View c = r.gates == 4 ? state(2, 6) : View();
  for (int64_t direction = 0; direction < r.directions; ++direction) {
    ForwardSweep sweep;
    FerryCell& cell = sweep.cell;
    cell.gates = static_cast<int>(r.gates);
    cell.resets_product = call.node.integer("linear_before_reset", 0) != 0 ? 1 : 0;
    cell.rows = r.rows;
    cell.hidden = r.hidden;
    cell.steps = r.steps;
    FerryFunction* function = cell.functions;
    for (const ops::GateSetting& setting : ops::gate_settings(call, direction))
      *function++ = gate_function(setting).value();
    sweep.starts_at_end = direction == 1 || call.node.string("direction", "") == "reverse";
    sweep.may_round = lowering.has_halves();
    sweep.matrix = slice_of(plain_input(lowering, fused, 2), 0, direction);
    sweep.lengths = plain_input(lowering, fused, 4);
    sweep.h = slice_of(h, r.batch_first ? 1 : 0, direction);
    sweep.c = slice_of(c, r.batch_first ? 1 : 0, direction);
    sweep.from_input = range_of(sums, 2, direction * span, span);
    sweep.y = slice_of(y, 0, direction);
    if (call.has(3)) {
      const View both = slice_of(plain_input(lowering, fused, 3), 0, direction);
      sweep.input_bias = range_of(both, 0, 0, span);
      sweep.gate_bias = range_of(both, 0, span, span - r.hidden);
      sweep.candidate_bias = range_of(both, 0, 2 * span - r.hidden, r.hidden);
    }
    if (sweep.resets_state()) {
      sweep.extra = lowering.temporary(DType::f32, {r.rows, r.hidden}, {0, 1})
                        .broadcast({r.steps, r.rows, r.hidden});
    }
    sweep.emit(lowering);
  }
}

Sweep sweep_of(CudaLowering& lowering, const FusedOperation& fused,
               const ops::gradients::Recurrence& r) {
  Sweep sweep;
  FerryCell& cell = sweep.cell;
  cell.gates = static_cast<int>(r.gates);
  cell.resets_product = r.resets_product ? 1 : 0;
  cell.rows = r.rows;
  cell.hidden = r.hidden;
  cell.steps = r.steps;
  for (size_t i = 0; i < r.functions.size(); ++i) cell.functions[i] = function_of(r.functions[i]);
  sweep.starts_at_end = r.is_reversed != r.is_gradient;
  sweep.lengths = plain_input(lowering, fused, 1);
  return sweep;
}

bool is_sweep(const ops::Call& call) {
  return call.shape(2)[1] <= INT32_MAX && call.inputs[0].count() <= INT32_MAX;
}

void lower_sweep(CudaLowering& lowering, const FusedOperation& fused) {
  using namespace ops::gradients;
  const Recurrence r(fused.call);
  const auto input = [&](size_t i) { return plain_input(lowering, fused, i); };
  const auto output = [&](size_t i) {
    const ValueId id = fused.operation.outputs[i];
    return lowering.output(id, row_major(lowering.tensor(id).shape().size()));
  };
  if (!r.is_gradient) {
    ForwardSweep sweep(sweep_of(lowering, fused, r));
    sweep.matrix = input(0);
    sweep.from_input = input(2);
    if (r.resets_product) sweep.candidate_bias = input(5);
    sweep.h = start_state(lowering, fused, 3, output(kLastState));
    if (r.gates == 4) sweep.c = start_state(lowering, fused, 4, output(kLastCell));
    sweep.y = output(kSequence);
    sweep.gates = output(kGates);
    sweep.states = output(kStates);
    if (r.gates > 1) sweep.extra = output(kExtra);
    return sweep.emit(lowering);
  }
  BackwardSweep sweep(sweep_of(lowering, fused, r));
  // With its blocks turned back, one product serves all the gates.
  const View blocks = turned(input(0).reshaped({r.gates, r.hidden, r.hidden}).value());
  sweep.matrix = lowering.dense(blocks, row_major(3)).reshaped(fused.call.shape(0)).value();
  sweep.gates = input(2);
  sweep.states = input(3);
  sweep.extra = input(4);
  sweep.dy = input(5);
  sweep.d_sums = output(0);
  sweep.h = start_state(lowering, fused, 6, output(1));
  if (r.gates == 4) sweep.c = start_state(lowering, fused, 7, output(2));
  if (r.gates == 3) sweep.d_extra = output(2);
  lowering.emit({sweep.matrix, sweep.lengths, sweep.h, sweep.c, sweep.gates, sweep.states,
                 sweep.extra, sweep.dy, sweep.d_sums, sweep.d_extra},
                sweep);
}

}  // namespace

const Rule kRecurrentRule{is_recurrent, lower_recurrent};
const Rule kSweepRule{is_sweep, lower_sweep};

}  // namespace ferry::cuda
