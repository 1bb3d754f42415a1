// Writing a model to the file that a `save` command names.
#pragma once

#include "worker/placer.h"

namespace ferry::worker {

// As it is, with whatever example it has.
void write_ferry(const Model& model, const Json& command);

// `given` is the user's example. Without one, a failure to make another is only logged.
void save_ferry(Model model, const Json& command, const Placer& placer, const Workload& workload,
                const std::optional<std::vector<Tensor>>& given);

void save_onnx(const Model& model, const Json& command, const Workload& workload);

// The model up to the command's `layer`, as passes::cut_graph() has it, with no example.
void save_cut(Model model, const Graph& simplified, const Json& command, const Workload& workload);

}  // namespace ferry::worker
