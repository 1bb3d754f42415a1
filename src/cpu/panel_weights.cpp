#include "cpu/panel_weights.h"

#include <algorithm>

namespace ferry::cpu {
namespace {

PanelProduct columns_of(PanelProduct product, int64_t first, int64_t count) {
  product.columns = count;
  product.output += first;
  if (product.bias != nullptr) product.bias += first;
  if (product.residual != nullptr) product.residual += first;
  if (product.ahead != nullptr) product.ahead += first * product.ahead_floats;
  product.ahead_floats *= count;
  return product;
}

Filters as_filters(CpuLowering& lowering, ValueId weights, const Shape& shape) {
  Filters filters;
  const Ints strides = filters.take(lowering, weights, shape);
  filters.count = shape[0] * shape[1];
  filters.groups = shape[0];
  filters.channels = shape[2];
  filters.group_stride = strides[0];
  filters.filter_stride = strides[1];
  filters.channel_stride = strides[2];
  filters.scale.assign(filters.count, 1);
  return filters;
}

}  // namespace

PanelWeights::PanelWeights(CpuLowering& lowering, const Filters& filters, int64_t most_rows)
    : panels_(divide_filters(filters, lowering.kernels())) {
  if (CodedPanels::can_hold(filters)) {
    coded_.emplace(lowering, filters, panels_);
  } else if (PairedPanels::are_wanted(lowering, filters)) {
    paired_.emplace(lowering, filters, panels_, most_rows);
  } else {
    floats_ = pack_panels(lowering, filters, panels_);
  }
}

// A block's slice stays in a core's own cache, beside its panel and the one that comes next.
int64_t PanelWeights::slice_length(int64_t terms) const {
  const int64_t longest = coded_ ? kCodedSlice : paired_ ? kLongestSlice : kLongestSlice / 2;
  return terms <= longest ? terms : round_up(ceil_div(terms, ceil_div(terms, longest)), 2);
}

const float* PanelWeights::at(const Frame& frame, const Panel& panel, int64_t term) const {
  if (paired_) return paired_->at(frame, panel, term);
  return frame.at(floats_) + panel.weight_offset +
         term * round_up(panel.columns, frame.kernels.lanes);
}

void PanelWeights::multiply(const Frame& frame, int thread, Range range,
                            const PanelProduct& product, int64_t first_term) const {
  const int64_t length = slice_length(product.terms);
  for (int64_t done = 0; done < product.terms; done += length) {
    const int64_t term = first_term + done;
    PanelProduct slice = slice_of(product, done, length);
    if (paired_) slice = paired_->prepare(frame, thread, slice);
    for (const Panel* panel = range.first; panel <= range.last; ++panel) {
      PanelProduct part = columns_of(slice, panel->column - range.first->column, panel->columns);
      if (part.ahead == nullptr && !coded_) {
        part.ahead = panel < range.last              ? at(frame, panel[1], term)
                     : done + length < product.terms ? at(frame, *range.first, term + length)
                                                     : range.then;
        part.ahead_floats = part.terms * part.columns;
      }
      part.weights = coded_ ? coded_->decode(frame, thread, *panel, term, part.terms)
                            : at(frame, *panel, term);
      paired_ ? paired_->multiply(frame, thread, part) : frame.kernels.multiply_panel(part);
    }
  }
}

PackedMatrices::PackedMatrices(CpuLowering& lowering, ValueId weights, const Shape& shape,
                               int64_t most_rows)
    : weights_(lowering, as_filters(lowering, weights, shape), most_rows),
      panels_each_(static_cast<int64_t>(weights_.panels().size()) / shape[0]) {}

void PackedMatrices::add_product(const Frame& frame, int thread, int64_t matrix,
                                 const Rows& rows) const {
  const Panel* first = &weights_.panels()[matrix * panels_each_];
  const PanelWeights::Range range{first, first + panels_each_ - 1};
  PanelProduct product = rows.times(nullptr, 0, range.columns());
  product.adds = true;
  weights_.multiply(frame, thread, range, product);
}

}  // namespace ferry::cpu
