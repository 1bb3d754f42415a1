#include "cpu/winograd_layer.h"

#include "core/strided.h"

namespace ferry::cpu {
namespace {

void copy_scaled_filters(const Kernels& kernels, const Filters& filters, int64_t first,
                         int64_t count, float* rows) {
  const DType type = filters.weights.dtype();
  const int64_t terms = filters.terms();
  const char* source = filters.weights.data() + filters.start_of({0, first, 0, 0}) * size_of(type);
  const bool is_float32 = filters.weights.is_stored_as(DType::f32);
  std::vector<double> room(is_float32 ? 0 : count * terms);  // for any type of float
  gather_strided(source, {filters.filter_stride, filters.channel_stride, filters.tap_stride},
                 is_float32 ? static_cast<void*>(rows) : room.data(),
                 {count, filters.channels, filters.taps}, size_of(type));
  if (!is_float32) convert_elements(type, room.data(), DType::f32, rows, count * terms);
  for (int64_t i = 0; i < count; ++i, rows += terms) {
    const auto scale = static_cast<float>(filters.scale[first + i]);
    if (scale != 1) kernels.combine(Arithmetic::multiply, rows, 1, &scale, 0, rows, terms);
  }
}

}  // namespace

// Lays a patch's windows out as panels of `across` cells: [panel][channel][tap][cell].
void WinogradLayer::unfold(const Frame& frame, Corner at, int64_t across, float* panels) const {
  const auto pixels = pixels_at(frame, at);
  std::fill_n(panels, filters.terms() * kMostCells, 0.0F);
  for (int64_t cell = 0; cell < span() * span(); ++cell) {
    float* column = panels + cell / across * across * filters.terms() + cell % across;
    for (int64_t tap = 0; tap < 9; ++tap) {
      const float* pixel =
          pixels[(cell / span() + tap / 3) * layout.side + cell % span() + tap % 3];
      for (int64_t i = 0; i < layout.channels; ++i) column[(9 * i + tap) * across] = pixel[i];
    }
  }
}

// The model's own filters are the rows of this product, so that no second set is kept packed.
void WinogradLayer::convolve_directly(const Frame& frame, Corner at, float* panels) const {
  const int64_t terms = filters.terms();
  const int64_t cells = span() * span();
  const int64_t across = std::min(round_up(cells, layout.lanes), layout.panel_columns);
  const Filters source = filters.in(frame);
  unfold(frame, at, across, panels);
  float* rows = panels + terms * kMostCells;
  float* corner_output = frame.at(output) + output_offset(at);
  for (int64_t first = 0; first < layout.filters; first += kTileRows) {
    const int64_t count = std::min<int64_t>(kTileRows, layout.filters - first);
    copy_scaled_filters(frame.kernels, source, first, count, rows);
    float sums[kTileRows * kMostCells];
    const Rows product{rows, terms, count, terms, sums, kMostCells};
    for (int64_t cell = 0; cell < cells; cell += across)
      multiply_in_slices(frame.kernels, product.times(panels + cell * terms, cell, across));
    for (int64_t y = 0; y < lines_at(at); ++y) {
      for (int64_t x = 0; x < columns_at(at); ++x) {
        float* pixel = corner_output + (y * width.output + x) * layout.filters + first;
        for (int64_t i = 0; i < count; ++i)
          pixel[i] = sums[i * kMostCells + y * span() + x] + frame.at(bias)[first + i];
      }
    }
  }
  const int64_t length = columns_at(at) * layout.filters;
  for (int64_t y = 0; y < lines_at(at); ++y) {
    const int64_t start = output_offset({at.example, at.y + y, at.x});
    float* line = frame.at(output) + start;
    if (residual != kNoBuffer)
      frame.kernels.combine(Arithmetic::add, line, 1, frame.at(residual) + start, 1, line, length);
    frame.kernels.activate(activation, line, line, length);
  }
}

}  // namespace ferry::cpu
