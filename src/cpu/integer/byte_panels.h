// Weights that are bytes, packed in the panels that the kernel of integer products reads.
#pragma once

#include "cpu/integer/byte_image.h"

namespace ferry::cpu {

// What a code of each filter stands for, with the epilogue's scale.
std::vector<double> filter_scales(const FusedOperation& fused);

class BytePanels {
 public:
  // Neighbouring filters of one group.
  struct Panel {
    int64_t group;
    int64_t column;
    int64_t columns;
    int64_t offset;  // in words
  };

  BytePanels(CpuLowering& lowering, const ops::Call& call, const ByteImage& image,
             const IntegerKernels& kernels);

  // Gives a product its weights, and all that goes with them.
  void select(const Frame& frame, const Panel& panel, IntegerProduct& product) const;

  // A window's terms lie in runs, which start this far from its corner. Each run is padded to whole
  // quads with weights of 0, so what the kernel reads past it does no harm.
  Ints run_offsets;
  int64_t quads;

  int64_t filters;
  int64_t group_channels;
  std::vector<Panel> panels;
  // If some zero point is not 0: one filter of ones, whose product is the total of a row's codes.
  std::optional<Panel> ones;

 private:
  struct Source;

  int64_t lines() const { return static_cast<int64_t>(run_offsets.size()) * quads; }
  int64_t width_of(const Panel& panel) const { return round_up(panel.columns, lanes_); }

  // After its lines of weights, a panel has one of their totals, one of their zero points, and one
  // that starts with whether its pairs are small.
  int64_t words_in(const Panel& panel) const { return (lines() + 3) * width_of(panel); }

  void pack(const Source& source, const Panel& panel, uint32_t* target) const;

  int64_t lanes_;
  int64_t run_length_;
  BufferId words_ = kNoBuffer;
};

}  // namespace ferry::cpu
