#include "worker/example.h"

#include "core/strings.h"
#include "ops/missing.h"
#include "passes/plain_ports.h"

namespace ferry::worker {
namespace {

// A model may refuse a category that it does not know, so such columns get one that it does.
Tensor with_known_values(const Tensor& made_up, DType type,
                         const std::vector<ops::MissingRule>& rules) {
  const bool is_text = type == DType::string;
  std::vector<double> values = is_text ? std::vector<double>(made_up.count()) : made_up.to_reals();
  for (size_t i = 0; i < values.size() && !rules.empty(); ++i) {
    const ops::MissingRule& rule = rules[i % rules.size()];
    if (rule.stand_in.is_null()) continue;
    values[i] =
        is_text ? static_cast<double>(id_of_text(rule.stand_in.string())) : rule.stand_in.real();
  }
  const Tensor known =
      Tensor::of_reals(is_float(type) ? DType::f32 : DType::i64, made_up.shape(), values);
  return is_text ? holding_texts(known) : known;
}

}  // namespace

std::optional<std::vector<Tensor>> kept_inputs(const Model& model) {
  if (!passes::has_plain_ports(model.graph)) return std::nullopt;
  std::vector<Tensor> inputs;
  for (const Port& port : model.graph.inputs) {
    const auto kept = model.example_inputs.find(port.name);
    if (kept == model.example_inputs.end()) return std::nullopt;
    inputs.push_back(kept->second);
  }
  return inputs;
}

bool has_example_of(const Model& model, const std::vector<Shape>& shapes) {
  const std::optional<std::vector<Tensor>> kept = kept_inputs(model);
  return kept && runtime::shapes_of(*kept) == shapes;
}

std::vector<Tensor> example_inputs(const Model& model, const std::vector<Shape>& shapes) {
  if (has_example_of(model, shapes)) return kept_inputs(model).value();
  const Graph& graph = model.graph;
  std::vector<Tensor> inputs;
  const std::vector<std::vector<ops::MissingRule>> rules = ops::missing_rules(graph);
  uint32_t state = 1;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Tensor& input = inputs.emplace_back(DType::f32, shapes[i]);
    // Only a layout that nothing reads can get here; see passes/plain_ports.h.
    if (i >= graph.inputs.size()) continue;
    const float scale = is_float(graph.inputs[i].dtype) ? 0x1p-24F : 0x1p-23F;
    for (int64_t j = 0; j < input.count(); ++j) {
      state = state * 1664525U + 1013904223U;
      input.data<float>()[j] = static_cast<float>(state >> 8) * scale;
    }
    if (!is_float(graph.inputs[i].dtype) || !rules[i].empty())
      inputs.back() = with_known_values(input, graph.inputs[i].dtype, rules[i]);
  }
  return inputs;
}

void set_example(Model& model, runtime::Engine& engine, std::vector<Tensor> inputs) {
  // Rounded first, so that the output belongs to the input exactly as it is stored.
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = inputs[i].converted(model.graph.inputs[i].dtype);
  const std::vector<Tensor> outputs = engine.run(inputs);
  for (size_t i = 0; i < inputs.size(); ++i)
    model.example_inputs[model.graph.inputs[i].name] = inputs[i];
  // The file's format has outputs as int64, and as floats of the width that they were computed in.
  for (size_t i = 0; i < outputs.size(); ++i) {
    const bool is_single = is_float(outputs[i].dtype()) && engine.precision() != Precision::float64;
    model.example_outputs[model.graph.outputs[i].name] =
        outputs[i].converted(is_single ? DType::f32 : widest_type(outputs[i].dtype()));
  }
}

}  // namespace ferry::worker
