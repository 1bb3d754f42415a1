// Included once for each instruction set, in a namespace that has defined:
//   Vec, kLanes, kPanelVectors    the vector, its floats, and the vectors across a tile
//   splat, multiply_add, square_root
//   at_least, at_most             (bound, x), which let a NaN in x through
//   load_part, store_part         the first lanes alone; the others load as zero

#include "cpu/kernels/vector.inc"

#include "cpu/kernels/blends.inc"
#include "cpu/kernels/codes.inc"
#include "cpu/kernels/elementwise.inc"
#include "cpu/kernels/halves.inc"
#include "cpu/kernels/optimizer.inc"
#include "cpu/kernels/outliers.inc"
#include "cpu/kernels/planes.inc"
#include "cpu/kernels/strands.inc"
#include "cpu/kernels/sweep.inc"
#include "cpu/kernels/tile.inc"
#include "cpu/kernels/window.inc"
#include "cpu/kernels/winograd.inc"

#include "cpu/kernels/training.inc"

// Evaluated while compiling, so that no special instruction runs at start-up.
constexpr Kernels table(const char* name) {
  static_assert(kWidestPanel % (kPanelVectors * kLanes) == 0);
  return {name,
          kLanes,
          kPanelVectors * kLanes,
          &kTraining,
          multiply_panel,
          spread_patch,
          is_even_patch,
          collect_patch,
          slide_window,
          convolve_planes,
          blend_runs,
          blend_lanes,
          join_pairs,
          widen_pairs,
          activate,
          sweep,
          combine,
          add_scaled,
          softmax,
          standardize,
          sum,
          extreme,
          column_moments,
          update_weights,
          quantize,
          dequantize,
          round_to_codes,
          extend_range,
          decode_panel};
}
