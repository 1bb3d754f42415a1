// Weights rounded to bfloat16, packed in panels of pairs as kernels/pairs.h has them. With that
// header's kernels, a product rounds its rows too. Without them, it widens a few terms of a panel
// just before it uses them.
#pragma once

#include "cpu/panels.h"

namespace ferry::cpu {

// A slice must start at an even term, and have no more than kLongestSlice.
class PairedPanels {
 public:
  // Weights that change, or that are codes, are never rounded.
  static bool are_wanted(const CpuLowering& lowering, const Filters& filters);

  // It takes scratch for the next step that is emitted.
  PairedPanels(CpuLowering& lowering, const Filters& filters, const std::vector<Panel>& panels,
               int64_t most_rows);

  // The slice as multiply() takes it for any panel, until this thread asks again.
  PanelProduct prepare(const Frame& frame, int thread, PanelProduct slice) const;

  // Where a panel's pairs lie, from term number `first` on.
  const float* at(const Frame& frame, const Panel& panel, int64_t first) const {
    return frame.at(pairs_) + offset_of(panel) + first / 2 * round_up(panel.columns, lanes_);
  }

  // The slice's weights are pairs.
  void multiply(const Frame& frame, int thread, const PanelProduct& slice) const;

 private:
  int64_t offset_of(const Panel& panel) const {
    return panel.weight_offset / terms_ * ceil_div(terms_, 2);
  }
  float* scratch(const Frame& frame, int thread) const {
    return frame.at(scratch_) + thread * scratch_each_;
  }

  const PairKernels* pair_kernels_;
  int64_t lanes_;
  int64_t terms_;
  int64_t scratch_each_;
  BufferId scratch_;
  BufferId pairs_ = kNoBuffer;
};

}  // namespace ferry::cpu
