// Rows times constant weights, threaded and blocked for cache. Dense layers and convolutions
// differ only in where a row's inputs lie.
#pragma once

#include "cpu/lowering.h"

namespace ferry::cpu {

// A longer sum is made in slices, whose weights stay in cache and whose rounding stays small.
constexpr int64_t kLongestSlice = 1152;

// Rows that lie at even distances, and where their products go.
struct Rows {
  const float* inputs;
  int64_t input_stride;
  int64_t count;
  int64_t length;
  float* output;
  int64_t output_stride;
};

// Multiplies by one packed panel, on this thread. The result replaces the output, unless `adds`.
void multiply_rows(const Kernels& kernels, const Rows& rows, const float* panel, int64_t columns,
                   bool adds);

// Each output column is a filter that reads `taps` x `channels` inputs.
struct Filters {
  Tensor weights;
  int64_t count;
  int64_t groups;  // group g reads channels [g * channels, (g + 1) * channels) of each tap
  int64_t taps;
  int64_t channels;
  // Where a weight lies in `weights`, in elements.
  int64_t group_stride;
  int64_t filter_stride;
  int64_t tap_stride;
  int64_t channel_stride;
  std::vector<double> scale;  // one for each filter, folded into the packed weights
  std::vector<double> bias;
};

// Constant matrices of one size, for a rule that divides its own work.
class PackedMatrices {
 public:
  // `shape` is the matrices, their rows and their columns, which lie in `weights` by `strides`.
  PackedMatrices(Lowering& lowering, const Tensor& weights, const Shape& shape,
                 const Ints& strides);

  // Adds `rows` times one matrix to their output, on this thread.
  void add_product(const Frame& frame, int64_t matrix, const Rows& rows) const;

 private:
  int64_t columns_;
  BufferId packed_;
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
