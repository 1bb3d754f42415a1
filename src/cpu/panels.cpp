#include "cpu/panels.h"

#include <algorithm>

#include "core/strided.h"

namespace ferry::cpu {
namespace {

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

// Some `channels` of each of some `taps`, from term number `first` on.
void pack_taps(const Filters& filters, const Panel& panel, int64_t first, int64_t taps,
               int64_t channels, int64_t stride, float* target) {
  const DType type = filters.weights.dtype();
  const char* source = filters.weights.data() + filters.start_of(panel) * size_of(type);
  const double* scale = &filters.scale[panel.column];
  const bool is_float32 = filters.weights.is_stored_as(DType::f32);
  if (is_float32) {
    StridedCopy({taps, channels, panel.columns},
                {filters.tap_stride, filters.channel_stride, filters.filter_stride},
                {channels * stride, stride, 1}, 4)
        .run(source + filters.offset_of(first) * 4, target);
    if (std::count(scale, scale + panel.columns, 1.0) == panel.columns) return;
  }
  for (int64_t term = first; term < first + taps * channels; ++term, target += stride) {
    const int64_t start = is_float32 ? 0 : filters.offset_of(term);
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

}  // namespace

Ints Filters::take(CpuLowering& lowering, ValueId id, const Shape& shape) {
  weights = lowering.tensor(id);
  if (weights.has_data()) return row_major_strides(shape);
  std::optional<View> seen = lowering.view(id).reshaped(shape);
  if (!seen) seen = lowering.dense(id, row_major(weights.shape().size())).reshaped(shape);
  live = seen.value();
  return live.strides;
}

Filters Filters::in(const Frame& frame) const {
  Filters now = *this;
  if (is_live()) now.weights = Tensor::view(DType::f32, weights.shape(), frame.at(live));
  return now;
}

std::string Filters::recipe() const {
  std::string all = recipe_of(Ints{count, groups, taps, first, group_stride, filter_stride,
                                   tap_stride, channel_stride, onnx_code_of(weights.dtype())});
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

bool has_packable_weights(const ops::Call& call) {
  return call.constant_from(1) || (is_float(call.inputs[1].dtype()) && call.inputs.size() <= 3);
}

Filters convolution_filters(CpuLowering& lowering, const FusedOperation& fused) {
  const Shape& shape = fused.call.shape(1);
  Filters filters;
  filters.coding = ops::quantized::weight_coding(fused.call);
  filters.count = shape[0];
  filters.channels = shape[1];
  filters.groups = fused.call.shape(0)[1] / filters.channels;
  filters.taps = size_between(shape, 2, shape.size());
  const Ints strides =
      filters.take(lowering, fused.operation.inputs[1], {shape[0], shape[1], filters.taps});
  filters.filter_stride = strides[0];
  filters.channel_stride = strides[1];
  filters.tap_stride = strides[2];
  filters.group_stride = filters.count / filters.groups * filters.filter_stride;
  filters.scale = fused.epilogue.affine.scale;
  filters.scale.resize(filters.count, 1);
  return filters;
}

BufferId pack_filters(CpuLowering& lowering, const Filters& filters, const std::string& method,
                      int64_t floats, FilterPacker packer) {
  if (filters.is_live()) {
    return lowering.filled(filters.live.buffer, floats,
                           [filters, pack = std::move(packer)](const Frame& frame, float* target) {
                             pack(filters.in(frame), target, frame.pool);
                           });
  }
  return lowering.packed(filters.weights, method + filters.recipe(), DType::f32, floats,
                         [filters, pack = std::move(packer)](char* memory, ThreadPool& pool) {
                           Filters plain = filters;
                           if (filters.coding) plain.weights = filters.coding->decoded(DType::f32);
                           pack(plain, reinterpret_cast<float*>(memory), pool);
                         });
}

BufferId pack_bias(CpuLowering& lowering, const FusedOperation& fused, double factor) {
  const ops::ChannelAffine& affine = fused.epilogue.affine;
  const size_t floats = affine.shift.size() + lowering.kernels().lanes;
  if (!fused.call.has(2) || fused.call.inputs[2].has_data() || factor == 0) {
    std::vector<double> bias = fused.bias(factor);
    bias.resize(floats);
    return lowering.floats(bias);
  }
  const ValueId id = fused.operation.inputs[2];
  const BufferId own = lowering.buffer_with(id, row_major(fused.call.shape(2).size()));
  const size_t step = fused.call.inputs[2].count() > 1 ? 1 : 0;
  return lowering.filled(own, static_cast<int64_t>(floats), [=](const Frame& frame, float* bias) {
    const float* values = frame.at(own);
    for (size_t i = 0; i < affine.shift.size(); ++i)
      bias[i] = static_cast<float>(affine.shift[i] + factor * values[i * step] * affine.scale[i]);
    std::fill(bias + affine.shift.size(), bias + floats, 0.0F);
  });
}

void pack_panel(const Filters& filters, const Panel& panel, int64_t stride, float* target) {
  pack_taps(filters, panel, 0, filters.taps, filters.channels, stride, target);
}

void pack_terms(const Filters& filters, const Panel& panel, int64_t first, int64_t count,
                int64_t stride, float* target) {
  for (int64_t done = 0, run = 0; done < count; done += run) {
    run = std::min(filters.channels - (first + done) % filters.channels, count - done);
    pack_taps(filters, panel, first + done, 1, run, stride, target + done * stride);
  }
}

BufferId pack_depthwise(CpuLowering& lowering, Filters filters) {
  filters.groups = 1;
  filters.filter_stride = filters.group_stride;
  return pack_filters(lowering, filters, "depthwise", filters.taps * filters.count,
                      [](const Filters& source, float* target, ThreadPool& /*pool*/) {
                        pack_panel(source, {0, 0, source.count, 0}, source.count, target);
                      });
}

BufferId pack_panels(CpuLowering& lowering, const Filters& filters,
                     const std::vector<Panel>& panels) {
  const int64_t lanes = lowering.kernels().lanes;
  const int64_t floats =
      panels.back().weight_offset + round_up(panels.back().columns, lanes) * filters.terms();
  const auto pack = [panels, lanes](const Filters& source, float* memory, ThreadPool& pool) {
    pool.run(static_cast<int64_t>(panels.size()), [&](int64_t index, int /*thread*/) {
      const Panel& panel = panels[index];
      const int64_t stride = round_up(panel.columns, lanes);
      float* target = memory + panel.weight_offset;
      if (stride > panel.columns) std::fill_n(target, stride * source.terms(), 0.0F);
      pack_panel(source, panel, stride, target);
    });
  };
  return pack_filters(lowering, filters, "panels", floats, pack);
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
    slice.bias = slice.residual = nullptr;
  }
  if (first + length < product.terms) std::tie(slice.low, slice.high) = clamp_bounds({});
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

}  // namespace ferry::cpu
