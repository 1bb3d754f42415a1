#include "cpu/paired_panels.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/kernels/pairs.h"

namespace ferry::cpu {
namespace {

constexpr int64_t kMostWidened = 256;  // terms that are floats at one time

// In pairs, with room for what rounding writes past a row. An odd number of cache lines keeps the
// rows out of each other's cache sets.
int64_t rounded_row_stride(int64_t terms) { return round_up(ceil_div(terms, 2), 32) + 16; }

// A few terms at a time, so that the panel is never all there as floats.
void pack_pairs(const Kernels& kernels, const Filters& filters, const Panel& panel, float* pairs) {
  const int64_t width = round_up(panel.columns, kernels.lanes);
  std::vector<float> floats(round_up(std::min(filters.terms(), kMostWidened), 2) * width);
  for (int64_t first = 0; first < filters.terms(); first += kMostWidened) {
    const int64_t count = std::min(kMostWidened, filters.terms() - first);
    pack_terms(filters, panel, first, count, width, floats.data());
    if (count % 2 == 1) std::fill_n(&floats[count * width], width, 0.0F);
    kernels.join_pairs(floats.data(), ceil_div(count, 2), width, pairs + first / 2 * width);
  }
}

}  // namespace

bool PairedPanels::are_wanted(const CpuLowering& lowering, const Filters& filters) {
  return lowering.rounding().to_bfloat16 && !filters.is_live() && !filters.coding;
}

PairedPanels::PairedPanels(CpuLowering& lowering, const Filters& filters,
                           const std::vector<Panel>& panels, int64_t most_rows)
    : pair_kernels_(lowering.rounding().pair_kernels),
      lanes_(lowering.kernels().lanes),
      terms_(filters.terms()),
      scratch_each_(pair_kernels_ != nullptr
                        ? most_rows * rounded_row_stride(std::min(terms_, kLongestSlice))
                        : round_up(std::min(terms_, kMostWidened), 2) *
                              (lowering.kernels().panel_columns + lanes_)),
      scratch_(lowering.scratch(DType::f32, scratch_each_ * lowering.threads())) {
  Panel end = panels.back();
  end.weight_offset += round_up(end.columns, lanes_) * terms_;
  const auto pack = [layout = *this, panels, &kernels = lowering.kernels()](
                        const Filters& source, float* target, ThreadPool& pool) {
    pool.run(static_cast<int64_t>(panels.size()), [&](int64_t index, int /*thread*/) {
      pack_pairs(kernels, source, panels[index], target + layout.offset_of(panels[index]));
    });
  };
  pairs_ = pack_filters(lowering, filters, "pairs", offset_of(end), pack);
}

PanelProduct PairedPanels::prepare(const Frame& frame, int thread, PanelProduct slice) const {
  if (pair_kernels_ == nullptr) return slice;
  const int64_t* offsets = slice.term_offsets;
  std::array<int64_t, kTallestBlock> even_rows;
  for (int64_t i = 0; offsets == nullptr && i < slice.rows; ++i)
    even_rows[i] = i * slice.input_stride;
  const int64_t stride = rounded_row_stride(slice.terms);
  auto* halves = reinterpret_cast<uint16_t*>(scratch(frame, thread));
  // Each run of neighbouring terms overwrites what the last one left past its end.
  for (int64_t first = 0, last = 0; first < slice.terms; first = last) {
    last = offsets == nullptr ? slice.terms : first + 1;
    while (last < slice.terms && offsets[last] == offsets[last - 1] + 1) ++last;
    pair_kernels_->round_rows(slice.input + (offsets == nullptr ? 0 : offsets[first]),
                              offsets == nullptr ? even_rows.data() : slice.row_offsets, slice.rows,
                              last - first, halves + first, 2 * stride);
  }
  for (int64_t i = 0; slice.terms % 2 == 1 && i < slice.rows; ++i)
    std::memset(halves + 2 * stride * i + slice.terms, 0, sizeof *halves);
  slice.input = scratch(frame, thread);
  slice.input_stride = stride;
  slice.term_offsets = nullptr;
  slice.terms = ceil_div(slice.terms, 2);
  return slice;
}

void PairedPanels::multiply(const Frame& frame, int thread, const PanelProduct& slice) const {
  if (pair_kernels_ != nullptr) return pair_kernels_->multiply_panel(slice);
  // Few rows need the floats in the nearest cache. Many need long sums, which they store less
  // often.
  const int64_t length = std::clamp<int64_t>(4 * slice.rows, 32, kMostWidened);
  const int64_t width = round_up(slice.columns, lanes_);
  for (int64_t first = 0; first < slice.terms; first += length) {
    PanelProduct part = slice_of(slice, first, length);
    const float* pairs = slice.weights + first / 2 * width;
    const int64_t lines = ceil_div(part.terms, 2);
    frame.kernels.widen_pairs(pairs, lines, width, scratch(frame, thread));
    part.weights = scratch(frame, thread);
    const bool is_last = first + length >= slice.terms;
    part.ahead = is_last && slice.ahead != nullptr ? slice.ahead : pairs + lines * width;
    part.ahead_floats = length / 2 * width;
    frame.kernels.multiply_panel(part);
  }
}

}  // namespace ferry::cpu
