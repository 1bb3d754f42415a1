// All that lies between attention's two products: its mask, its softmax, and rounding to halves.
#pragma once

#include <cuda_fp16.h>

#include "chain.cuh"
#include "strands.cuh"

namespace ferry::plugin {

struct Weighing {
  Program mask;
  float* scores;
  __half* halves;
};

// A thread reads only the scores that it has masked, so it need not wait for any other.
static __global__ void weigh_scores(const Teamwork<Weighing> p) {
  const Member member(p.teams);
  if (p.it.mask.chain.length > 0)
    member.each([&](int64_t at, int64_t) { run_chain<1>(p.it.mask, at); });
  float* scores = p.it.scores;
  __half* halves = p.it.halves;
  take_softmax(member, scores, false, [=](int64_t at, float weight) {
    if (halves != nullptr) {
      halves[at] = __float2half_rn(weight);
    } else {
      scores[at] = weight;
    }
  });
}

inline void launch(const FerryScores& it, cudaStream_t stream) {
  launch_teams(weigh_scores,
               Weighing{program_of(it.mask, 1), it.scores, static_cast<__half*>(it.halves)},
               Teams({it.rows, it.length, 1}), stream);
}

}  // namespace ferry::plugin
