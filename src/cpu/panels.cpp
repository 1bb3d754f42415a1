#include "cpu/panels.h"

#include <algorithm>

#include "core/strided.h"

namespace ferry::cpu {
namespace {

Filters as_filters(const Tensor& weights, const Shape& shape, const Ints& strides) {
  Filters filters;
  filters.weights = weights;
  filters.count = shape[0] * shape[2];
  filters.groups = shape[0];
  filters.channels = shape[1];
  filters.group_stride = strides[0];
  filters.channel_stride = strides[1];
  filters.filter_stride = strides[2];
  filters.scale.assign(filters.count, 1);
  return filters;
}

// Each plan may have its own copy of the scales, so they are known by their contents.
Ints facts_of(const ops::quantized::Spread& spread) {
  const std::string_view bytes(spread.values.data(), static_cast<size_t>(spread.values.bytes()));
  return {static_cast<int64_t>(std::hash<std::string_view>()(bytes)),
          onnx_code_of(spread.values.dtype()),
          static_cast<int64_t>(spread.kind),
          spread.size,
          spread.inner,
          spread.block_size};
}

}  // namespace

std::string Filters::recipe() const {
  std::string all = recipe_of(Ints{count, groups, taps, group_stride, filter_stride, channel_stride,
                                   onnx_code_of(weights.dtype())});
  if (coding) all += recipe_of(facts_of(coding->scale)) + recipe_of(facts_of(coding->zero));
  if (std::count(scale.begin(), scale.end(), 1.0) < count) all += recipe_of(scale);
  return all;
}

// If one vector of filters is left over, it joins the panel before it. A panel that narrow would
// have too few sums to keep the processor busy.
std::vector<Panel> divide_filters(const Filters& filters, const Kernels& kernels) {
  const int64_t per_group = filters.count / filters.groups;
  std::vector<Panel> panels;
  int64_t offset = 0;
  for (int64_t group = 0; group < filters.groups; ++group) {
    for (int64_t left = per_group; left > 0; left -= panels.back().columns) {
      const int64_t columns =
          left <= kernels.panel_columns + kernels.lanes ? left : kernels.panel_columns;
      panels.push_back({group, (group + 1) * per_group - left, columns, offset});
      offset += round_up(columns, kernels.lanes) * filters.terms();
    }
  }
  return panels;
}

Filters convolution_filters(const FusedOperation& fused) {
  const Shape& shape = fused.call.shape(1);
  Filters filters;
  filters.weights = fused.call.inputs[1];
  filters.coding = ops::quantized::weight_coding(fused.call);
  filters.count = shape[0];
  filters.channels = shape[1];
  filters.groups = fused.call.shape(0)[1] / filters.channels;
  filters.taps = size_between(shape, 2, shape.size());
  filters.tap_stride = 1;
  filters.channel_stride = filters.taps;
  filters.filter_stride = filters.terms();
  filters.group_stride = filters.count / filters.groups * filters.terms();
  filters.scale = fused.epilogue.affine.scale;
  filters.scale.resize(filters.count, 1);
  return filters;
}

void pack_panel(const Filters& filters, const Panel& panel, int64_t stride, float* target) {
  const DType type = filters.weights.dtype();
  const char* source = filters.weights.data() + filters.start_of(panel) * size_of(type);
  const double* scale = &filters.scale[panel.column];
  const bool is_float32 = filters.weights.is_stored_as(DType::f32);
  if (is_float32) {
    StridedCopy({filters.taps, filters.channels, panel.columns},
                {filters.tap_stride, filters.channel_stride, filters.filter_stride},
                {filters.channels * stride, stride, 1}, 4)
        .run(source, target);
    if (std::count(scale, scale + panel.columns, 1.0) == panel.columns) return;
  }
  for (int64_t term = 0; term < filters.terms(); ++term, target += stride) {
    const int64_t start = filters.offset_of(term);
    for (int64_t j = 0; j < panel.columns; ++j) {
      double value = target[j];
      if (!is_float32) {
        convert_elements(type, source + (start + j * filters.filter_stride) * size_of(type),
                         DType::f64, &value, 1);
      }
      target[j] = static_cast<float>(value * scale[j]);
    }
  }
}

PackedFilters::PackedFilters(CpuLowering& lowering, const Filters& filters)
    : panels(divide_filters(filters, lowering.kernels())) {
  const int64_t lanes = lowering.kernels().lanes;
  const int64_t floats =
      panels.back().weight_offset + round_up(panels.back().columns, lanes) * filters.terms();
  const auto pack = [filters, all = panels, lanes](char* memory, ThreadPool& pool) {
    Filters plain = filters;
    if (filters.coding) plain.weights = filters.coding->decoded(DType::f32);
    pool.run(static_cast<int64_t>(all.size()), [&](int64_t index, int /*thread*/) {
      const Panel& panel = all[index];
      pack_panel(plain, panel, round_up(panel.columns, lanes),
                 reinterpret_cast<float*>(memory) + panel.weight_offset);
    });
  };
  weights = lowering.packed(filters.weights, filters.recipe(), DType::f32, floats, pack);
}

PanelProduct slice_of(const PanelProduct& product, int64_t first, int64_t length) {
  PanelProduct slice = product;
  slice.terms = std::min(length, product.terms - first);
  if (product.term_offsets != nullptr) {
    slice.term_offsets += first;
  } else {
    slice.input += first;
  }
  if (first > 0) {
    slice.adds = true;
    slice.bias = nullptr;
  }
  if (first + length < product.terms) {
    slice.residual = nullptr;
    std::tie(slice.low, slice.high) = clamp_bounds({});
  }
  return slice;
}

void multiply_in_slices(const Kernels& kernels, const PanelProduct& product) {
  if (product.terms <= kLongestSlice) return kernels.multiply_panel(product);
  const int64_t length = ceil_div(product.terms, ceil_div(product.terms, kLongestSlice));
  for (int64_t first = 0; first < product.terms; first += length) {
    PanelProduct slice = slice_of(product, first, length);
    slice.weights += first * round_up(product.columns, kernels.lanes);
    kernels.multiply_panel(slice);
  }
}

PanelProduct Rows::times(const float* panel, int64_t first_column, int64_t columns) const {
  PanelProduct product;
  product.input = input;
  product.input_stride = input_stride;
  product.rows = count;
  product.terms = terms;
  product.columns = columns;
  product.weights = panel;
  product.output = output + first_column;
  product.output_stride = output_stride;
  return product;
}

PackedMatrices::PackedMatrices(CpuLowering& lowering, const Tensor& weights, const Shape& shape,
                               const Ints& strides)
    : packed_(lowering, as_filters(weights, shape, strides)),
      panels_each_(static_cast<int64_t>(packed_.panels.size()) / shape[0]),
      columns_(shape[2]) {}

void PackedMatrices::add_product(const Frame& frame, int64_t matrix, const Rows& rows) const {
  for (int64_t i = 0; i < panels_each_; ++i) {
    const Panel& panel = packed_.panels[matrix * panels_each_ + i];
    PanelProduct product = rows.times(frame.at(packed_.weights) + panel.weight_offset,
                                      panel.column - matrix * columns_, panel.columns);
    product.adds = true;
    multiply_in_slices(frame.kernels, product);
  }
}

}  // namespace ferry::cpu
