// Inside the plug-in a failed call throws. At its border that becomes an outcome and a text.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <new>

#include "launches.h"

namespace ferry::plugin {

struct Failure {
  FerryOutcome outcome;
};

inline char error_text[256];

[[noreturn]] inline void fail(FerryOutcome outcome, const char* library, int code,
                              const char* meaning) {
  std::snprintf(error_text, sizeof error_text, "%s error %d: %s", library, code, meaning);
  throw Failure{outcome};
}

inline FerryOutcome outcome_of(cudaError_t error) {
  int driver = 0;
  switch (error) {
    case cudaErrorMemoryAllocation: return FERRY_OUT_OF_MEMORY;
    case cudaErrorInsufficientDriver:
      return cudaDriverGetVersion(&driver) == cudaSuccess && driver > 0 ? FERRY_OLD_DRIVER
                                                                        : FERRY_NO_DRIVER;
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorUnsupportedPtxVersion: return FERRY_OLD_DRIVER;
    case cudaErrorStubLibrary:
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice: return FERRY_BROKEN_DRIVER;
    case cudaErrorSystemNotReady: return FERRY_NOT_READY;
    case cudaErrorNoDevice: return FERRY_NO_DEVICE;
    case cudaErrorNoKernelImageForDevice: return FERRY_NO_KERNEL;
    case cudaErrorDevicesUnavailable: return FERRY_BUSY;
    default: return FERRY_FAULT;
  }
}

inline void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  // Otherwise cuBLAS, which asks for the last error after its launches, would report this again.
  static_cast<void>(cudaGetLastError());
  fail(outcome_of(error), "CUDA", error, cudaGetErrorString(error));
}

// Mistaking another failure for lack of memory costs only some tries with smaller batches, so this
// is generous.
inline bool is_nearly_full() {
  constexpr size_t kLittle = size_t{512} << 20;
  size_t available = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&available, &total));
  return available < kLittle;
}

// cuBLAS and cuBLASLt take memory as they start and as they load a kernel. Where there is none,
// they seldom say so.
inline FerryOutcome outcome_of(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_ALLOC_FAILED: return FERRY_OUT_OF_MEMORY;
    case CUBLAS_STATUS_ARCH_MISMATCH: return FERRY_NO_KERNEL;
    case CUBLAS_STATUS_INVALID_VALUE: return FERRY_FAULT;
    default: return is_nearly_full() ? FERRY_OUT_OF_MEMORY : FERRY_FAULT;
  }
}

inline void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  // An earlier kernel's fault often surfaces in cuBLAS, and is the real cause.
  check(cudaDeviceSynchronize());
  static_cast<void>(cudaGetLastError());
  fail(outcome_of(status), "cuBLAS", status, cublasGetStatusString(status));
}

// Gives a function that throws the form that the table needs.
template <auto Function, class... Arguments>
FerryOutcome guarded(Arguments... arguments) {
  try {
    Function(arguments...);
    return FERRY_OK;
  } catch (const Failure& failure) {
    return failure.outcome;
  } catch (const std::bad_alloc&) {
    std::snprintf(error_text, sizeof error_text, "the host is out of memory");
    return FERRY_OUT_OF_MEMORY;
  }
}

}  // namespace ferry::plugin
