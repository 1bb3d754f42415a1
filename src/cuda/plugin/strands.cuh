// Reductions, softmax and normalisations. A team of threads shares each strand.
#pragma once

#include "functions.cuh"

namespace ferry::plugin {

constexpr int kWarp = 32;

// A strand may be cut into parts, each of which then counts as a strand.
struct Teams {
  explicit Teams(const FerryStrands& whole, int64_t cuts = 1)
      : strands(whole),
        count(whole.outer * cuts * whole.inner),
        share(ceil_div(whole.length, cuts)),
        inner(whole.inner),
        parts(cuts) {
    const int most = whole.inner == 1 ? (share > 2048 ? kBlock : kWarp)
                                      : (count < kWarp ? kBlock : kBlock / kWarp);
    while (size < most && size * 4 < share) size *= 2;
  }

  int64_t blocks() const { return ceil_div(count, kBlock / size); }

  FerryStrands strands;
  int64_t count;
  int64_t share;  // the length of a part
  int size = 1;   // a power of two, up to the block
  Divisor inner;
  Divisor parts;
};

template <class Description>
struct Teamwork {
  Description it;
  Teams teams;
};

template <class Description>
void launch_teams(void (*kernel)(Teamwork<Description>), const Description& it, const Teams& teams,
                  cudaStream_t stream) {
  launch_blocks(kernel, teams.blocks(), Teamwork<Description>{it, teams}, stream);
}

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
    has_strand = strand < teams.count;
    int64_t outer = strand;
    column = teams.inner.peel(outer);
    const int64_t first = teams.parts.peel(outer) * teams.share;
    length_ = has_strand ? smaller(teams.share, teams.strands.length - first) : 0;
    start_ = (outer * teams.strands.length + first) * inner_ + column;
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
  int64_t column;  // the position on `inner`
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

static __global__ void reduce_strands(const Teamwork<FerryReduction> p) {
  const Member member(p.teams);
  const FerryReductionKind kind = p.it.kind;
  const float* x = p.it.x;
  float result;
  if (kind == FERRY_REDUCE_MAXIMUM || kind == FERRY_REDUCE_MINIMUM) {
    const float sign = kind == FERRY_REDUCE_MAXIMUM ? 1 : -1;
    result = sign * member.maximum([=](int64_t at) { return sign * x[at]; });
  } else {
    const float center = p.it.centers != nullptr ? p.it.centers[member.column] : 0;
    const float* factors = p.it.factors;
    result = member.sum([=](int64_t at) {
      const float value = x[at] - center;
      if (kind == FERRY_REDUCE_SQUARES) return value * value;
      if (kind == FERRY_REDUCE_MAGNITUDES) return fabsf(value);
      return factors != nullptr ? value * factors[at] : value;
    });
  }
  result /= p.it.divisor;
  if (member.has_strand && member.rank == 0)
    p.it.y[member.strand] = p.it.takes_root != 0 ? sqrtf(result) : result;
}

// Calls store(offset, result) for each of this member's elements.
template <class Store>
__device__ void take_softmax(const Member& member, const float* x, bool logarithm, Store store) {
  const float largest = member.maximum([=](int64_t at) { return x[at]; });
  const float sum = member.sum([=](int64_t at) { return expf(x[at] - largest); });
  const float factor = logarithm ? logf(sum) : 1 / sum;
  member.each([=](int64_t at, int64_t) {
    store(at, logarithm ? x[at] - largest - factor : expf(x[at] - largest) * factor);
  });
}

static __global__ void softmax_strands(const Teamwork<FerrySoftmax> p) {
  float* y = p.it.y;
  take_softmax(Member(p.teams), p.it.x, p.it.gives_logarithms != 0,
               [=](int64_t at, float result) { y[at] = result; });
}

static __global__ void standardize_strands(const Teamwork<FerryStandardization> p) {
  const Member member(p.teams);
  const float* x = p.it.x;
  const float* scale = p.it.scale;
  const float* shift = p.it.shift;
  float* y = p.it.y;
  const auto length = static_cast<float>(p.it.strands.length);
  const float mean = p.it.centers != 0 ? member.sum([=](int64_t at) { return x[at]; }) / length : 0;
  const float variance =
      member.sum([=](int64_t at) { return (x[at] - mean) * (x[at] - mean); }) / length;
  const float factor = 1 / sqrtf(variance + p.it.epsilon);
  member.each([=](int64_t at, int64_t i) {
    y[at] = (x[at] - mean) * factor * (scale != nullptr ? scale[i] : 1) +
            (shift != nullptr ? shift[i] : 0);
  });
}

inline void launch(const FerryReduction& it, cudaStream_t stream) {
  launch_teams(reduce_strands, it, Teams(it.strands, it.parts), stream);
}

inline void launch(const FerrySoftmax& it, cudaStream_t stream) {
  launch_teams(softmax_strands, it, Teams(it.strands), stream);
}

inline void launch(const FerryStandardization& it, cudaStream_t stream) {
  launch_teams(standardize_strands, it, Teams(it.strands), stream);
}

}  // namespace ferry::plugin
