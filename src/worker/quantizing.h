// Saving a model with int8 weights, and with what it takes to show their cost.
#pragma once

#include "runtime/engine.h"
#include "worker/workload.h"

namespace ferry::worker {

// Writes the model with int8 weights to the command's file. False if no layer is worth it.
//
// Its example is `given`, or else the kept or a synthetic one, with the answers of the model as it
// was. Those have names of their own.
bool save_quantized(Model model, const Json& command, runtime::Engine& engine,
                    const Workload& workload, const std::optional<std::vector<Tensor>>& given);

// The key of that answer among the example's outputs.
inline std::string unquantized_key(const Port& output) { return "unquantized/" + output.name; }

}  // namespace ferry::worker
