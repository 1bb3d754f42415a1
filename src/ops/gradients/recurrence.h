// One direction of a recurrent layer while it trains. The products with its inputs are made for
// all steps at once, by other operators. What is left is a sweep forwards and a sweep backwards,
// which are written once for any kind of number.
//
// With T steps, N rows, G gates and H hidden units:
//
//   ferry.Recurrence          takes R [G * H, H], the lengths, the gates' sums from the input
//                             [T, N, G * H], the first h and c, and a GRU's bias for the product
//                             that it resets. It gives the outputs of `Kept`.
//   ferry.RecurrenceGradient  takes R with each gate's block transposed, the lengths, `kGates`,
//                             `kStates` and `kExtra`, and the gradients of `kSequence`,
//                             `kLastState` and `kLastCell`. It gives those of the sums, of the
//                             first h, and of the first c or of a GRU's `kExtra`.
#pragma once

#include <algorithm>
#include <array>

#include "core/progress.h"
#include "ops/operator.h"

namespace ferry::ops::gradients {

// An RNN has the first four, and a GRU five.
enum Kept : size_t {
  kSequence,
  kLastState,
  kGates,   // after their activations
  kStates,  // as each step found them
  kExtra,   // an LSTM's cells, likewise; a GRU's product before its reset, or its state after
  kLastCell,
};

struct Recurrence {
  // Checks all the inputs of either operator.
  explicit Recurrence(const Call& call);

  int64_t gates, steps, rows, hidden;
  bool is_gradient;
  bool is_reversed;
  bool resets_product;                  // of a GRU, and not the state that goes into that
  std::array<Activation, 3> functions;  // in the order in which the layer lists them
};

// What a sweep asks of the back end.
template <class T>
struct SweepKernels {
  std::function<void(const Activation&, T* values, int64_t count)> activate;
  // Adds some rows times the transpose of a gate's block of the first input to `y`.
  std::function<void(int64_t gate, const T* x, int64_t x_stride, T* y, int64_t y_stride,
                     int64_t rows)>
      add_product;
};

// Takes rows [first, first + count) through every step. An input that is left out is null.
template <class T>
class Sweep {
 public:
  using Inputs = std::array<const T*, 8>;
  using Results = std::array<T*, 6>;

  Sweep(const Recurrence& r, const SweepKernels<T>& kernels, const int64_t* lengths, int64_t first,
        int64_t count)
      : r_(r), kernels_(kernels), lengths_(lengths), first_(first), count_(count), n_(r.hidden) {}

  void run(const Inputs& in, const Results& out) const {
    for (int64_t row = first_; lengths_ != nullptr && row < first_ + count_; ++row) {
      if (lengths_[row] < 0 || lengths_[row] > r_.steps)
        misfit({"A sequence cannot have length ", lengths_[row], "."});
    }
    T* h = begin_state(in[r_.is_gradient ? 6 : 3], out[1]);
    T* c = r_.gates < 4     ? nullptr
           : r_.is_gradient ? begin_state(in[7], out[2])
                            : begin_state(in[4], out[kLastCell]);
    for (int64_t taken = 0; taken < r_.steps; ++taken, progress::beat()) {
      const int64_t step = r_.is_reversed != r_.is_gradient ? r_.steps - 1 - taken : taken;
      r_.is_gradient ? step_back(step, in, out, h, c) : step_on(step, in, out, h, c);
    }
  }

 private:
  T* begin_state(const T* given, T* state) const {
    state += first_ * n_;
    given != nullptr ? std::copy_n(given + first_ * n_, count_ * n_, state)
                     : std::fill_n(state, count_ * n_, T{0});
    return state;
  }

  // This block's part of a step, in an array with `parts` times H numbers in a row.
  template <class Pointer>
  Pointer at(Pointer array, int64_t step, int64_t parts = 1) const {
    return array == nullptr ? array : array + (step * r_.rows + first_) * parts * n_;
  }

  bool has_step(int64_t step, int64_t row) const {
    return lengths_ == nullptr || step < lengths_[first_ + row];
  }

  void activate(size_t function, T* values, int64_t parts = 1) const {
    kernels_.activate(r_.functions[function], values, parts * n_);
  }

