// Products of bfloat16 numbers, for processors that have an instruction for them.
//
// A pair is a word with two neighbouring terms, the first in its low half. Pairs lie in arrays of
// floats, and are only ever copied as bits.
#pragma once

#include "cpu/kernels/kernels.h"

namespace ferry::cpu {

// They work on panels of the AVX-512 kernels' width.
struct PairKernels {
  // Rounds `count` floats of each row to bfloat16. It may write a vector's worth past each row's.
  void (*round_rows)(const float* input, const int64_t* row_offsets, int64_t rows, int64_t count,
                     uint16_t* halves, int64_t stride);
  // The product's inputs and weights are pairs, which its `terms` counts. It has no tables.
  void (*multiply_panel)(const PanelProduct& product);
};

// Null unless the processor has the instructions, and `kernels` have their width.
const PairKernels* pair_kernels_for(const Kernels& kernels);

// Compilers got both the header and the target's name in one release.
#if defined(__x86_64__) && __has_include(<avx512bf16intrin.h>)
#define FERRY_HAS_AVX512_BF16
extern const PairKernels kAvx512PairKernels;
#endif

}  // namespace ferry::cpu
