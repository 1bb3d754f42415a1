// Reductions, softmax and normalisations. A team of threads shares each strand.
#pragma once

#include "functions.cuh"

namespace ferry::plugin {

constexpr int kWarp = 32;

struct Teams {
  FerryStrands strands;
  int size;  // a power of two, up to the block
  Divisor inner;
};

// One thread's share of a strand. If strands are contiguous, a team's members are neighbours. If
// not, neighbours belong to neighbouring strands. Either way, neighbours read neighbouring
// addresses.
class Member {
 public:
  __device__ explicit Member(const Teams& teams) : size_(teams.size), inner_(teams.strands.inner) {
    const int thread = static_cast<int>(threadIdx.x);
    const int per_block = kBlock / size_;
    spacing_ = inner_ == 1 ? 1 : per_block;
    rank = inner_ == 1 ? thread % size_ : thread / per_block;
    strand = static_cast<int64_t>(blockIdx.x) * per_block +
             (inner_ == 1 ? thread / size_ : thread % per_block);
    // Threads past the last strand still take part in every barrier.
    has_strand = strand < teams.strands.outer * inner_;
    length_ = has_strand ? teams.strands.length : 0;
    int64_t outer = strand;
    start_ = teams.inner.peel(outer);
    start_ += outer * length_ * inner_;
  }

  // Calls visit(offset in the tensor, position in the strand) for this member's elements.
  template <class Visit>
  __device__ void each(Visit visit) const {
    for (int64_t i = rank; i < length_; i += size_) visit(start_ + i * inner_, i);
  }

  // Every member gets the whole strand's result.
  template <class Term, class Join>
  __device__ float fold(float identity, Term term, Join join) const {
    // In two levels, so that rounding stays small in a long sum.
    constexpr int kRun = 256;
    float total = identity;
    float run = identity;
    int count = 0;
    each([&](int64_t offset, int64_t) {
      run = join(run, term(offset));
      if (++count < kRun) return;
      total = join(total, run);
      run = identity;
      count = 0;
    });
    return share(join(total, run), join);
  }

  template <class Term>
  __device__ float sum(Term term) const {
    return fold(0, term, [](float a, float b) { return a + b; });
  }

  template <class Term>
  __device__ float maximum(Term term) const {
    return fold(-INFINITY, term, [](float a, float b) { return larger(a, b); });
  }

  int64_t strand;
  int rank;
  bool has_strand;

 private:
  template <class Join>
  __device__ float share(float value, Join join) const {
    if (size_ * spacing_ <= kWarp || size_ == 1) {
      for (int half = size_ / 2; half > 0; half /= 2)
        value = join(value, __shfl_xor_sync(0xFFFFFFFFU, value, half * spacing_));
      return value;
    }
    __shared__ float values[kBlock];
    const int thread = static_cast<int>(threadIdx.x);
    values[thread] = value;
    __syncthreads();
    for (int half = size_ / 2; half > 0; half /= 2) {
      if (rank < half) values[thread] = join(values[thread], values[thread + half * spacing_]);
      __syncthreads();
    }
    value = values[thread - rank * spacing_];
    __syncthreads();  // the next fold writes here
    return value;
  }

  int size_;
  int spacing_;  // between the thread numbers of a team's members
  int64_t inner_;
  int64_t length_;
  int64_t start_;
};

static __global__ void reduce_strands(const Teams teams) {
  const Member member(teams);
  const FerryStrandKind kind = teams.strands.kind;
  const float* x = teams.strands.x;
  float result;
  if (kind == FERRY_STRAND_MAXIMUM || kind == FERRY_STRAND_MINIMUM) {
    const float sign = kind == FERRY_STRAND_MAXIMUM ? 1 : -1;
    result = sign * member.maximum([=](int64_t at) { return sign * x[at]; });
  } else {
    const bool squares = kind == FERRY_STRAND_L2 || kind == FERRY_STRAND_SUM_OF_SQUARES;
    result = member.sum([=](int64_t at) {
      return squares ? x[at] * x[at] : kind == FERRY_STRAND_L1 ? fabsf(x[at]) : x[at];
    });
  }
  if (kind == FERRY_STRAND_MEAN) result /= static_cast<float>(teams.strands.length);
  if (kind == FERRY_STRAND_L2) result = sqrtf(result);
  if (member.has_strand && member.rank == 0) teams.strands.y[member.strand] = result;
}

static __global__ void softmax_strands(const Teams teams) {
  const Member member(teams);
  const float* x = teams.strands.x;
  float* y = teams.strands.y;
  const float largest = member.maximum([=](int64_t at) { return x[at]; });
  const float sum = member.sum([=](int64_t at) { return expf(x[at] - largest); });
  const bool logarithm = teams.strands.kind == FERRY_STRAND_LOG_SOFTMAX;
  const float factor = logarithm ? logf(sum) : 1 / sum;
  member.each([=](int64_t at, int64_t) {
    y[at] = logarithm ? x[at] - largest - factor : expf(x[at] - largest) * factor;
  });
}

static __global__ void standardize_strands(const Teams teams) {
  const Member member(teams);
  const float* x = teams.strands.x;
  const float* scale = teams.strands.scale;
  const float* shift = teams.strands.shift;
  float* y = teams.strands.y;
  const auto length = static_cast<float>(teams.strands.length);
  const float mean = teams.strands.kind == FERRY_STRAND_STANDARDIZE
                         ? member.sum([=](int64_t at) { return x[at]; }) / length
                         : 0;
  const float variance =
      member.sum([=](int64_t at) { return (x[at] - mean) * (x[at] - mean); }) / length;
  const float factor = 1 / sqrtf(variance + teams.strands.epsilon);
  member.each([=](int64_t at, int64_t i) {
    y[at] = (x[at] - mean) * factor * (scale != nullptr ? scale[i] : 1) +
            (shift != nullptr ? shift[i] : 0);
  });
}

inline void launch(const FerryStrands& strands, cudaStream_t stream) {
  const int64_t count = strands.outer * strands.inner;
  const int most = strands.inner == 1 ? (strands.length > 2048 ? kBlock : kWarp)
                                      : (count < kWarp ? kBlock : kBlock / kWarp);
  int size = 1;
  while (size < most && size * 4 < strands.length) size *= 2;
  const auto kernel = strands.kind >= FERRY_STRAND_STANDARDIZE ? standardize_strands
                      : strands.kind >= FERRY_STRAND_SOFTMAX   ? softmax_strands
                                                               : reduce_strands;
  launch_blocks(kernel, ceil_div(count, kBlock / size),
                Teams{strands, size, Divisor(strands.inner)}, stream);
}

}  // namespace ferry::plugin