  // From gradients of a function's values `y` to those of its arguments.
  void pass_back(size_t function, const T* y, T* d, int64_t parts = 1) const {
    const Activation& f = r_.functions[function];
    const int64_t count = parts * n_;
    if (f.kind == Activation::Kind::sigmoid) {
      for (int64_t i = 0; i < count; ++i) d[i] *= y[i] * (1 - y[i]);
    } else if (f.kind == Activation::Kind::tanh) {
      for (int64_t i = 0; i < count; ++i) d[i] *= 1 - y[i] * y[i];
    } else {
      const bool is_relu = f.kind == Activation::Kind::clamp;
      const T slopes[] = {0, is_relu ? 1 : f.a};
      const T top = is_relu ? f.b : 1;
      for (int64_t i = 0; i < count; ++i) d[i] *= slopes[(y[i] > 0) & (y[i] < top)];
    }
  }

  void step_on(int64_t step, const Inputs& in, const Results& out, T* h, T* c) const {
    const int64_t span = r_.gates * n_;
    T* gates = at(out[kGates], step, r_.gates);
    T* extra = at(out[kExtra], step);
    std::copy_n(at(in[2], step, r_.gates), count_ * span, gates);
    std::copy_n(h, count_ * n_, at(out[kStates], step));
    if (c != nullptr) std::copy_n(c, count_ * n_, extra);
    for (int64_t gate = 0; gate < (r_.gates == 3 ? 2 : r_.gates); ++gate)
      kernels_.add_product(gate, h, n_, gates + gate * n_, span, count_);
    if (r_.gates == 3) reset_on(in[5], gates, h, extra);
    for (int64_t row = 0; row < count_; ++row) {
      T* y = at(out[kSequence], step) + row * n_;
      if (!has_step(step, row)) {
        std::fill_n(y, n_, T{0});
        continue;
      }
      cell_on(gates + row * span, h + row * n_, c == nullptr ? c : c + row * n_, y);
      std::copy_n(y, n_, h + row * n_);
    }
  }

  // Opens a GRU's update and reset gates, and adds the state's share to its candidate.
  void reset_on(const T* bias, T* gates, const T* h, T* extra) const {
    for (int64_t row = 0; r_.resets_product && row < count_; ++row) {
      bias != nullptr ? std::copy_n(bias, n_, extra + row * n_)
                      : std::fill_n(extra + row * n_, n_, T{0});
    }
    if (r_.resets_product) kernels_.add_product(2, h, n_, extra, n_, count_);
    for (int64_t row = 0; row < count_; ++row) {
      T* g = gates + row * 3 * n_;
      T* e = extra + row * n_;
      activate(0, g, 2);
      if (r_.resets_product) {
        for (int64_t i = 0; i < n_; ++i) g[2 * n_ + i] += g[n_ + i] * e[i];
      } else {
        for (int64_t i = 0; i < n_; ++i) e[i] = g[n_ + i] * h[row * n_ + i];
      }
    }
    if (!r_.resets_product) kernels_.add_product(2, extra, n_, gates + 2 * n_, 3 * n_, count_);
  }

  // An LSTM's gates are input, output, forget and candidate, and a GRU's update, reset and
  // candidate.
  void cell_on(T* g, const T* h, T* c, T* y) const {
    const int64_t n = n_;
    T* candidate = g + (r_.gates - 1) * n;
    activate(r_.gates == 1 ? 0 : 1, candidate);
    if (r_.gates == 1) {
      std::copy_n(candidate, n, y);
    } else if (r_.gates == 3) {
      for (int64_t i = 0; i < n; ++i) y[i] = candidate[i] + g[i] * (h[i] - candidate[i]);
    } else {
      activate(0, g, 3);
      for (int64_t i = 0; i < n; ++i) y[i] = c[i] = g[2 * n + i] * c[i] + g[i] * candidate[i];
      activate(2, y);
      for (int64_t i = 0; i < n; ++i) y[i] *= g[n + i];
    }
  }

