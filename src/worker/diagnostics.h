// The replies behind ferry_devices(), ferry_plan(), ferry_verify() and ferry_profile().
#pragma once

#include "worker/placer.h"

namespace ferry::worker {

Json describe_survey(const runtime::Survey& survey);

// What placement would do on each GPU alone. `free_bytes` may describe other machines' GPUs.
Json forecast_gpus(const runtime::Demand& demand, const Ints& free_bytes);
Json forecast_cpu(const Placer& placer, const Workload& workload, std::optional<int64_t> batch);

// Each layer against the reference path.
Json verify_layers(Placer& placer, const std::vector<Tensor>& inputs);

// Each output against the one that was saved with the model's example, if there is one.
Json verify_example(Placer& placer, const Model& model);

Json describe_times(const std::vector<const runtime::Plan*>& stages,
                    const runtime::Stopwatch& stopwatch, const std::string& device);

}  // namespace ferry::worker
