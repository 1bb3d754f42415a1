// Compiled once for each target, which FERRY_FUZZ_TARGET names.
#include <cstddef>
#include <cstdint>

#include "targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ferry::fuzz::FERRY_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}
