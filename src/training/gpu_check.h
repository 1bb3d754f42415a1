// The test that a GPU must pass before it trains: on real rows, it gives what the CPU gives.
#pragma once

#include "training/plans.h"

namespace ferry::training {

// The inputs of a plan, with this many rows of the batch.
using InputMaker = std::function<std::vector<Tensor>(const Plans::Entry& entry, int64_t count)>;

// Runs `count` such examples on both devices, or fewer if the host has no room for so many. Throws
// a runtime::Mismatch if outputs or gradients differ. The caller must then begin its batch anew.
void check_on_cpu(Machine& machine, Plans& plans, const std::vector<Shape>& examples, int64_t count,
                  const InputMaker& inputs_for);

}  // namespace ferry::training
