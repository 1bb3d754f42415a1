// Products that add a bias and a residual, and apply an activation, as they store: by cuBLASLt.
#pragma once

#include <cublasLt.h>

#include <array>
#include <cmath>
#include <map>
#include <optional>

#include "handles.cuh"
#include "launches.h"

namespace ferry::plugin {

inline cublasOperation_t operation_on(const FerryMatrices& x) {
  return x.transposed != 0 ? CUBLAS_OP_T : CUBLAS_OP_N;
}

inline cudaDataType factor_type(const FerryProduct& p) {
  return p.has_halves != 0 ? CUDA_R_16F : CUDA_R_32F;
}

inline cublasComputeType_t compute_type(const FerryProduct& p) {
  return p.tf32 != 0 && p.has_halves == 0 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

// In bytes, up to the 256 that the library assumes unless it is told.
inline uint32_t alignment_of(const void* address) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(address) | 256U;
  return static_cast<uint32_t>(bits & (~bits + 1));
}

// A product as cuBLASLt takes it. That is column-major, so it is the transpose: d' = b' a' + c'.
struct FusedCall {
  FusedCall(const FerryProduct& p, uint32_t activation)
      : product(p), residual(p.epilogue.residual != nullptr ? p.epilogue.residual : p.c.data) {
    const uint32_t fused = activation | (p.epilogue.shift != nullptr ? CUBLASLT_EPILOGUE_BIAS : 0);
    check(cublasLtMatmulDescInit(&operation, compute_type(p), CUDA_R_32F));
    set<int32_t>(CUBLASLT_MATMUL_DESC_TRANSA, operation_on(p.b));
    set<int32_t>(CUBLASLT_MATMUL_DESC_TRANSB, operation_on(p.a));
    if (fused != 0) set<uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE, fused);
    set<const void*>(CUBLASLT_MATMUL_DESC_BIAS_POINTER, p.epilogue.shift);
    lay_out(left, factor_type(p), p.b, p.n, p.k);
    lay_out(right, factor_type(p), p.a, p.k, p.m);
    lay_out(result, CUDA_R_32F, p.c, p.n, p.m);
  }

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, Value value) {
    check(cublasLtMatmulDescSetAttribute(&operation, attribute, &value, sizeof value));
  }

  static void lay_out(cublasLtMatrixLayoutOpaque_t& layout, cudaDataType type,
                      const FerryMatrices& x, int64_t rows, int64_t columns) {
    if (x.transposed != 0) std::swap(rows, columns);
    check(cublasLtMatrixLayoutInit(&layout, type, rows, columns, x.row_stride));
  }

  const FerryProduct& product;
  const void* residual;  // not read if the product has none
  cublasLtMatmulDescOpaque_t operation{};
  cublasLtMatrixLayoutOpaque_t left{}, right{}, result{};
};

class FusedProducts {
 public:
  FusedProducts(cudaStream_t stream, void* workspace, size_t workspace_bytes)
      : stream_(stream), workspace_(workspace), workspace_bytes_(workspace_bytes) {
    cublasLtHandle_t handle = nullptr;
    check(cublasLtCreate(&handle));
    handle_.reset(handle);
  }

  // Gives what is left of the epilogue. Nothing if none of it can be fused: then nothing is done.
  std::optional<FerryEpilogue> multiply(const FerryProduct& p) {
    const FerryEpilogue& epilogue = p.epilogue;
    if (epilogue.scale != nullptr || alignment_of(epilogue.shift) < 16) return std::nullopt;
    const uint32_t activation = activation_of(p);
    if (activation != 0 && multiply_with(p, activation)) return FerryEpilogue{};
    if ((epilogue.shift == nullptr && epilogue.residual == nullptr) || !multiply_with(p, 0))
      return std::nullopt;
    return FerryEpilogue{nullptr, nullptr, nullptr, epilogue.activation};
  }

 private:
  using Algorithm = std::optional<cublasLtMatmulAlgo_t>;
  using Problem = std::array<int64_t, 17>;

