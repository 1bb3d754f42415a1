// cuBLASLt's product with an epilogue, with the checks and errors that its header lists.
#include <cstring>
#include <tuple>

#include "blas_product.h"

struct cublasLtContext {};

namespace emulator {
namespace {

// What lies in the library's opaque structures.
struct Description {
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
  cudaDataType scale_type = CUDA_R_32F;
  int32_t a_operation = CUBLAS_OP_N;
  int32_t b_operation = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const float* bias = nullptr;
};

struct Layout {
  cudaDataType type;
  int64_t rows, columns, leading;
};

// An algorithm is the preferences that it was chosen for, and relies on all that they promise.
struct Preference {
  uint64_t workspace_bytes = 0;
  uint32_t alignments[4] = {256, 256, 256, 256};
};

template <class Content, class Opaque>
cublasStatus_t fill(Opaque* opaque, size_t bytes, const Content& content) {
  static_assert(sizeof(Content) <= sizeof(Opaque));
  if (bytes < sizeof(Opaque)) return CUBLAS_STATUS_ALLOC_FAILED;
  std::memcpy(opaque->data, &content, sizeof content);
  return CUBLAS_STATUS_SUCCESS;
}

template <class Content, class Opaque>
Content content_of(const Opaque* opaque) {
  Content content{};
  std::memcpy(static_cast<void*>(&content), opaque->data, sizeof content);
  return content;
}

template <class Field>
cublasStatus_t assign(Field& field, const void* value, size_t bytes) {
  if (value == nullptr || bytes != sizeof(Field)) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(static_cast<void*>(&field), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

// Fills in all but the matrices' addresses, alpha and beta.
cublasStatus_t describe(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                        const cublasLtMatrixLayout_t (&layouts)[4], Gemm& gemm) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  const auto how = content_of<Description>(operation);
  const bool transposed[] = {how.a_operation != CUBLAS_OP_N, how.b_operation != CUBLAS_OP_N, false,
                             false};
  Operand* operands[] = {&gemm.a, &gemm.b, &gemm.c, &gemm.d};
  std::pair<int64_t, int64_t> sizes[4];
  for (int i = 0; i < 4; ++i) {
    const auto layout = content_of<Layout>(layouts[i]);
    *operands[i] = {nullptr, layout.type, transposed[i], layout.leading, 0};
    sizes[i] = transposed[i] ? std::pair(layout.columns, layout.rows)
                             : std::pair(layout.rows, layout.columns);
  }
  std::tie(gemm.m, gemm.n) = sizes[3];
  gemm.k = sizes[0].second;
  gemm.batches = 1;
  gemm.compute = how.compute;
  const bool has_bias = (how.epilogue & CUBLASLT_EPILOGUE_BIAS) != 0;
  gemm.bias = has_bias ? how.bias : nullptr;
  gemm.activation = how.epilogue & ~uint32_t{CUBLASLT_EPILOGUE_BIAS};
  if (sizes[0].first != gemm.m || sizes[1] != std::pair(gemm.k, gemm.n) || sizes[2] != sizes[3] ||
      how.epilogue == 0 || (has_bias && how.bias == nullptr))
    return CUBLAS_STATUS_INVALID_VALUE;
  const bool is_known = how.epilogue == CUBLASLT_EPILOGUE_DEFAULT || gemm.activation == 0 ||
                        gemm.activation == CUBLASLT_EPILOGUE_RELU ||
                        gemm.activation == CUBLASLT_EPILOGUE_GELU;
  return is_known && how.scale_type == CUDA_R_32F ? gemm.validate() : CUBLAS_STATUS_NOT_SUPPORTED;
}

bool is_aligned(const void* address, uint32_t bytes) {
  return reinterpret_cast<uintptr_t>(address) % bytes == 0;
}

}  // namespace
}  // namespace emulator

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  if (emulator::start_context() != cudaSuccess) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (!emulator::has_room_for_library()) return CUBLAS_STATUS_ALLOC_FAILED;
  *handle = new cublasLtContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t operation, size_t bytes,
                                               cublasComputeType_t compute,
                                               cudaDataType_t scale_type) {
  return emulator::fill(operation, bytes, emulator::Description{compute, scale_type});
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, size_t bytes,
                                                 cudaDataType type, uint64_t rows, uint64_t columns,
                                                 int64_t leading) {
  return emulator::fill(
      layout, bytes,
      emulator::Layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t preference,
                                                     size_t bytes) {
  return emulator::fill(preference, bytes, emulator::Preference{});
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  using namespace emulator;
  auto how = content_of<Description>(operation);
  const cublasStatus_t status =
      attribute == CUBLASLT_MATMUL_DESC_TRANSA         ? assign(how.a_operation, value, bytes)
      : attribute == CUBLASLT_MATMUL_DESC_TRANSB       ? assign(how.b_operation, value, bytes)
      : attribute == CUBLASLT_MATMUL_DESC_EPILOGUE     ? assign(how.epilogue, value, bytes)
      : attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER ? assign(how.bias, value, bytes)
                                                       : CUBLAS_STATUS_INVALID_VALUE;
  fill(operation, sizeof *operation, how);
  return status;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t bytes) {
  using namespace emulator;
  auto wishes = content_of<Preference>(preference);
  const int operand = attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
  const cublasStatus_t status = attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES
                                    ? assign(wishes.workspace_bytes, value, bytes)
                                : operand >= 0 && operand < 4
                                    ? assign(wishes.alignments[operand], value, bytes)
                                    : CUBLAS_STATUS_INVALID_VALUE;
  fill(preference, sizeof *preference, wishes);
  return status;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* count) {
  using namespace emulator;
  if (wanted <= 0) return CUBLAS_STATUS_INVALID_VALUE;
  *count = 0;
  Gemm gemm{};
  if (const cublasStatus_t status = describe(handle, operation, {a, b, c, d}, gemm)) return status;
  if (injected("no-epilogues")) return CUBLAS_STATUS_NOT_SUPPORTED;
  const auto wishes = content_of<Preference>(preference);
  results[(*count)++] = {};
  results[0].workspaceSize = wishes.workspace_bytes;
  return fill(&results[0].algo, sizeof results[0].algo, wishes);
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  using namespace emulator;
  Gemm gemm{};
  if (const cublasStatus_t status =
          describe(handle, operation, {a_layout, b_layout, c_layout, d_layout}, gemm))
    return status;
  const Preference needs = algorithm != nullptr ? content_of<Preference>(algorithm) : Preference{};
  if (alpha == nullptr || beta == nullptr || workspace_bytes < needs.workspace_bytes ||
      !is_aligned(workspace, 256) ||
      (workspace_bytes > 0 && !is_device_range(workspace, workspace_bytes)))
    return CUBLAS_STATUS_INVALID_VALUE;
  if (injected("refused-epilogues")) return CUBLAS_STATUS_NOT_SUPPORTED;
  gemm.alpha = *static_cast<const float*>(alpha);
  gemm.beta = *static_cast<const float*>(beta);
  gemm.a.data = a;
  gemm.b.data = b;
  gemm.c.data = c;
  gemm.d.data = d;
  if (!is_aligned(a, needs.alignments[0]) || !is_aligned(b, needs.alignments[1]) ||
      !is_aligned(c, needs.alignments[2]) || !is_aligned(d, needs.alignments[3]) ||
      !is_aligned(gemm.bias, 16))
    enqueue(stream, [] { machine().sticky = cudaErrorMisalignedAddress; });
  return gemm.enqueue_on(stream);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
