// Quantised weights, packed in panels of codes. A product decodes a slice of a panel just before it
// uses it, so there is never a copy of them all as floats.
#pragma once

#include "cpu/panels.h"

namespace ferry::cpu {

// A slice's floats stay in cache, and 256 products of numbers up to 255 add up exactly in float32.
constexpr int64_t kCodedSlice = 256;

class CodedPanels {
 public:
  // Whether the codes have at most 8 bits, and their scales differ only among filters, or among
  // blocks of a filter's terms.
  static bool can_hold(const Filters& filters);

  // It takes scratch for the next step that is emitted.
  CodedPanels(CpuLowering& lowering, const Filters& filters, const std::vector<Panel>& panels);

  // Terms [first, first + count) of the panel, as floats that this thread may use until it asks
  // again.
  const float* decode(const Frame& frame, int thread, const Panel& panel, int64_t first,
                      int64_t count) const;

 private:
  void pack(const Filters& filters, const Panel& panel, uint32_t* target) const;

  // Where a panel starts, in words.
  int64_t offset_of(const Panel& panel) const {
    return panel.weight_offset / terms_ * (code_lines_ + 2 * ceil_div(terms_, block_));
  }

  int64_t lanes_;
  int64_t terms_;
  int64_t block_;
  int bits_;
  int64_t code_lines_;  // of words, in each panel
  const float* values_;
  int64_t scratch_each_;
  BufferId scratch_;
  BufferId words_ = kNoBuffer;
};

}  // namespace ferry::cpu
