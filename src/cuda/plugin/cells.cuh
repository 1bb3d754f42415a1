// The gates of RNN, GRU and LSTM, forwards and backwards. A thread has one unit of one row.
//
// An LSTM's gates are input, output, forget and candidate, and a GRU's update, reset and candidate.
#pragma once

#include "elements.cuh"
#include "functions.cuh"

namespace ferry::plugin {

template <class Description>
struct Stepping {
  int64_t threads;
  Description it;
  Divisor hidden;
};

// Out of line, since a cell has many gates.
static __device__ __attribute__((noinline)) float open_gate(FerryFunction f, float x) {
  return activate(f, x);
}

// The derivative of a gate's function, from its value.
__device__ inline float slope_at(FerryFunction f, float y) {
  if (f.operation == FERRY_SIGMOID) return y * (1 - y);
  if (f.operation == FERRY_TANH) return 1 - y * y;
  if (f.operation == FERRY_CLAMP) return y > f.a && y < f.b ? 1 : 0;
  return y > 0 && y < 1 ? f.a : 0;
}

__device__ inline bool has_step(const FerryCell& cell, int64_t row) {
  if (cell.lengths == nullptr) return true;
  const int64_t length = load_integer(cell.length_type, cell.lengths, row);
  if (length < 0 || length > cell.steps) report(cell.reporter, FERRY_BAD_LENGTH, 0, length, 0);
  return cell.step < length;
}

static __global__ void step_cells(const Stepping<FerryCellStep> p) {
  const int64_t at = thread_number();
  if (at >= p.threads) return;
  const FerryCellStep& it = p.it;
  const FerryCell& cell = it.cell;
  const int64_t n = cell.hidden;
  int64_t row = at;
  const int64_t unit = p.hidden.peel(row);
  const int64_t first_gate = row * cell.gates * n + unit;
  const auto from_state = [&](int gate) {
    const float* bias = gate + 1 == cell.gates ? it.candidate_bias : it.gate_bias;
    const int64_t place = gate + 1 == cell.gates ? unit : gate * n + unit;
    return it.from_state[first_gate + gate * n] + (bias != nullptr ? bias[place] : 0);
  };
  const auto open = [&](int gate, FerryFunction f, float state) {
    const int64_t place = gate * n + unit;
    const float bias = it.input_bias != nullptr ? it.input_bias[place] : 0;
    const float value = open_gate(f, it.from_input[row * it.input_stride + place] + bias + state);
    if (it.gates != nullptr) it.gates[first_gate + gate * n] = value;
    return value;
  };
  const float h = it.h[at];
  const float first = open(0, cell.functions[0], from_state(0));
  const float second = cell.gates > 1 ? open(1, cell.functions[0], from_state(1)) : 0;
  if (cell.is_reset != 0) {
    it.extra[at] = second * h;
    return;
  }
  const bool moves = has_step(cell, row);
  float next = first;
  if (cell.gates == 3) {
    const float product = from_state(2);
    if (cell.resets_product != 0 && it.extra != nullptr) it.extra[at] = product;
    const float candidate =
        open(2, cell.functions[1], cell.resets_product != 0 ? second * product : product);
    next = candidate + first * (h - candidate);
  } else if (cell.gates == 4) {
    if (it.extra != nullptr) it.extra[at] = it.c[at];
    const float c = open(2, cell.functions[0], from_state(2)) * it.c[at] +
                    first * open(3, cell.functions[1], from_state(3));
    if (moves) it.c[at] = c;
    next = second * open_gate(cell.functions[2], c);
  }
  if (it.states != nullptr) it.states[at] = h;
  if (moves) it.h[at] = next;
  it.y[row * it.y_stride + unit] = moves ? next : 0;
}

// `g` and `d` start at the unit's first gate. Each gives the share of `dh` that passes no product.
__device__ inline float lstm_back(const FerryCellGradient& it, int64_t at, const float* g, float* d,
                                  float dh) {
  const FerryCell& cell = it.cell;
  const int64_t n = cell.hidden;
  const float c = it.extra[at];
  const float shown = open_gate(cell.functions[2], g[2 * n] * c + g[0] * g[3 * n]);
  const float dc = it.dc[at] + dh * g[n] * slope_at(cell.functions[2], shown);
  d[0] = dc * g[3 * n] * slope_at(cell.functions[0], g[0]);
  d[n] = dh * shown * slope_at(cell.functions[0], g[n]);
  d[2 * n] = dc * c * slope_at(cell.functions[0], g[2 * n]);
  d[3 * n] = dc * g[0] * slope_at(cell.functions[1], g[3 * n]);
  it.dc[at] = dc * g[2 * n];
  return 0;
}

__device__ inline float gru_back(const FerryCellGradient& it, int64_t at, const float* g, float* d,
                                 float dh) {
  const FerryCell& cell = it.cell;
  const int64_t n = cell.hidden;
  const float d_candidate = dh * (1 - g[0]) * slope_at(cell.functions[1], g[2 * n]);
  d[0] = dh * (it.states[at] - g[2 * n]) * slope_at(cell.functions[0], g[0]);
  d[2 * n] = d_candidate;
  if (cell.resets_product != 0) {
    d[n] = d_candidate * it.extra[at] * slope_at(cell.functions[0], g[n]);
    it.d_extra[at] = d_candidate * g[n];
  }
  return dh * g[0];
}

static __global__ void step_cells_back(const Stepping<FerryCellGradient> p) {
  const int64_t at = thread_number();
  if (at >= p.threads) return;
  const FerryCellGradient& it = p.it;
  const FerryCell& cell = it.cell;
  const int64_t n = cell.hidden;
  int64_t row = at;
  const int64_t unit = p.hidden.peel(row);
  const float* g = it.gates + row * cell.gates * n + unit;
  float* d = it.d_sums + row * cell.gates * n + unit;
  if (!has_step(cell, row)) {
    for (int gate = 0; gate < cell.gates; ++gate) d[gate * n] = 0;
    if (cell.gates == 3) it.d_extra[at] = 0;
    return;
  }
  if (cell.is_reset != 0) {
    d[n] = it.d_extra[at] * it.states[at] * slope_at(cell.functions[0], g[n]);
    it.dh[at] += it.d_extra[at] * g[n];
    return;
  }
  const float dh = it.dh[at] + (it.dy != nullptr ? it.dy[at] : 0);
  if (cell.gates == 1) d[0] = dh * slope_at(cell.functions[0], g[0]);
  it.dh[at] = cell.gates == 4   ? lstm_back(it, at, g, d, dh)
              : cell.gates == 3 ? gru_back(it, at, g, d, dh)
                                : 0;
}

template <class Description>
void launch_cells(void (*kernel)(Stepping<Description>), const Description& it,
                  cudaStream_t stream) {
  launch_threads(kernel,
                 Stepping<Description>{it.cell.rows * it.cell.hidden, it, Divisor(it.cell.hidden)},
                 stream);
}

inline void launch(const FerryCellStep& it, cudaStream_t stream) {
  launch_cells(step_cells, it, stream);
}

inline void launch(const FerryCellGradient& it, cudaStream_t stream) {
  launch_cells(step_cells_back, it, stream);
}

}  // namespace ferry::plugin
