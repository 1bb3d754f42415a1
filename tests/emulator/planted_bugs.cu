// A small CUDA program that is right, unless its argument names a bug to plant in it.
// It succeeds only if every call does, and its answer is right.
#include <cublas_v2.h>

#include <cstdlib>
#include <string>

namespace {

constexpr int kThreads = 64;
constexpr int kRows = 5;
constexpr int kColumns = 20;
constexpr int kCount = kRows * kColumns;
constexpr size_t kBytes = kCount * sizeof(float);

struct Pass {
  const float* x;
  float* y;
  bool has_barrier;
  bool has_bounds_check;
  bool has_whole_warps;
  int vector_offset;
};

// Adds 1 to each element, by way of shared memory, a shuffle and a 128-bit read.
__global__ void add_one(const Pass pass) {
  __shared__ float staged[kThreads];
  const int mirror = kThreads - 1 - static_cast<int>(threadIdx.x);
  const int first = static_cast<int>(blockIdx.x) * kThreads;
  staged[mirror] = first + mirror < kCount ? pass.x[first + mirror] : 0;
  if (pass.has_barrier) __syncthreads();
  const int index = first + static_cast<int>(threadIdx.x);
  if (index >= kCount && !pass.has_whole_warps) return;
  const float one = __shfl_xor_sync(0xFFFFFFFFU, 1, 1);
  const float4 head = *reinterpret_cast<const float4*>(pass.x + pass.vector_offset);
  if (index < kCount || !pass.has_bounds_check)
    pass.y[index] = staged[threadIdx.x] + one + 0 * head.w;
}

void need(int result) {
  if (result != 0) std::exit(EXIT_FAILURE);
}

float* allocate(bool pinned, size_t bytes) {
  void* memory = nullptr;
  need(pinned ? cudaHostAlloc(&memory, bytes, 0) : cudaMalloc(&memory, bytes));
  return static_cast<float*>(memory);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string bug = argc > 1 ? argv[1] : "";
  cudaStream_t stream = nullptr;
  cudaStream_t other = nullptr;
  cublasHandle_t blas = nullptr;
  need(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  need(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  need(cublasCreate(&blas));
  need(cublasSetStream(blas, stream));
  need(cublasSetWorkspace(blas, allocate(false, 4096), 4096));
  float* host = allocate(true, kBytes);
  float* x = allocate(false, kBytes);
  float* y = allocate(false, kBytes);
  float* gram = allocate(false, sizeof(float) * kRows * kRows);

  for (int i = 0; i < kCount; ++i) host[i] = static_cast<float>(i % 7);
  if (bug != "uninitialised")
    need(cudaMemcpyAsync(x, host, kBytes, cudaMemcpyHostToDevice,
                         bug == "wrong-stream" ? other : stream));
  Pass pass{x,
            y,
            bug != "missing-barrier",
            bug != "missing-bounds-check",
            bug != "divergent-shuffle",
            bug == "misaligned" ? 1 : 0};
  void* arguments[] = {&pass};
  need(cudaLaunchKernel(add_one, dim3(bug == "empty-grid" ? 0 : 2), dim3(kThreads), arguments, 0,
                        stream));
  const float alpha = 1;
  const float beta = 0;
  const int leading = bug == "illegal-leading-dimension" ? kRows - 1
                      : bug == "wrong-leading-dimension" ? kColumns
                                                         : kRows;
  need(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, kRows, kRows, kColumns, &alpha,
                   bug == "host-operand" ? host : y, leading, y, kRows, &beta, gram, kRows));
  need(cudaMemcpyAsync(host, gram, sizeof(float), cudaMemcpyDeviceToHost, stream));
  if (bug != "missing-synchronise") need(cudaStreamSynchronize(stream));

  float expected = 0;
  for (int i = 0; i < kCount; i += kRows) expected += static_cast<float>((i % 7 + 1) * (i % 7 + 1));
  return (bug == "host-dereference" ? gram[0] : host[0]) == expected ? EXIT_SUCCESS : EXIT_FAILURE;
}
