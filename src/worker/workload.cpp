#include "worker/workload.h"

#include <algorithm>
#include <set>

#include "passes/inspection.h"
#include "passes/storage.h"
#include "runtime/tiling.h"
#include "worker/example.h"

namespace ferry::worker {
namespace {

int64_t weight_bytes_in(const Graph& graph, runtime::LayerRange layers) {
  std::set<std::string_view> counted;
  int64_t bytes = 0;
  for (size_t i = layers.first; i < layers.last; ++i) {
    for (const std::string& name : graph.nodes[i].inputs) {
      const auto weight = graph.weights.find(name);
      if (weight == graph.weights.end() || !counted.insert(name).second) continue;
      bytes += weight->second.count() *
               size_of(passes::storage_type(weight->second.dtype(), Precision::float32));
    }
  }
  return bytes;
}

}  // namespace

Workload Workload::of_rows(std::shared_ptr<const runtime::RowModel> rows) {
  std::vector<Shape> smallest = rows->input_shapes(rows->least_batch);
  return {std::move(smallest), std::move(rows)};
}

runtime::Demand gpu_demand(const runtime::Platform& platform,
                           const std::shared_ptr<const Graph>& graph, const Workload& workload,
                           std::optional<int64_t> batch, bool is_half) {
  const runtime::RowModel* rows = workload.rows.get();
  runtime::Demand demand{graph->nodes.size(), 1, 1, nullptr, [graph](runtime::LayerRange layers) {
                           return weight_bytes_in(*graph, layers) > 0;
                         }};
  if (rows != nullptr) {
    demand.least_batch = rows->least_batch;
    demand.wanted_batch =
        rows->fixed_batch > 0
            ? rows->fixed_batch
            : std::max(batch.value_or(rows->preferred_gpu_batch), rows->least_batch);
  }
  const auto known = std::make_shared<std::map<std::tuple<size_t, size_t, int64_t>, int64_t>>();
  demand.device_bytes = [&platform, graph, workload, known, is_half](runtime::LayerRange layers,
                                                                     int64_t count) {
    if (!workload.smallest) return weight_bytes_in(*graph, layers);
    const auto [entry, is_new] = known->try_emplace({layers.first, layers.last, count}, 0);
    if (is_new) {
      const auto backend = platform.make_backend(*graph, layers);
      if (is_half) backend->use_half();
      runtime::Engine engine(graph, {backend}, Precision::float32);
      entry->second = engine.plan(workload.shapes_at(count))->needs().device();
    }
    return entry->second;
  };
  return demand;
}

std::vector<Shape> ShapeReader::shapes_in(const Json& list) const {
  std::vector<Shape> shapes(graph_->inputs.size());
  for (size_t i = 0; i < shapes.size(); ++i) shapes[i] = list.at(i).integers();
  // These shapes are the user's, not a file's.
  relabelled(ErrorKind::format, ErrorKind::input,
             [&] { std::for_each(shapes.begin(), shapes.end(), element_count); });
  return shapes;
}

Workload ShapeReader::study(const std::vector<Shape>& examples, const Json& shared) {
  const Ints numbers = shared.is_null() ? Ints{} : shared.integers();
  if (!latest_ || latest_->examples != examples || latest_shared_ != numbers) {
    std::vector<bool> is_shared(examples.size());
    for (const int64_t input : numbers) is_shared.at(input) = true;
    latest_ = std::make_shared<runtime::RowModel>(
        runtime::study_rows(*graph_, examples, threads_, is_shared));
    latest_shared_ = numbers;
    findings_ = {};
  }
  return Workload::of_rows(latest_);
}

int64_t ShapeReader::least_tile(runtime::Engine& engine) {
  if (findings_.least_tile == 0) findings_.least_tile = runtime::least_tile(engine, *latest_);
  return findings_.least_tile;
}

std::optional<passes::Proof> ShapeReader::proof_at(int64_t batch) {
  auto& proofs = findings_.proofs;
  if (const auto known = proofs.find(batch); known != proofs.end()) return known->second;
  constexpr size_t kMostKept = 1024;
  if (proofs.size() == kMostKept) proofs.clear();
  const std::optional<passes::Proof> proof = runtime::prove_batch(*graph_, *latest_, batch);
  return proofs[batch] = proof;
}

void ShapeReader::try_out(runtime::Engine& engine, const Model& model) {
  if (!latest_->is_staged || !latest_->outputs.empty()) return;
  try {
    runtime::learn_outputs(
        *latest_, model.graph,
        engine.run(example_inputs(model, latest_->input_shapes(latest_->least_batch))));
  } catch (const Error& error) {
    if (error.kind != ErrorKind::input) throw;
    latest_->proof = {passes::Proof::Verdict::mixed,
                      "Its shapes depend on the data, and a synthetic example did not run."};
  }
}

void ShapeReader::explain_misfit(Error error) const {
  if (error.kind == ErrorKind::input && !graph_->inputs.empty()) {
    const Shape pattern = passes::implied_shape(*graph_, graph_->inputs[0]).value_or(Shape{});
    const std::string sides = passes::square_sides_that_run(*graph_, pattern);
    if (!sides.empty())
      error.details.push_back(cat({"Square images fit if their side is ", sides, "."}));
  }
  throw std::move(error);
}

Workload ShapeReader::rows_in(const Json& command) {
  const std::vector<Shape> examples = shapes_in(command.at("examples"));
  try {
    return study(examples, command["shared"]);
  } catch (const Error& error) {
    explain_misfit(error);
  }
}

Workload ShapeReader::known_in(const Json& command) {
  if (!command["examples"].is_null()) {
    const std::vector<Shape> examples = shapes_in(command["examples"]);
    try {
      return study(examples, command["shared"]);
    } catch (const Error& error) {
      if (command["stated"].is_true() || error.kind != ErrorKind::input ||
          !runtime::may_run_whole(*graph_, examples))
        explain_misfit(error);
    }
  }
  std::vector<Shape> declared;
  for (const Port& port : graph_->inputs) {
    if (!port.shape || !is_fixed(*port.shape)) return {};
    declared.push_back(*port.shape);
  }
  return {declared, nullptr};
}

}  // namespace ferry::worker
