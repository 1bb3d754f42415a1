// RNN, GRU and LSTM with their usual gates. A task takes a block of rows through every step of one
// direction, so threads never wait for each other.
#include "ops/recurrent.h"

#include <algorithm>

#include "core/progress.h"
#include "cpu/panel_weights.h"
#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

// One row's step. `x` and `s` hold the gates' sums from the input and from the state.
struct Cell {
  const Kernels& kernels;
  int64_t n;

  void apply(passes::Activation::Kind kind, const float* x, float* y, int64_t gates = 1) const {
    kernels.activate({kind}, x, y, gates * n);
  }
  void combine(Arithmetic how, const float* a, const float* b, float* y, int64_t gates = 1) const {
    kernels.combine(how, a, 1, b, 1, y, gates * n);
  }

  // A GRU's are update and reset, and an LSTM's input, output and forget.
  void open_gates(int64_t gates, float* x, const float* s) const {
    combine(Arithmetic::add, x, s, x, gates == 3 ? 2 : gates);
    apply(passes::Activation::Kind::sigmoid, x, x, gates - 1);
  }

  void advance(int64_t gates, float* x, const float* s, float* h, float* c) const {
    using Kind = passes::Activation::Kind;
    if (gates == 1) return apply(Kind::tanh, x, h);
    float* candidate = x + (gates - 1) * n;
    if (gates == 3) {
      combine(Arithmetic::add, candidate, s + 2 * n, candidate);
      apply(Kind::tanh, candidate, candidate);
      combine(Arithmetic::subtract, h, candidate, h);
      combine(Arithmetic::multiply, x, h, h);
      return combine(Arithmetic::add, candidate, h, h);
    }
    apply(Kind::tanh, candidate, candidate);
    combine(Arithmetic::multiply, x, candidate, candidate);
    combine(Arithmetic::multiply, x + 2 * n, c, c);
    combine(Arithmetic::add, candidate, c, c);
    apply(Kind::tanh, c, h);
    combine(Arithmetic::multiply, x + n, h, h);
  }
};

struct RecurrentStep {
  ops::RecurrentShape r;
  bool is_reversed;
  bool resets_state;  // a GRU that resets its state, and not the state's product
  int64_t block;
  PackedMatrices from_input;
  PackedMatrices from_state;  // a matrix for each gate if `resets_state`
  BufferId bias;              // [direction][input, state][gate sums]
  BufferId input;
  BufferId lengths;
  std::array<BufferId, 2> first_states{kNoBuffer, kNoBuffer};
  std::array<BufferId, 3> outputs{kNoBuffer, kNoBuffer, kNoBuffer};
  BufferId scratch = kNoBuffer;

  int64_t span() const { return r.gates * r.hidden; }
  int64_t floats_per_thread() const { return round_up(2 * block * (span() + r.hidden), 16); }

  void operator()(const Frame& frame) const {
    for (int64_t row = 0; lengths != kNoBuffer && row < r.rows; ++row)
      r.check_length(frame.at<int64_t>(lengths)[row]);
    frame.pool.run(ceil_div(r.rows, block) * r.directions, [&](int64_t task, int thread) {
      sweep(frame, thread, task % r.directions, task / r.directions * block);
    });
  }

  // Adds the state's share to the gates. A GRU has no `c`, so that is free for its reset state.
  void open_gates(const Frame& frame, int thread, int64_t direction, int64_t count, float* x,
                  float* s, const float* h, float* c) const {
    const int64_t n = r.hidden;
    const Cell cell{frame.kernels, n};
    const auto multiply = [&](int64_t gate, const float* state) {
      from_state.add_product(frame, thread, resets_state ? 3 * direction + gate : direction,
                             {state, n, count, n, s + gate * n, span()});
    };
    multiply(0, h);
    if (resets_state) multiply(1, h);
    for (int64_t row = 0; row < count; ++row) {
      cell.open_gates(r.gates, x + row * span(), s + row * span());
      if (r.gates != 3) continue;
      float* product = s + row * span() + 2 * n;
      cell.combine(Arithmetic::multiply, x + row * span() + n, resets_state ? h + row * n : product,
                   resets_state ? c + row * n : product);
    }
    if (resets_state) multiply(2, c);
  }

