// Constant weights, packed in the panels that the product's kernel reads.
#pragma once

#include "cpu/cpu_lowering.h"

namespace ferry::cpu {

// A longer sum is made in slices, whose weights stay in cache and whose rounding stays small.
constexpr int64_t kLongestSlice = 1152;

// Each output column is a filter that reads `taps` x `channels` inputs.
struct Filters {
  Tensor weights;
  int64_t count = 0;
  int64_t groups = 1;
  int64_t taps = 1;
  int64_t channels = 0;  // of one group
  // Where a weight lies in `weights`, in elements.
  int64_t group_stride = 0;
  int64_t filter_stride = 0;
  int64_t tap_stride = 0;
  int64_t channel_stride = 0;
  std::vector<double> scale;  // one for each filter, folded into the packed weights

  int64_t terms() const { return taps * channels; }
};

// Those of a Conv, with the fused operation's scale.
Filters convolution_filters(const FusedOperation& fused);

// Neighbouring filters of one group, packed as [tap][channel][filter].
struct Panel {
  int64_t group;
  int64_t column;
  int64_t columns;
  int64_t weight_offset;  // in floats
};

// Each term's filters start `stride` floats after the last's.
void pack_panel(const Filters& filters, const Panel& panel, int64_t stride, float* target);

struct PackedFilters {
  PackedFilters(CpuLowering& lowering, const Filters& filters);

  std::vector<Panel> panels;
  BufferId weights;
};

// As the kernel does, but for any number of terms.
void multiply_in_slices(const Kernels& kernels, const PanelProduct& product);

// Rows that lie at even distances, and where their products go.
struct Rows {
  const float* input;
  int64_t input_stride;
  int64_t count;
  int64_t terms;
  float* output;
  int64_t output_stride;

  PanelProduct times(const float* panel, int64_t first_column, int64_t columns) const;
};

// Constant matrices of one size, for a rule that divides its own work.
class PackedMatrices {
 public:
  // `shape` is the matrices, their rows and their columns, which lie in `weights` by `strides`.
  PackedMatrices(CpuLowering& lowering, const Tensor& weights, const Shape& shape,
                 const Ints& strides);

  // Adds `rows` times one matrix to their output, on this thread.
  void add_product(const Frame& frame, int64_t matrix, const Rows& rows) const;

 private:
  PackedFilters packed_;
  int64_t panels_each_;
  int64_t columns_;
};

}  // namespace ferry::cpu
