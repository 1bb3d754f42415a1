#include "worker/diagnostics.h"

#include <algorithm>
#include <cfloat>
#include <set>

#include "runtime/comparison.h"
#include "runtime/quantization_noise.h"
#include "worker/example.h"
#include "worker/quantizing.h"

namespace ferry::worker {
namespace {

Json describe_finding(const runtime::Finding& finding) {
  return Json::object(
      {{"status", finding.status}, {"reason", finding.reason}, {"remedy", finding.remedy}});
}

Json describe_layer(const runtime::Layer& layer, const std::string& device) {
  std::vector<std::string> operators;
  operators.reserve(layer.nodes.size());
  for (const Node* node : layer.nodes) operators.push_back(node->op);
  return Json::object({{"layer", layer.nodes[0]->shown_name()},
                       {"operator", join(operators, "+")},
                       {"device", layer.on_gpu ? split(device, '+')[0] : "cpu"}});
}

}  // namespace

Json describe_survey(const runtime::Survey& survey) {
  Json gpus = Json::array();
  for (const runtime::Gpu& gpu : survey.gpus) {
    gpus.push(Json::object({{"device", gpu.id()},
                            {"name", gpu.name},
                            {"capability", gpu.capability},
                            {"total", gpu.total_bytes},
                            {"free", gpu.free_bytes},
                            {"usable", gpu.is_usable()},
                            {"finding", describe_finding(gpu.finding)}}));
  }
  return Json::object({{"gpus", gpus},
                       {"finding", describe_finding(survey.finding)},
                       {"has_plugin", survey.has_plugin},
                       {"toolkit", survey.toolkit},
                       {"driver", survey.driver},
                       {"architectures", survey.architectures},
                       {"kernels", cpu::usable_kernels().front()->name}});
}

Json forecast_gpus(const runtime::Demand& demand, const Ints& free_bytes) {
  Json forecasts = Json::array();
  for (const int64_t bytes : free_bytes) {
    const std::vector<runtime::Gpu> alone{{0, "", 0, bytes, bytes, {}}};
    const runtime::Decision decision = runtime::decide_placement(demand, alone);
    const int64_t planned = demand.device_bytes(
        {0, demand.layers}, decision.is_whole ? decision.batch : demand.least_batch);
    forecasts.push(Json::object({{"fits", decision.is_whole},
                                 {"needed", runtime::with_margin(planned)},
                                 {"batch", decision.batch},
                                 {"wanted", demand.wanted_batch},
                                 {"gpu_layers", decision.layers.size()},
                                 {"layers", demand.layers}}));
  }
  return forecasts;
}

Json forecast_cpu(const Placer& placer, const Workload& workload, std::optional<int64_t> batch) {
  const std::unique_ptr<runtime::Engine> engine = placer.cpu_engine();
  const runtime::RowModel* rows = workload.rows.get();
  const int64_t least = rows != nullptr ? rows->least_batch : 1;
  const int64_t wanted = rows == nullptr || rows->fixed_batch > 0
                             ? least
                             : std::max(batch.value_or(rows->preferred_batch), least);
  int64_t count = wanted;
  while (count > least && !engine->fits(*engine->plan(workload.shapes_at(count))))
    count = std::max(count / 2, least);
  const std::shared_ptr<runtime::Plan> plan = engine->plan(workload.shapes_at(count));
  return Json::object({{"fits", engine->fits(*plan)},
                       {"needed", engine->memory_for(*plan)},
                       {"free", engine->allowance()},
                       {"repacks", placer.packs_for_each_run()},
                       {"batch", count},
                       {"wanted", wanted}});
}

Json verify_layers(Placer& placer, const std::vector<Tensor>& inputs) {
  Json layers = Json::array();
  const double noise = runtime::noise_in_subgraphs(placer.engine().graph());
  for (const auto& [layer, error] :
       runtime::compare_layers(placer.engine(), *placer.reference_engine(), inputs)) {
    Json& entry = layers.push(describe_layer(layer, placer.device()));
    entry.add("error", error);
    entry.add("noise", noise);
  }
  return layers;
}

Json verify_example(Placer& placer, const Model& model) {
  constexpr double kSingleRounding = 1e-3;
  Json outputs = Json::array();
  const std::optional<std::vector<Tensor>> inputs = kept_inputs(model);
  if (!inputs) return outputs;
  const std::vector<Tensor> actual =
      placer.place({runtime::shapes_of(*inputs), nullptr}).run(*inputs);
  const auto compare = [&](size_t i, const Tensor& kept, const char* against, double noise) {
    outputs.push(Json::object({{"layer", model.graph.outputs[i].name},
                               {"operator", "output"},
                               {"device", placer.device()},
                               {"against", against},
                               {"noise", noise},
                               {"error", runtime::largest_error({actual[i]}, {kept})}}));
  };
  const NamedTensors& answers = model.example_outputs;
  for (size_t i = 0; i < actual.size(); ++i) {
    const Port& port = model.graph.outputs[i];
    if (const auto kept = answers.find(port.name); kept != answers.end()) {
      const double rounding = kept->second.dtype() == DType::f32 ? kSingleRounding : 0;
      compare(i, kept->second, "saved example",
              runtime::allowing_for_noise(placer.engine().graph(), rounding));
    }
    // This is a cost, and no fault however large it is.
    if (const auto kept = answers.find(unquantized_key(port)); kept != answers.end())
      compare(i, kept->second, "unquantised model", DBL_MAX);
  }
  return outputs;
}

Json describe_times(const std::vector<const runtime::Plan*>& stages,
                    const runtime::Stopwatch& stopwatch, const std::string& device) {
  Json layers = Json::array();
  // A node's time is that of all the iterations that ran it.
  std::set<std::vector<std::string>> listed;
  for (const runtime::Plan* plan : stages) {
    for (const runtime::Layer& layer : plan->layers()) {
      if (!listed.insert(layer.nodes[0]->outputs).second) continue;
      layers.push(describe_layer(layer, device))
          .add("seconds", stopwatch.seconds_for(layer.nodes[0]));
    }
  }
  layers.push(Json::object({{"layer", "(moving data)"},
                            {"operator", ""},
                            {"device", device},
                            {"seconds", stopwatch.seconds_for(nullptr)}}));
  return layers;
}

}  // namespace ferry::worker
