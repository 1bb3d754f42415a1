#include "worker/saving.h"

#include <algorithm>

#include "core/progress.h"
#include "formats/ferry/ferry_file.h"
#include "formats/onnx/onnx_writer.h"
#include "os/files.h"
#include "passes/cutting.h"
#include "passes/exporting.h"
#include "passes/plain_ports.h"
#include "worker/example.h"
#include "worker/log.h"

namespace ferry::worker {
namespace {

// The reference path, unless it would take more than a moment and the model is in single precision.
std::unique_ptr<runtime::Engine> example_engine(const Placer& placer,
                                                const std::vector<Shape>& shapes) {
  constexpr double kMostMultiplyAdds = 1e8;
  constexpr double kMostWeights = 1e7;
  if (std::unique_ptr<runtime::Engine> fast = placer.lean_engine()) {
    const runtime::Effort effort = fast->plan(shapes)->effort();
    const std::vector<Port>& outputs = fast->graph().outputs;
    // Only the type of a float can tell a file's reader which path it came from.
    const bool gives_floats = std::any_of(outputs.begin(), outputs.end(),
                                          [](const Port& port) { return is_float(port.dtype); });
    if (gives_floats &&
        (effort.multiply_adds > kMostMultiplyAdds || effort.weights_read > kMostWeights))
      return fast;
  }
  return placer.reference_engine();
}

void run_example(Model& model, const Placer& placer, std::vector<Tensor> inputs) {
  const std::vector<Shape> shapes = runtime::shapes_of(inputs);
  const std::unique_ptr<runtime::Engine> engine = example_engine(placer, shapes);
  engine->require_fit(*engine->plan(shapes), "Running the example");
  set_example(model, *engine, std::move(inputs));
}

}  // namespace

void write_ferry(const Model& model, const Json& command) {
  progress::set_phase("Writing the file");
  const formats::FerryLayout layout(model);
  os::replace_file(command.at("path").string(), command.at("temporary").string(),
                   [&](const os::Descriptor& file) { layout.write_to(file); });
}

void save_ferry(Model model, const Json& command, const Placer& placer, const Workload& workload,
                const std::optional<std::vector<Tensor>>& given) {
  progress::set_phase("Running the example");
  const std::optional<std::vector<Shape>>& shapes = workload.smallest;
  try {
    std::optional<std::vector<Tensor>> inputs;
    if (shapes && passes::has_plain_ports(model.graph) &&
        (given || !has_example_of(model, *shapes))) {
      model.example_inputs.clear();
      model.example_outputs.clear();
      inputs = given ? *given : example_inputs(model, *shapes);
    } else if (model.example_outputs.count(model.graph.outputs.at(0).name) == 0) {
      // Until it is saved, a quantised model has only the answers of the model that it was.
      inputs = kept_inputs(model);
    }
    if (inputs) run_example(model, placer, std::move(*inputs));
  } catch (const Error& error) {
    if (given) throw;
    log_line({"Saving without a new example. ", error.message});
  }
  write_ferry(model, command);
}

void save_cut(Model model, const Graph& simplified, const Json& command, const Workload& workload) {
  std::vector<std::vector<Shape>> trials;
  if (workload.smallest) trials.push_back(*workload.smallest);
  if (workload.rows && workload.rows->fixed_batch == 0)
    trials.push_back(workload.shapes_at(workload.rows->least_batch + 1));
  const Json& layer = command["layer"];
  model.graph = passes::cut_graph(model.graph, simplified,
                                  layer.is_null() ? std::nullopt : std::optional(layer.string()),
                                  std::move(trials));
  model.annotations = command.at("annotations");
  model.example_inputs.clear();
  model.example_outputs.clear();
  write_ferry(model, command);
}

void save_onnx(const Model& model, const Json& command, const Workload& workload) {
  progress::set_phase("Writing the file");
  const std::string& path = command.at("path").string();
  const bool has_open_batch = workload.rows && workload.rows->fixed_batch == 0;
  const formats::onnx::OnnxFiles files =
      formats::onnx::write_model(passes::for_export(model, workload.smallest, has_open_batch),
                                 os::file_name_of(path) + ".data");
  const auto write = [&](const std::string& target, const formats::onnx::Rope& rope) {
    os::replace_file(target, command.at("temporary").string(), [&](const os::Descriptor& file) {
      rope.each_piece(
          [&](int64_t offset, std::string_view bytes) { file.write_at(offset, bytes); });
    });
  };
  if (files.weights.size() > 0) write(path + ".data", files.weights);
  write(path, files.model);
}

}  // namespace ferry::worker