  // `dh` and `dc` are the gradients of the state after the step, and become those before it.
  void step_back(int64_t step, const Inputs& in, const Results& out, T* dh, T* dc) const {
    const int64_t span = r_.gates * n_;
    const T* gates = at(in[2], step, r_.gates);
    const T* states = at(in[3], step);
    const T* extra = at(in[4], step);
    const T* dy = at(in[5], step);
    T* d = at(out[0], step, r_.gates);
    for (int64_t row = 0; row < count_; ++row) {
      const int64_t place = row * n_;
      if (!has_step(step, row)) {
        std::fill_n(d + row * span, span, T{0});
        continue;
      }
      for (int64_t i = place; dy != nullptr && i < place + n_; ++i) dh[i] += dy[i];
      if (r_.gates == 4) {
        lstm_back(gates + row * span, extra + place, d + row * span, dh + place, dc + place);
      } else if (r_.gates == 3) {
        gru_back(gates + row * span, states + place, d + row * span, dh + place);
      } else {
        std::copy_n(dh + place, n_, d + place);
        pass_back(0, gates + place, d + place);
      }
      if (r_.gates != 3) std::fill_n(dh + place, n_, T{0});
    }
    if (r_.gates == 3) reset_back(gates, states, extra, d, dh, at(out[2], step));
    for (int64_t gate = 0; gate < (r_.gates == 3 ? 2 : r_.gates); ++gate)
      kernels_.add_product(gate, d + gate * n_, span, dh, n_, count_);
  }

  void lstm_back(const T* g, const T* c, T* d, T* dh, T* dc) const {
    const int64_t n = n_;
    T* shown = d;  // the cell as the output gate saw it, until that place is needed
    for (int64_t i = 0; i < n; ++i) shown[i] = g[2 * n + i] * c[i] + g[i] * g[3 * n + i];
    activate(2, shown);
    for (int64_t i = 0; i < n; ++i) {
      d[n + i] = dh[i] * shown[i];
      dh[i] *= g[n + i];
    }
    pass_back(2, shown, dh);
    for (int64_t i = 0; i < n; ++i) {
      const T total = dc[i] + dh[i];
      d[i] = total * g[3 * n + i];
      d[2 * n + i] = total * c[i];
      d[3 * n + i] = total * g[i];
      dc[i] = total * g[2 * n + i];
    }
    pass_back(0, g, d, 3);
    pass_back(1, g + 3 * n, d + 3 * n);
  }

  // All but the reset gate.
  void gru_back(const T* g, const T* h, T* d, T* dh) const {
    const int64_t n = n_;
    for (int64_t i = 0; i < n; ++i) {
      d[i] = dh[i] * (h[i] - g[2 * n + i]);
      d[2 * n + i] = dh[i] * (1 - g[i]);
      dh[i] *= g[i];
    }
    pass_back(0, g, d);
    pass_back(1, g + 2 * n, d + 2 * n);
  }

  // `d_extra` becomes the gradient of `extra`.
  void reset_back(const T* gates, const T* states, const T* extra, T* d, T* dh, T* d_extra) const {
    const int64_t n = n_;
    if (!r_.resets_product) {
      std::fill_n(d_extra, count_ * n, T{0});
      kernels_.add_product(2, d + 2 * n, 3 * n, d_extra, n, count_);
    }
    for (int64_t place = 0; place < count_ * n; place += n) {
      const T* reset = gates + 3 * place + n;
      T* d_reset = d + 3 * place + n;
      for (int64_t i = 0; i < n; ++i) {
        if (r_.resets_product) {
          d_reset[i] = d_reset[n + i] * extra[place + i];
          d_extra[place + i] = d_reset[n + i] * reset[i];
        } else {
          d_reset[i] = d_extra[place + i] * states[place + i];
          dh[place + i] += d_extra[place + i] * reset[i];
        }
      }
      pass_back(0, reset, d_reset);
    }
    if (r_.resets_product) kernels_.add_product(2, d_extra, n, dh, n, count_);
  }

  const Recurrence& r_;
  const SweepKernels<T>& kernels_;
  const int64_t* lengths_;
  int64_t first_;
  int64_t count_;
  int64_t n_;  // hidden units
};

}  // namespace ferry::ops::gradients
