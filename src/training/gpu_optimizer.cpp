// The weights, each kind of moment, and the gradients are *sets* of one layout in the GPU's memory.
// So a step is one launch for each stretch of weights that have gradients, and usually one in all.
// The gaps between weights hold zeros, which a step leaves as they are.
#include "core/progress.h"
#include "training/optimizer.h"

namespace ferry::training {
namespace {

class GpuOptimizer final : public Optimizer {
 public:
  GpuOptimizer(const std::vector<Tensor>& weights, Method method, const Machine& machine)
      : method_(method), machine_(machine), device_(*machine.gpu()->device) {
    constexpr int64_t kAlignedFloats = 64;  // as an allocation of its own would be
    for (const Tensor& weight : weights)
      starts_.push_back(starts_.back() + round_up(weight.count(), kAlignedFloats));
    for (int kind = 0; kind <= method.moments(); ++kind) state_.push_back(zeros_like(weights));
    gradients_ = zeros_like(weights);
    restore(0, weights);
  }

  const std::vector<Tensor>& weights() const override { return state_[0]; }
  Gradients places() const override { return gradients_; }

  std::vector<Tensor> state(int kind) const override {
    std::vector<Tensor> copies = state_[kind];
    for (Tensor& tensor : copies) tensor = machine_.from_gpu(tensor);
    return copies;
  }

  void restore(int kind, const std::vector<Tensor>& values) override {
    for (size_t i = 0; i < values.size(); ++i) {
      const Tensor& place = state_[kind][i];
      device_.write(place.data(), values[i].converted(DType::f32).data(), place.bytes());
      progress::beat();
    }
  }

  void accumulate(const Gradients& gradients) override {
    if (sums_.empty()) sums_ = zeros_like(gradients_);
    for (const Stretch& stretch : stretches_with(gradients))
      device_.add(at(sums_, stretch), at(gradients_, stretch), stretch.count);
    has_sums_ = true;
  }

  bool step(const Gradients& gradients, int64_t number, double rate) override {
    if (has_sums_) accumulate(gradients);
    std::vector<runtime::WeightRun<float>> runs;
    for (const Stretch& stretch : stretches_with(gradients)) {
      const auto state_at = [&](size_t kind) {
        return kind < state_.size() ? at(state_[kind], stretch) : nullptr;
      };
      runs.push_back({state_at(0), at(has_sums_ ? sums_ : gradients_, stretch), state_at(1),
                      state_at(2), stretch.count});
    }
    const bool is_finite = device_.update(method_.update_at(number, rate), runs);
    if (std::exchange(has_sums_, false)) device_.clear(sums_[0].data<float>(), starts_.back());
    return is_finite;
  }

 private:
  using Set = std::vector<Tensor>;

  struct Stretch {
    size_t first;   // weight
    int64_t count;  // of floats
  };

  static float* at(const Set& set, const Stretch& stretch) {
    return set[stretch.first].data<float>();
  }

  Set zeros_like(const Set& weights) const {
    const std::shared_ptr<char> memory = device_.allocate(starts_.back() * size_of(DType::f32));
    auto* floats = reinterpret_cast<float*>(memory.get());
    device_.clear(floats, starts_.back());
    Set zeros;
    zeros.reserve(weights.size());
    for (size_t i = 0; i < weights.size(); ++i)
      zeros.push_back(Tensor::view(DType::f32, weights[i].shape(), floats + starts_[i], memory));
    return zeros;
  }

  std::vector<Stretch> stretches_with(const Gradients& gradients) const {
    std::vector<Stretch> stretches;
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i].has_data()) continue;
      if (i == 0 || !gradients[i - 1].has_data()) stretches.push_back({i, 0});
      stretches.back().count += starts_[i + 1] - starts_[i];
    }
    return stretches;
  }

  Method method_;
  const Machine& machine_;
  const runtime::Device& device_;
  Ints starts_{0};  // of each weight in a set, and then the set's end
  std::vector<Set> state_;
  Set gradients_;
  Set sums_;  // zero between batches
  bool has_sums_ = false;
};

}  // namespace

std::unique_ptr<Optimizer> make_gpu_optimizer(const std::vector<Tensor>& weights, Method method,
                                              const Machine& machine) {
  return std::make_unique<GpuOptimizer>(weights, method, machine);
}

}  // namespace ferry::training
