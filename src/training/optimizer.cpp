#include "training/optimizer.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

#include "runtime/subnormal_mode.h"

namespace ferry::training {
namespace {

// The reference for the devices' kernels.
bool update_doubles(const runtime::WeightUpdate& update, const runtime::WeightRun<double>& run) {
  bool is_finite = true;
  for (int64_t i = 0; i < run.count; ++i) {
    double& weight = run.weights[i];
    double direction = run.gradients[i];
    if (run.squares != nullptr) {
      run.squares[i] += (1 - update.square_momentum) * (direction * direction - run.squares[i]);
      run.means[i] += (1 - update.momentum) * (direction - run.means[i]);
      direction = run.means[i] / (std::sqrt(run.squares[i]) + update.epsilon);
      weight *= 1 - update.decay;
      is_finite = is_finite && std::isfinite(run.squares[i]);
    } else {
      direction += update.decay * weight;
      if (run.means != nullptr)
        direction = run.means[i] = update.momentum * run.means[i] + direction;
    }
    weight -= update.rate * direction;
    is_finite = is_finite && std::isfinite(weight);
  }
  return is_finite;
}

template <class Real>
void add_run(const Real* __restrict terms, Real* __restrict sums, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sums[i] += terms[i];
}

class HostOptimizer final : public Optimizer {
 public:
  HostOptimizer(const std::vector<Tensor>& weights, Method method, Machine& machine)
      : method_(method), machine_(machine) {
    for (int i = 0; i <= method.moments(); ++i) state_.push_back(zeros_like(weights));
    for (size_t i = 0; i < weights.size(); ++i) {
      state_[0][i].assign(weights[i]);
      constexpr int64_t kRun = 1 << 13;
      for (int64_t first = 0; first < weights[i].count(); first += kRun)
        runs_.push_back({i, first, std::min(kRun, weights[i].count() - first)});
    }
  }

  const std::vector<Tensor>& weights() const override { return state_[0]; }
  std::vector<Tensor> state(int kind) const override { return state_[kind]; }

  void restore(int kind, const std::vector<Tensor>& values) override {
    for (size_t i = 0; i < values.size(); ++i) state_[kind][i].assign(values[i]);
  }

  void accumulate(const Gradients& gradients) override {
    if (sums_.empty()) sums_ = zeros_like(state_[0]);
    for_each_run(gradients, [&](const Run& run) { add(gradients, run); });
    has_sums_ = true;
  }

  bool step(const Gradients& gradients, int64_t number, double rate) override {
    const runtime::WeightUpdate update = method_.update_at(number, rate);
    const runtime::UpdateKernel kernel = machine_.update_kernel();
    // The mean of a weight that no longer has a gradient decays into the slow numbers.
    const runtime::SubnormalMode mode(kernel != nullptr);
    std::atomic<bool> is_finite{true};
    for_each_run(gradients, [&](const Run& run) {
      if (has_sums_) add(gradients, run);
      const Tensor& whole = (has_sums_ ? sums_ : gradients)[run.weight];
      if (!(kernel != nullptr ? kernel(update, pointers<float>(run, whole))
                              : update_doubles(update, pointers<double>(run, whole))))
        is_finite = false;
      const int64_t size = size_of(whole.dtype());
      if (has_sums_) std::memset(whole.data() + run.first * size, 0, run.count * size);
    });
    has_sums_ = false;
    return is_finite;
  }

 private:
  struct Run {
    size_t weight;
    int64_t first;
    int64_t count;
  };

  // Each set starts at another place in its page, or a load from one would wait for a store to the
  // next.
  std::vector<Tensor> zeros_like(const std::vector<Tensor>& weights) const {
    constexpr int64_t kCacheLine = 64;
    const DType type = machine_.real_type();
    Ints offsets{static_cast<int64_t>(state_.size()) * 13 * kCacheLine};
    for (const Tensor& weight : weights)
      offsets.push_back(offsets.back() + round_up(weight.count() * size_of(type), kCacheLine));
    const os::Pages pages = os::allocate_pages(offsets.back());
    std::vector<Tensor> zeros;
    zeros.reserve(weights.size());
    for (size_t i = 0; i < weights.size(); ++i)
      zeros.push_back(Tensor::view(type, weights[i].shape(), pages.get() + offsets[i], pages));
    return zeros;
  }

  void for_each_run(const Gradients& gradients, const std::function<void(const Run&)>& visit) {
    const auto count = static_cast<int64_t>(runs_.size());
    const auto visit_some = [&](int64_t first, int64_t last) {
      for (; first < last; ++first) {
        if (gradients[runs_[first].weight].has_data()) visit(runs_[first]);
      }
    };
    constexpr int64_t kCost = 1 << 14;
    // A few short weights are not worth waking a thread for.
    if (runs_.size() == state_[0].size()) return visit_some(0, count);
    machine_.pool().run_ranges(count, kCost, visit_some);
  }

  void add(const Gradients& gradients, const Run& run) const {
    const Tensor& terms = gradients[run.weight];
    const Tensor& sums = sums_[run.weight];
    if (sums.dtype() == DType::f32)
      return add_run(terms.data<float>() + run.first, sums.data<float>() + run.first, run.count);
    add_run(terms.data<double>() + run.first, sums.data<double>() + run.first, run.count);
  }

  template <class Real>
  runtime::WeightRun<Real> pointers(const Run& run, const Tensor& gradient) const {
    const auto at = [&](size_t kind) {
      return kind < state_.size() ? state_[kind][run.weight].data<Real>() + run.first : nullptr;
    };
    return {at(0), gradient.data<Real>() + run.first, at(1), at(2), run.count};
  }

  Method method_;
  Machine& machine_;
  std::vector<std::vector<Tensor>> state_;
  std::vector<Run> runs_;
  std::vector<Tensor> sums_;  // zero between batches
  bool has_sums_ = false;
};

}  // namespace

// AdamW's corrections for moments that start at zero go into the rate and epsilon.
runtime::WeightUpdate Method::update_at(int64_t step, double rate) const {
  if (kind == Kind::sgd) return {rate, penalty, momentum};
  constexpr double kSquareMomentum = 0.999;
  constexpr double kEpsilon = 1e-8;
  const auto steps = static_cast<double>(step);
  const double root = std::sqrt(1 - std::pow(kSquareMomentum, steps));
  return {rate * root / (1 - std::pow(momentum, steps)), rate * penalty, momentum, kSquareMomentum,
          kEpsilon * root};
}

std::unique_ptr<Optimizer> make_host_optimizer(const std::vector<Tensor>& weights, Method method,
                                               Machine& machine) {
  return std::make_unique<HostOptimizer>(weights, method, machine);
}

}  // namespace ferry::training