  void sweep(const Frame& frame, int thread, int64_t direction, int64_t first) const {
    const int64_t count = std::min(block, r.rows - first);
    const int64_t n = r.hidden;
    float* x = frame.at(scratch) + thread * floats_per_thread();
    float* s = x + block * span();
    float* h = s + block * span();
    float* c = h + block * n;
    const std::array<float*, 2> states{h, c};
    const auto each_state = [&](const BufferId* buffers, auto copy) {
      for (int64_t i = 0; i < 2 * count; ++i) {
        if (buffers[i % 2] == kNoBuffer) continue;
        copy(frame.at(buffers[i % 2]) + r.state_at(direction, first + i / 2),
             states[i % 2] + i / 2 * n);
      }
    };
    std::fill_n(h, 2 * block * n, 0.0F);
    each_state(first_states.data(),
               [n](const float* given, float* y) { std::copy_n(given, n, y); });
    const float* biases = frame.at(bias) + direction * 2 * span();
    const int64_t row_stride = (r.input_at(0, 1) - r.input_at(0, 0)) * r.width;
    for (int64_t taken = 0; taken < r.steps; ++taken) {
      const int64_t step = direction == 1 || is_reversed ? r.steps - 1 - taken : taken;
      for (int64_t row = 0; row < count; ++row) {
        std::copy_n(biases, span(), x + row * span());
        std::copy_n(biases + span(), span(), s + row * span());
      }
      from_input.add_product(frame, thread, direction,
                             {frame.at(input) + r.input_at(step, first) * r.width, row_stride,
                              count, r.width, x, span()});
      open_gates(frame, thread, direction, count, x, s, h, c);
      for (int64_t row = 0; row < count; ++row) {
        const bool has_step =
            lengths == kNoBuffer || step < frame.at<int64_t>(lengths)[first + row];
        if (has_step) {
          Cell{frame.kernels, n}.advance(r.gates, x + row * span(), s + row * span(), h + row * n,
                                         c + row * n);
        }
        if (outputs[0] == kNoBuffer) continue;
        float* y = frame.at(outputs[0]) + r.output_at(step, direction, first + row);
        has_step ? std::copy_n(h + row * n, n, y) : std::fill_n(y, n, 0.0F);
      }
      progress::beat();
    }
    each_state(&outputs[1], [n](float* y, const float* last) { std::copy_n(last, n, y); });
  }
};

void lower_recurrent(CpuLowering& lowering, const FusedOperation& fused) {
  constexpr int64_t kTallest = 48;
  const ops::RecurrentShape r(fused.call);
  const int64_t span = r.gates * r.hidden;
  const bool resets_state = r.gates == 3 && fused.call.node.integer("linear_before_reset", 0) == 0;
  const auto matrices = [&](size_t input, int64_t depth, int64_t parts) {
    return PackedMatrices(lowering, fused.operation.inputs[input],
                          {r.directions * parts, span / parts, depth}, std::min(r.rows, kTallest));
  };
  const auto read = [&](size_t i) {
    return fused.call.has(i) ? lowering.read(fused.operation.inputs[i], Layout::plain) : kNoBuffer;
  };
  const int64_t blocks =
      round_up(ceil_div(r.rows, kTallest), ceil_div(lowering.threads(), r.directions));
  RecurrentStep step{
      r,
      fused.call.node.string("direction", "forward") == "reverse",
      resets_state,
      ceil_div(r.rows, blocks),
      matrices(1, r.width, 1),
      matrices(2, r.hidden, resets_state ? 3 : 1),
      fused.call.has(3) ? read(3) : lowering.floats(std::vector<double>(2 * r.directions * span)),
      read(0),
      fused.call.has(4) ? lowering.read_as(fused.operation.inputs[4], DType::i64) : kNoBuffer,
      {read(5), read(6)}};
  for (size_t i = 0; i < fused.operation.outputs.size(); ++i)
    step.outputs.at(i) = lowering.write(fused.operation.outputs[i], Layout::plain);
  step.scratch = lowering.scratch(DType::f32, step.floats_per_thread() * lowering.threads());
  lowering.count_product(r.rows, r.directions * span * (r.width + r.hidden), r.steps);
  lowering.emit(step);
}

}  // namespace

const Rule kRecurrentRule{ops::has_usual_gates, lower_recurrent};

}  // namespace ferry::cpu
