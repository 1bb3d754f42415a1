// A layer's packed weights, be they floats, bfloat16 or codes, and how rows are multiplied by them.
#pragma once

#include "cpu/coded_panels.h"
#include "cpu/paired_panels.h"

namespace ferry::cpu {

class PanelWeights {
 public:
  // Some of the panels, all of one group.
  struct Range {
    const Panel* first;
    const Panel* last;
    const float* then = nullptr;  // the weights that come next, unless they follow these

    int64_t columns() const { return last->column + last->columns - first->column; }
  };

  // It takes scratch for the next step that is emitted.
  PanelWeights(CpuLowering& lowering, const Filters& filters, int64_t most_rows);

  const std::vector<Panel>& panels() const { return panels_; }
  bool are_floats() const { return floats_ != kNoBuffer; }

  // `product` has all the range's columns and no weights. Its terms are the panels' from number
  // `first_term` on, which is even. What it has `ahead` is `ahead_floats` for each column.
  void multiply(const Frame& frame, int thread, Range range, const PanelProduct& product,
                int64_t first_term = 0) const;

 private:
  int64_t slice_length(int64_t terms) const;
  const float* at(const Frame& frame, const Panel& panel, int64_t term) const;

  std::vector<Panel> panels_;
  // One of these three holds the weights.
  BufferId floats_ = kNoBuffer;
  std::optional<PairedPanels> paired_;
  std::optional<CodedPanels> coded_;
};

// Weight matrices of one size, for a rule that divides its own work.
class PackedMatrices {
 public:
  // The value is seen in `shape`: the matrices, their columns, and then their rows.
  PackedMatrices(CpuLowering& lowering, ValueId weights, const Shape& shape, int64_t most_rows);

  // Adds `rows` times one matrix to their output, on this thread.
  void add_product(const Frame& frame, int thread, int64_t matrix, const Rows& rows) const;

 private:
  PanelWeights weights_;
  int64_t panels_each_;
};

}  // namespace ferry::cpu
