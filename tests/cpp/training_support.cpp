#include "training_support.h"

#include <cmath>

#include "cpu/cpu_backend.h"

namespace ferry::test {

Tensor wave(const Shape& shape, double phase, DType type) {
  std::vector<double> values(element_count(shape));
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = std::sin(1.7 * static_cast<double>(i) + phase);
  return Tensor::of_reals(DType::f32, shape, values).converted(type);
}

Model as_onnx_model(const Graph& graph) {
  Model model;
  model.graph = graph;
  model.origin = "onnx";
  return model;
}

training::Aim aim_at_classes(const Shape& example, int64_t classes) {
  training::Aim aim{{example}};
  aim.target = {{}, true, classes};
  aim.loss = training::LossKind::cross_entropy;
  return aim;
}

training::Aim aim_at_numbers(const Shape& example, const Shape& outcome) {
  training::Aim aim{{example}};
  aim.target = {outcome};
  return aim;
}

TrainingRun::TrainingRun(const Graph& graph, const training::Aim& aim, int64_t batch,
                         const TrainingSetup& setup)
    : machine(setup.kernels != nullptr
                  ? std::make_shared<cpu::CpuBackend>(*setup.kernels, setup.threads)
                  : nullptr,
              setup.kernels != nullptr ? setup.kernels->update_weights : nullptr,
              {setup.memory_limit, 0, [] { return os::kUnlimited; }}, setup.gpu),
      trainer(training::make_course(as_onnx_model(graph), aim, setup.threads), setup.method,
              aim.seed, true, machine),
      outlook(trainer.plan(aim.examples, batch)) {}

training::Rows TrainingRun::as_taken(training::Rows rows) {
  for (Tensor& tensor : rows)
    tensor = tensor.converted(is_float(tensor.dtype()) ? machine.real_type() : DType::i64);
  if (!trainer.course().front) return rows;
  training::Rows features = trainer.run_front({rows.begin(), rows.end() - 1});
  features.push_back(rows.back());
  return features;
}

training::Totals TrainingRun::step(const training::Rows& rows, double rate) {
  training::Totals totals;
  trainer.step({as_taken(rows)}, rate, totals);
  return totals;
}

training::Totals TrainingRun::evaluate(const training::Rows& rows) {
  training::Totals totals;
  trainer.evaluate(as_taken(rows), totals);
  return totals;
}

double largest_error(const NamedTensors& actual, const NamedTensors& expected) {
  double largest = actual.size() == expected.size() ? 0 : HUGE_VAL;
  for (const auto& [name, tensor] : expected)
    largest = std::max(largest, relative_error(actual.at(name), tensor));
  return largest;
}

}  // namespace ferry::test