  // The library's GELU is an approximation, which is off by no more than halves are.
  static uint32_t activation_of(const FerryProduct& p) {
    const FerryFunction& f = p.epilogue.activation;
    if (f.operation == FERRY_CLAMP && f.a == 0 && f.b == INFINITY) return CUBLASLT_EPILOGUE_RELU;
    const bool is_gelu = f.operation == FERRY_GELU || f.operation == FERRY_GELU_TANH;
    return is_gelu && p.has_halves != 0 ? CUBLASLT_EPILOGUE_GELU : 0;
  }

  static Problem problem_of(const FerryProduct& p, uint32_t activation) {
    const auto aligned = [](const void* address) -> int64_t {
      return address != nullptr ? alignment_of(address) : 0;
    };
    return {p.m,
            p.n,
            p.k,
            p.tf32,
            p.has_halves,
            activation,
            p.a.transposed,
            p.a.row_stride,
            aligned(p.a.data),
            p.b.transposed,
            p.b.row_stride,
            aligned(p.b.data),
            p.c.transposed,
            p.c.row_stride,
            aligned(p.c.data),
            aligned(p.epilogue.shift),
            aligned(p.epilogue.residual)};
  }

  bool multiply_with(const FerryProduct& p, uint32_t activation) {
    constexpr size_t kMostRemembered = 1 << 14;
    if (chosen_.size() >= kMostRemembered) chosen_.clear();
    FusedCall call(p, activation);
    const Problem problem = problem_of(p, activation);
    auto known = chosen_.find(problem);
    if (known == chosen_.end()) {
      Algorithm found = search(call);
      if (found && activation == CUBLASLT_EPILOGUE_RELU && !keeps_nan(call, *found)) found.reset();
      known = chosen_.emplace(problem, found).first;
    }
    if (known->second && !run(call, *known->second, p.alpha)) known->second.reset();
    return known->second.has_value();
  }

  static bool is_supported(cublasStatus_t status) {
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH)
      return false;
    check(status);
    return true;
  }

  Algorithm search(FusedCall& call) const {
    cublasLtMatmulPreferenceOpaque_t preference{};
    check(cublasLtMatmulPreferenceInit(&preference));
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check(cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value, sizeof value));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{workspace_bytes_});
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(call.product.b.data));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(call.product.a.data));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(call.residual));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(call.product.c.data));
    cublasLtMatmulHeuristicResult_t best{};
    int count = 0;
    const bool has_searched = is_supported(
        cublasLtMatmulAlgoGetHeuristic(handle_.get(), &call.operation, &call.left, &call.right,
                                       &call.result, &call.result, &preference, 1, &best, &count));
    if (!has_searched || count == 0 || best.state != CUBLAS_STATUS_SUCCESS) return std::nullopt;
    return best.algo;
  }

  bool run(FusedCall& call, const cublasLtMatmulAlgo_t& algorithm, float alpha) const {
    const FerryProduct& p = call.product;
    const float beta = p.epilogue.residual != nullptr ? 1 : 0;
    return is_supported(cublasLtMatmul(handle_.get(), &call.operation, &alpha, p.b.data, &call.left,
                                       p.a.data, &call.right, &beta, call.residual, &call.result,
                                       p.c.data, &call.result, &algorithm, workspace_,
                                       workspace_bytes_, stream_));
  }

  // The library does not say what its ReLU makes of NaN, and 0 would hide it. So each algorithm is
  // tried once, with NaN for alpha.
  bool keeps_nan(FusedCall& call, const cublasLtMatmulAlgo_t& algorithm) const {
    if (!run(call, algorithm, NAN)) return false;
    float first = 0;
    check(cudaMemcpyAsync(&first, call.product.c.data, sizeof first, cudaMemcpyDeviceToHost,
                          stream_));
    check(cudaStreamSynchronize(stream_));
    return std::isnan(first);
  }

  cudaStream_t stream_;
  void* workspace_;
  size_t workspace_bytes_;
  std::unique_ptr<cublasLtContext, Destroyer<cublasLtDestroy>> handle_;
  std::map<Problem, Algorithm> chosen_;
};

}  // namespace ferry::plugin
