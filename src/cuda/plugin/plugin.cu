// The plug-in's table of functions. A process has one GPU open at a time, on one thread.
#include <algorithm>
#include <iterator>

#include "context.cuh"
#include "kernels.cuh"

namespace ferry::plugin {
namespace {

void describe_platform(FerryPlatform* platform) {
  *platform = {};
  platform->toolkit = CUDART_VERSION;
  constexpr int kBuilt[] = {__CUDA_ARCH_LIST__};
  static_assert(sizeof kBuilt < sizeof platform->architectures);
  std::transform(std::begin(kBuilt), std::end(kBuilt), platform->architectures,
                 [](int built) { return built / 10; });
  check(cudaDriverGetVersion(&platform->driver));
  check(cudaGetDeviceCount(&platform->devices));
}

void describe_device(int index, FerryDevice* device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index));
  std::snprintf(device->name, sizeof device->name, "%s", properties.name);
  device->capability = 10 * properties.major + properties.minor;
  device->integrated = properties.integrated;
  device->total_bytes = static_cast<int64_t>(properties.totalGlobalMem);
}

// A GPU is "unavailable" if its compute mode keeps this process out, and also if it is full.
bool admits_everyone(int index) {
  int mode = cudaComputeModeProhibited;
  return cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, index) == cudaSuccess &&
         mode == cudaComputeModeDefault;
}

void open_context(int index, FerryContext** context) {
  const cudaError_t error = cudaSetDevice(index);
  if (error == cudaErrorDevicesUnavailable && admits_everyone(index))
    fail(FERRY_OUT_OF_MEMORY, "CUDA", error, cudaGetErrorString(error));
  check(error);
  check(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
  *context = new FerryContext(index);
}

void close_context(FerryContext* context) {
  delete context;
  static_cast<void>(cudaDeviceReset());  // gives the context's own memory back
}

void free_bytes(FerryContext* /*context*/, int64_t* bytes) {
  size_t available = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&available, &total));
  *bytes = static_cast<int64_t>(available);
}

void allocate(FerryContext* /*context*/, int pinned, int64_t bytes, void** memory) {
  check(pinned != 0 ? cudaHostAlloc(memory, bytes, cudaHostAllocDefault)
                    : cudaMalloc(memory, bytes));
}

void release(FerryContext* /*context*/, int pinned, void* memory) {
  static_cast<void>(pinned != 0 ? cudaFreeHost(memory) : cudaFree(memory));
}

void pin(FerryContext* /*context*/, void* memory, int64_t bytes) {
  check(cudaHostRegister(memory, bytes, cudaHostRegisterDefault));
}

void unpin(FerryContext* /*context*/, void* memory) {
  static_cast<void>(cudaHostUnregister(memory));
}

void write_memory(FerryContext* context, void* target, const void* source, int64_t bytes) {
  context->copy(target, source, bytes, cudaMemcpyHostToDevice);
}

void read_memory(FerryContext* context, void* target, const void* source, int64_t bytes) {
  context->copy(target, source, bytes, cudaMemcpyDeviceToHost);
}

void upload(FerryContext* context, void* target, const void* pinned, int64_t bytes) {
  context->upload(target, pinned, bytes);
}

void download(FerryContext* context, int slot, void* pinned, const void* source, int64_t bytes) {
  context->download(slot, pinned, source, bytes);
}

void wait_for_slot(FerryContext* context, int slot) { context->wait(slot); }

void synchronize(FerryContext* /*context*/) { check(cudaDeviceSynchronize()); }

void clear_memory(FerryContext* context, void* target, int64_t bytes) {
  check(cudaMemsetAsync(target, 0, bytes, context->compute()));
}

void take_step(FerryContext* context, const FerryUpdate* updates, int count, int* is_finite) {
  *is_finite = context->update(updates, count) ? 1 : 0;
}

const char* last_error() { return error_text; }

const FerryCuda kTable = {
    last_error,
    guarded<describe_platform>,
    guarded<describe_device>,
    guarded<open_context>,
    close_context,
    guarded<free_bytes>,
    guarded<allocate>,
    release,
    guarded<pin>,
    unpin,
    guarded<write_memory>,
    guarded<read_memory>,
    guarded<upload>,
    guarded<download>,
    guarded<wait_for_slot>,
    guarded<synchronize>,
    guarded<clear_memory>,
    guarded<take_step>,
    &kKernels,
};

}  // namespace
}  // namespace ferry::plugin

const FerryCuda* ferry_cuda(int version) {
  return version == FERRY_CUDA_VERSION ? &ferry::plugin::kTable : nullptr;
}
