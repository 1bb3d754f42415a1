// Weights, packed in the panels that the product's kernel reads. Constants are packed once. Weights
// that are values, as in training, are live: a step packs them on every run.
#pragma once

#include "cpu/cpu_lowering.h"
#include "ops/quantized/coding.h"

namespace ferry::cpu {

// A longer sum is made in slices, whose weights stay in cache and whose rounding stays small.
constexpr int64_t kLongestSlice = 1152;

constexpr int64_t kTallestBlock = 198;  // rows that one task multiplies

// Neighbouring filters of one group, packed as [tap][channel][filter].
struct Panel {
  int64_t group;
  int64_t column;
  int64_t columns;
  int64_t weight_offset;  // in floats
};

// Each output column is a filter that reads `taps` x `channels` inputs.
struct Filters {
  Tensor weights;
  std::optional<ops::quantized::Coding> coding;  // if the weights are codes
  View live;  // has a buffer if they are live, and `weights` then has no data
  int64_t count = 0;
  int64_t groups = 1;
  int64_t taps = 1;
  int64_t channels = 0;  // of one group
  // Where a weight lies in `weights`, in elements.
  int64_t first = 0;
  int64_t group_stride = 0;
  int64_t filter_stride = 0;
  int64_t tap_stride = 0;
  int64_t channel_stride = 0;
  std::vector<double> scale;  // one for each filter, folded into the packed weights
  // Gradients are uneven, and are only summed, so a small one need not be exact beside a large one.
  bool take_gradient = false;

  int64_t terms() const { return taps * channels; }
  bool is_live() const { return live.buffer != kNoBuffer; }

  // Takes a value as the weights, and gives the strides that it has when seen in `shape`.
  Ints take(CpuLowering& lowering, ValueId id, const Shape& shape);

  // The same filters, with their data, while a step runs that keeps `live`.
  Filters in(const Frame& frame) const;

  // Where a panel's first filter starts in `weights`, and where a term lies from there.
  int64_t start_of(const Panel& panel) const {
    return first + panel.group * group_stride + panel.column % (count / groups) * filter_stride;
  }
  int64_t offset_of(int64_t term) const {
    return term / channels * tap_stride + term % channels * channel_stride;
  }

  // It differs whenever the same weights would be packed differently.
  std::string recipe() const;
};

// Whether the call's weights and bias are constants or floats. Codes cannot be live.
bool has_packable_weights(const ops::Call& call);

// Those of a Conv, with the fused operation's scale.
Filters convolution_filters(CpuLowering& lowering, const FusedOperation& fused);

// A buffer of `floats` that `packer` writes in full, from the filters with their data.
using FilterPacker = std::function<void(const Filters& source, float* target, ThreadPool& pool)>;
BufferId pack_filters(CpuLowering& lowering, const Filters& filters, const std::string& method,
                      int64_t floats, FilterPacker packer);

// What FusedOperation::bias() gives, whether or not it is live. It is readable in whole vectors.
BufferId pack_bias(CpuLowering& lowering, const FusedOperation& fused, double factor = 1);

std::vector<Panel> divide_filters(const Filters& filters, const Kernels& kernels);

// Each term's filters start `stride` floats after the last's.
void pack_panel(const Filters& filters, const Panel& panel, int64_t stride, float* target);

// The same for `count` of its terms, from number `first` on.
void pack_terms(const Filters& filters, const Panel& panel, int64_t first, int64_t count,
                int64_t stride, float* target);

// For filters that each have a group of one channel: [tap][filter].
BufferId pack_depthwise(CpuLowering& lowering, Filters filters);

// Each panel lies at its `weight_offset`, in whole vectors.
BufferId pack_panels(CpuLowering& lowering, const Filters& filters,
                     const std::vector<Panel>& panels);

// The part of a product for up to `length` terms, from number `first` on. Its weights are not
// moved. The first part takes the residual, so the output may lie where that does.
PanelProduct slice_of(const PanelProduct& product, int64_t first, int64_t length);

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

}  // namespace ferry::cpu
