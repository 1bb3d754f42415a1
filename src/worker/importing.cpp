#include "worker/importing.h"

#include <algorithm>

#include "formats/ferry/ferry_file.h"
#include "formats/load.h"
#include "ops/operator.h"
#include "os/host.h"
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

Model read_source(const Json& command, channel::Link& link) {
  formats::Source source;
  source.log = log_line;
  if (!command["example"].is_null()) source.example = command["example"].integers();
  if (command["path"].is_null())
    return formats::read_described(command, receive_arrays(command.at("arrays"), link), source);
  source.path = command["path"].string();
  source.iteration = command["iteration"].optional_integer();
  return formats::read_model(source);
}

}  // namespace

void import_model(const Json& source, channel::Link& link, int64_t memory_limit,
                  const os::Descriptor& model_file) {
  progress::set_phase("Reading the model");
  Model model = read_source(source, link);
  passes::upgrade(model.graph);
  ops::check_support(model.graph);

  progress::set_phase("Copying the weights");
  const formats::FerryLayout layout(model);
  const int64_t allowed = std::min(memory_limit, kBaseMemory + os::Host().free_memory());
  if (kBaseMemory + layout.size() > allowed)
    throw allowance_error("Holding the model", kBaseMemory + layout.size(), allowed, memory_limit);
  layout.write_to(model_file);
  os::seal(model_file);
}

}  // namespace ferry::worker
