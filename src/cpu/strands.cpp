// Operators that take each run of neighbouring elements together: softmax, and dividing a row by
// its norm.
#include <algorithm>
#include <cmath>

#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

// The layout in which the normalised elements lie side by side, if there is one.
std::optional<Layout> softmax_layout(const ops::Call& call) {
  const ops::Strands strands = ops::softmax_strands(call);
  if (strands.inner == 1) return Layout::plain;
  if (strands.outer == call.shape(0)[0] && strands.length == call.shape(0)[1])
    return Layout::channels_last;
  return std::nullopt;
}

bool has_softmax_layout(const ops::Call& call) { return softmax_layout(call).has_value(); }

void lower_softmax(CpuLowering& lowering, const FusedOperation& fused) {
  const Layout layout = softmax_layout(fused.call).value_or(Layout::plain);
  const BufferId input = lowering.read(fused.operation.inputs[0], layout);
  const BufferId output = lowering.write(fused.epilogue.output, layout);
  lowering.emit(
      [=, strands = ops::softmax_strands(fused.call),
       logarithm = ops::operator_of(fused.call.node).gives_logarithms](const Frame& frame) {
        frame.pool.run_ranges(strands.outer * strands.inner, 8 * strands.length + 64,
                              [&](int64_t first, int64_t last) {
                                const int64_t at = first * strands.length;
                                frame.kernels.softmax(frame.at(input) + at, frame.at(output) + at,
                                                      last - first, strands.length, logarithm);
                              });
      });
}

bool is_row_norm(const ops::Call& call) {
  return is_float(call.inputs[0].dtype()) && call.inputs[0].rank() == 2 &&
         call.node.string("norm", "MAX") != "MAX";
}

// Counts of words are nearly all zero, so those are passed over.
void divide_by_norm(const float* x, float* y, int64_t length, bool squares) {
  double norm = 0;
  for (int64_t i = 0; i < length; ++i) {
    if (const double value = x[i]; value != 0) norm += squares ? value * value : std::fabs(value);
  }
  if (squares) norm = std::sqrt(norm);
  for (int64_t i = 0; i < length; ++i)
    y[i] = x[i] == 0 && !std::isnan(norm) ? x[i] : static_cast<float>(x[i] / norm);
}

void lower_row_norm(CpuLowering& lowering, const FusedOperation& fused) {
  const BufferId input = lowering.read(fused.operation.inputs[0], Layout::plain);
  const BufferId output = lowering.write(fused.epilogue.output, Layout::plain);
  lowering.emit([=, rows = fused.call.shape(0)[0], length = fused.call.shape(0)[1],
                 squares = fused.call.node.string("norm", "") == "L2"](const Frame& frame) {
    frame.pool.run_ranges(rows, 4 * length + 16, [&](int64_t first, int64_t last) {
      for (int64_t at = first * length; at < last * length; at += length)
        divide_by_norm(frame.at(input) + at, frame.at(output) + at, length, squares);
    });
  });
}

}  // namespace

const Rule kSoftmaxRule{has_softmax_layout, lower_softmax};
const Rule kRowNormRule{is_row_norm, lower_row_norm};

}  // namespace ferry::cpu
