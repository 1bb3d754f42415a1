#include "worker/quantizing.h"

#include "core/progress.h"
#include "passes/plain_ports.h"
#include "passes/quantizing.h"
#include "worker/example.h"
#include "worker/log.h"
#include "worker/saving.h"

namespace ferry::worker {
namespace {

void require_room_for_codes(const Graph& graph, const runtime::Engine& engine) {
  int64_t needed = engine.memory_held();
  for (const auto& weight : graph.weights) needed += weight.second.count();
  if (needed > engine.allowance()) throw engine.shortage("Quantising the weights", needed);
}

void keep_unquantized_answers(Model& model, runtime::Engine& engine, std::vector<Tensor> inputs) {
  engine.require_fit(*engine.plan(runtime::shapes_of(inputs)), "Running the example");
  set_example(model, engine, std::move(inputs));
  const NamedTensors answers = std::exchange(model.example_outputs, {});
  for (const Port& port : model.graph.outputs) {
    if (is_float(port.dtype)) model.example_outputs[unquantized_key(port)] = answers.at(port.name);
  }
}

}  // namespace

bool save_quantized(Model model, const Json& command, runtime::Engine& engine,
                    const Workload& workload, const std::optional<std::vector<Tensor>>& given) {
  progress::set_phase("Quantising the weights");
  require_room_for_codes(model.graph, engine);
  std::optional<Graph> graph = passes::quantize(model.graph);
  if (!graph) return false;

  progress::set_phase("Running the example");
  std::optional<std::vector<Tensor>> inputs = given ? given : kept_inputs(model);
  if (!inputs && workload.smallest) inputs = example_inputs(model, *workload.smallest);
  model.example_inputs.clear();
  model.example_outputs.clear();
  try {
    if (inputs && passes::has_plain_ports(model.graph))
      keep_unquantized_answers(model, engine, std::move(*inputs));
  } catch (const Error& error) {
    if (given) throw;
    log_line({"Quantising without an example. ", error.message});
  }
  model.graph = std::move(*graph);
  write_ferry(model, command);
  return true;
}

}  // namespace ferry::worker
