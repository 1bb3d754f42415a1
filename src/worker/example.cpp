#include "worker/example.h"

namespace ferry::worker {

bool has_example_of(const Model& model, const std::vector<Shape>& input_shapes) {
  for (size_t i = 0; i < input_shapes.size(); ++i) {
    const auto kept = model.example_inputs.find(model.graph.inputs[i].name);
    if (kept == model.example_inputs.end() || kept->second.shape() != input_shapes[i]) return false;
  }
  return true;
}

std::vector<Tensor> synthetic_inputs(const Graph& graph, const std::vector<Shape>& shapes) {
  std::vector<Tensor> inputs;
  uint32_t state = 1;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Tensor& input = inputs.emplace_back(DType::f32, shapes[i]);
    const float scale = is_float(graph.inputs[i].dtype) ? 0x1p-24F : 0x1p-23F;
    for (int64_t j = 0; j < input.count(); ++j) {
      state = state * 1664525U + 1013904223U;
      input.data<float>()[j] = static_cast<float>(state >> 8) * scale;
    }
    if (!is_float(graph.inputs[i].dtype)) inputs.back() = input.converted(DType::i64);
  }
  return inputs;
}

void set_example(Model& model, runtime::Engine& reference, std::vector<Tensor> inputs) {
  // Rounded first, so that the output belongs to the input exactly as it is stored.
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = inputs[i].converted(model.graph.inputs[i].dtype);
  const std::vector<Tensor> outputs = reference.run(inputs);
  for (size_t i = 0; i < inputs.size(); ++i)
    model.example_inputs[model.graph.inputs[i].name] = inputs[i];
  for (size_t i = 0; i < outputs.size(); ++i)
    model.example_outputs[model.graph.outputs[i].name] = outputs[i];
}

}  // namespace ferry::worker
