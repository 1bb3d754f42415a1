// Training in this process, as the worker does it.
#pragma once

#include "support.h"
#include "training/trainer.h"

namespace ferry::test {

// Element i is sin(1.7 i + phase), rounded to float32.
Tensor wave(const Shape& shape, double phase, DType type = DType::f32);

Model as_onnx_model(const Graph& graph);

// For a vector of indices of so many classes, or for numbers of that shape.
training::Aim aim_at_classes(const Shape& example, int64_t classes);
training::Aim aim_at_numbers(const Shape& example, const Shape& outcome);

struct TrainingSetup {
  training::Method method = training::Method::adamw();
  const cpu::Kernels* kernels = cpu::usable_kernels().front();  // null for double precision
  int threads = 1;
  int64_t memory_limit = os::kUnlimited;
  std::optional<training::Accelerator> gpu = std::nullopt;
};

class TrainingRun {
 public:
  TrainingRun(const Graph& graph, const training::Aim& aim, int64_t batch,
              const TrainingSetup& setup = {});

  // These take inputs and then the target, in any type.
  training::Totals step(const training::Rows& rows, double rate);
  training::Totals evaluate(const training::Rows& rows);

  NamedTensors weights(bool is_best = false) const { return trainer.result(is_best, true).weights; }

  training::Machine machine;
  training::Trainer trainer;
  training::Trainer::Outlook outlook;

 private:
  training::Rows as_taken(training::Rows rows);
};

// The largest relative error among tensors of the same names.
double largest_error(const NamedTensors& actual, const NamedTensors& expected);

}  // namespace ferry::test
