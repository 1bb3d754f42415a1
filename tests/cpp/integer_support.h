#pragma once

#include "cpu/kernels/integers.h"

namespace ferry::test {

// Each set that this processor can run, and two in plain code at VNNI's width, one of which takes
// signed rows as Arm's does. The sets for floats take turns.
std::vector<cpu::Kernels> kernels_with_each_integer_set();

}  // namespace ferry::test
