// Dropout's mask, bit for bit as the CPU draws it. There each line runs one linear congruential
// generator from end to end. Here each thread jumps to its own part of the line.
#pragma once

#include "functions.cuh"

namespace ferry::plugin {

constexpr int kDropsInThread = 4;

struct Dropping {
  int64_t threads;
  FerryDropout it;
  Divisor parts;  // of a line
  Divisor row_elements;
};

// Number `index` of the SplitMix64 sequence that starts at `key`.
__device__ inline uint64_t split_mix(uint64_t key, int64_t index) {
  uint64_t bits = key + (static_cast<uint64_t>(index) + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// Takes that many steps of Knuth's MMIX generator, by squaring the step.
__device__ inline uint64_t advanced(uint64_t state, int64_t steps) {
  uint64_t multiplier = 6364136223846793005U;
  uint64_t increment = 1442695040888963407U;
  for (; steps > 0; steps /= 2) {
    if (steps % 2 == 1) state = state * multiplier + increment;
    increment *= multiplier + 1;
    multiplier *= multiplier;
  }
  return state;
}

static __global__ void draw_mask(const Dropping p) {
  int64_t line = thread_number();
  if (line >= p.threads) return;
  const FerryDropout& it = p.it;
  const int64_t first = p.parts.peel(line) * kDropsInThread;
  int64_t row = line * it.length;
  const int64_t element = p.row_elements.peel(row);
  const uint64_t bits =
      split_mix(split_mix(it.key, it.is_still != 0 ? 0 : it.first_row + row), element);
  // A uniform number in units of 2^-52, which stays below 1 even as a float.
  constexpr uint64_t kLargest = (uint64_t{1} << 52) - (uint64_t{1} << 28);
  uint64_t state = advanced(smaller(bits >> 12, kLargest), first);
  for (int64_t i = first; i < smaller(first + kDropsInThread, it.length); ++i) {
    state = advanced(state, 1);
    it.y[line * it.length + i] = (state >> 32) >= it.threshold ? it.factor : 0;
  }
}

inline void launch(const FerryDropout& it, cudaStream_t stream) {
  const int64_t parts = ceil_div(it.length, kDropsInThread);
  launch_threads(draw_mask,
                 Dropping{it.lines * parts, it, Divisor(parts), Divisor(it.row_elements)}, stream);
}

}  // namespace ferry::plugin
