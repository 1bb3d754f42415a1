// Rows times constant weights, threaded and blocked for cache. Dense layers and convolutions
// differ only in where a row's inputs lie.
#pragma once

#include "cpu/lowering.h"

namespace ferry::cpu {

// Each output column is a filter that reads `taps` x `channels` inputs.
struct Filters {
  Tensor weights;
  int64_t count;
  int64_t groups;  // group g reads channels [g * channels, (g + 1) * channels) of each tap
  int64_t taps;
  int64_t channels;
  // Where a weight lies in `weights`, in elements.
  int64_t filter_stride;
  int64_t tap_stride;
  int64_t channel_stride;
  std::vector<double> scale;  // one for each filter, folded into the packed weights
  std::vector<double> bias;
};

// Where the rows' inputs lie. They come in `runs` equal pieces.
struct RowSource {
  // Points table[(row / kTileRows * runs + run) * kTileRows + row % kTileRows] at each run of
  // `count` rows, which are numbered from `first` in the input and from 0 in the table.
  using Locate = std::function<void(const Frame&, int64_t first, int64_t count, const float** table,
                                    float* scratch)>;

  int64_t rows;
  int64_t runs;
  int64_t scratch_per_row;  // floats that `locate` may fill
  Locate locate;
};

inline int64_t table_slot(int64_t row, int64_t run, int64_t runs) {
  return (row / kTileRows * runs + run) * kTileRows + row % kTileRows;
}

// Emits the product, with the job's residual and activation. The output is rows x filters.
void emit_product(Lowering& lowering, const Job& job, Layout layout, const Filters& filters,
                  RowSource source);

}  // namespace ferry::cpu
