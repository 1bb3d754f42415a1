// Reading and writing one element whose type is known only at run time, and reporting a bad one.
// All threads of a launch take the same branch on the type.
#pragma once

#include "launch.cuh"

namespace ferry::plugin {

__device__ inline int64_t load_integer(FerryType type, const void* data, int64_t offset) {
  switch (type) {
    case FERRY_BOOL: return static_cast<const uint8_t*>(data)[offset] != 0 ? 1 : 0;
    case FERRY_INT8: return static_cast<const int8_t*>(data)[offset];
    case FERRY_UINT8: return static_cast<const uint8_t*>(data)[offset];
    case FERRY_INT16: return static_cast<const int16_t*>(data)[offset];
    case FERRY_UINT16: return static_cast<const uint16_t*>(data)[offset];
    case FERRY_INT32: return static_cast<const int32_t*>(data)[offset];
    case FERRY_UINT32: return static_cast<const uint32_t*>(data)[offset];
    default: return static_cast<const int64_t*>(data)[offset];
  }
}

// The value wraps to the type's width.
__device__ inline void store_integer(FerryType type, void* data, int64_t offset, int64_t value) {
  switch (type) {
    case FERRY_BOOL: static_cast<uint8_t*>(data)[offset] = value != 0 ? 1 : 0; break;
    case FERRY_INT8:
    case FERRY_UINT8: static_cast<uint8_t*>(data)[offset] = static_cast<uint8_t>(value); break;
    case FERRY_INT16:
    case FERRY_UINT16: static_cast<uint16_t*>(data)[offset] = static_cast<uint16_t>(value); break;
    case FERRY_INT32:
    case FERRY_UINT32: static_cast<uint32_t*>(data)[offset] = static_cast<uint32_t>(value); break;
    default: static_cast<int64_t*>(data)[offset] = value;
  }
}

// Only the first report of a run is kept.
__device__ inline void report(FerryReporter reporter, FerryMisfitKind kind, float real,
                              int64_t whole, int64_t length) {
  if (atomicCAS(&reporter.first->step, 0ULL, reporter.step) != 0) return;
  reporter.first->kind = kind;
  reporter.first->real = real;
  reporter.first->whole = whole;
  reporter.first->length = length;
}

// Counts a negative index from the end. One outside the table is reported, and gives -1.
__device__ inline int64_t resolve_index(int64_t index, int64_t length, FerryReporter reporter) {
  if (index >= -length && index < length) return index < 0 ? index + length : index;
  report(reporter, FERRY_BAD_INDEX, 0, index, length);
  return -1;
}

}  // namespace ferry::plugin
