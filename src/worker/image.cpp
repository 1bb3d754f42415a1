#include "worker/image.h"

#include <algorithm>

#include "formats/ferry/ferry_file.h"
#include "formats/ferry/model_json.h"
#include "formats/load.h"
#include "formats/mxnet/importer.h"
#include "os/files.h"
#include "os/host.h"
#include "passes/inspection.h"
#include "passes/program.h"
#include "passes/simplify.h"
#include "passes/upgrade.h"
#include "worker/log.h"

namespace ferry::worker {
namespace {

// Each comes as a vector of float64, in row-major order.
NamedTensors receive_arrays(const Json& arrays, channel::Link& link) {
  NamedTensors tensors;
  for (const Json& array : arrays.items()) {
    const Shape shape = array.at("shape").integers();
    const Tensor values(DType::f64, {element_count(shape)});
    link.read_rows(values, os::kUnlimited, Tensor(DType::f64, values.shape()).data());
    tensors[array.at("name").string()] =
        values.reshaped(shape).converted(dtype_named(array.at("type").string()).value());
  }
  return tensors;
}

std::vector<Model> read_source(const Json& source, channel::Link& link) {
  if (source["path"].is_null()) {
    const NamedTensors arrays = receive_arrays(source.at("arrays"), link);
    if (source["symbol"].is_null()) return {formats::model_from_json(source.at("model"), arrays)};
    return formats::mxnet::import_symbol(formats::mxnet::read_symbol(source["symbol"].string()),
                                         arrays);
  }
  const formats::Source files =
      formats::locate(source["path"].string(), source["iteration"].optional_integer());
  log_line({"Reading ",
            quote(os::file_name_of(files.params_path.empty() ? files.path : files.params_path)),
            "."});
  return formats::readings_of(files);
}

// Whether the layers' sizes suit the weights: for the example's shape, or else for some square
// image.
bool adds_up(const Model& model, const Json& example) {
  ops::check_support(model.graph);
  const Graph graph = passes::simplify(model.graph);
  if (graph.inputs.size() != 1) return false;
  if (example.is_null())
    return !passes::square_sides_that_run(
                graph, passes::implied_shape(graph, graph.inputs[0]).value_or(Shape{}))
                .empty();
  Shape shape = example.integers();
  shape.insert(shape.begin(), 1);
  return passes::try_specialize(graph, {shape}).has_value();
}

}  // namespace

void import_to_image(const Json& source, channel::Link& link, int64_t memory_limit,
                     const os::Descriptor& image) {
  progress::set_phase("Reading the model");
  std::vector<Model> readings = read_source(source, link);
  const bool is_older = readings.size() > 1 && !adds_up(readings[0], source["example"]) &&
                        adds_up(readings[1], source["example"]);
  if (is_older) log_line({"Its pooling rounds up, as MXNet's did until July 2016."});
  Model& model = readings[is_older ? 1 : 0];
  passes::upgrade_opset_6(model.graph);
  ops::check_support(model.graph);

  progress::set_phase("Copying the weights");
  const formats::FerryImage layout(model);
  const int64_t allowed = std::min(memory_limit, kBaseMemory + os::Host().free_memory());
  if (kBaseMemory + layout.size() > allowed)
    throw allowance_error("Holding the model", kBaseMemory + layout.size(), allowed, memory_limit);
  layout.write_to(image);
  os::seal(image);
}

}  // namespace ferry::worker
