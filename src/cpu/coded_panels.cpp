#include "cpu/coded_panels.h"

#include <algorithm>
#include <cstring>

#include "core/narrow_types.h"

namespace ferry::cpu {
namespace {

using ops::quantized::Spread;

// How many terms of a filter in a row share an entry, or 0 if entries are spread in another way.
int64_t terms_sharing(const Spread& spread, const Filters& filters) {
  if (spread.kind == Spread::Kind::whole) return filters.terms();
  if (spread.kind == Spread::Kind::by_position) {
    const bool is_by_filter = spread.size == filters.count && spread.inner == filters.filter_stride;
    return is_by_filter ? filters.terms() : 0;
  }
  const bool is_by_term = filters.taps == 1 && spread.size == filters.channels &&
                          spread.inner == filters.channel_stride;
  return is_by_term ? spread.block_size : 0;
}

int64_t shared_terms(const Filters& filters) {
  return std::min(terms_sharing(filters.coding->scale, filters),
                  terms_sharing(filters.coding->zero, filters));
}

}  // namespace

bool CodedPanels::can_hold(const Filters& filters) {
  const DType type = filters.weights.dtype();
  return filters.coding && bits_of(type) <= 8 && type != DType::boolean &&
         shared_terms(filters) > 0;
}

CodedPanels::CodedPanels(CpuLowering& lowering, const Filters& filters,
                         const std::vector<Panel>& panels)
    : lanes_(lowering.kernels().lanes),
      terms_(filters.terms()),
      block_(shared_terms(filters)),
      bits_(bits_of(filters.weights.dtype()) > 4 ? 8 : bits_of(filters.weights.dtype())),
      code_lines_(ceil_div(terms_ * bits_, 32)),
      values_(is_float(filters.weights.dtype()) ? narrow_values(filters.weights.dtype()) : nullptr),
      scratch_each_(std::min(terms_, kCodedSlice) * (lowering.kernels().panel_columns + lanes_)),
      scratch_(lowering.scratch(DType::f32, scratch_each_ * lowering.threads())) {
  Panel end = panels.back();
  end.weight_offset += round_up(end.columns, lanes_) * terms_;
  const auto pack_all = [layout = *this, filters, panels](char* memory, ThreadPool& pool) {
    pool.run(static_cast<int64_t>(panels.size()), [&](int64_t index, int /*thread*/) {
      layout.pack(filters, panels[index],
                  reinterpret_cast<uint32_t*>(memory) + layout.offset_of(panels[index]));
    });
  };
  words_ = lowering.packed(filters.weights, filters.recipe(), DType::u32, offset_of(end), pack_all);
}

void CodedPanels::pack(const Filters& filters, const Panel& panel, uint32_t* target) const {
  const DType type = filters.weights.dtype();
  const int source_bits = bits_of(type);
  const int64_t width = round_up(panel.columns, lanes_);
  // Flipping its top bit makes a signed code unsigned, and its zero point moves with it.
  const uint32_t flip = unpacked_type(type) == DType::i8 ? 1U << (source_bits - 1) : 0;
  const int64_t corner = filters.start_of(panel);
  for (int64_t term = 0; term < terms_; ++term) {
    uint32_t* words = target + term * bits_ / 32 * width;
    uint32_t* tables = target + (code_lines_ + 2 * (term / block_)) * width;
    const bool starts_block = term % block_ == 0;
    int64_t element = corner + filters.offset_of(term);
    for (int64_t j = 0; j < panel.columns; ++j, element += filters.filter_stride) {
      words[j] |= (code_at(filters.weights.data(), source_bits, element) ^ flip)
                  << (term * bits_ % 32);
      if (!starts_block) continue;
      double zero = 0;
      double scale = 0;
      filters.coding->zero.read(element, 1, &zero);
      filters.coding->scale.read(element, 1, &scale);
      const float entries[] = {static_cast<float>(zero + flip),
                               static_cast<float>(scale * filters.scale[panel.column + j])};
      std::memcpy(tables + j, entries, sizeof(float));
      std::memcpy(tables + width + j, entries + 1, sizeof(float));
    }
  }
}

const float* CodedPanels::decode(const Frame& frame, int thread, const Panel& panel, int64_t first,
                                 int64_t count) const {
  const int64_t width = round_up(panel.columns, lanes_);
  const int64_t start = offset_of(panel);
  float* floats = frame.at(scratch_) + thread * scratch_each_;
  frame.kernels.decode_panel(
      {frame.at<uint32_t>(words_) + start, frame.at(words_) + start + code_lines_ * width, values_,
       width, block_, bits_},
      first, first + count, floats);
  return floats;
}

}  // namespace ferry::cpu
