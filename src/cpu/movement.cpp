// Views cost nothing. Operators that only move elements run their own kernels on the buffers.
#include "ops/movement.h"

#include <algorithm>
#include <numeric>

#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

void lower_view(Lowering& lowering, const Job& job) {
  lowering.alias(job.epilogue.output, job.operation.inputs[0]);
}

bool moves_floats(const ops::Call& call, std::string_view op) {
  return call.node.op == op && is_float(call.inputs[0].dtype());
}

// Copies lines along the last of a view's axes, of which there are at least two.
void copy_lines(const ops::StridedView& view, const float* source, float* target, int64_t first,
                int64_t last) {
  const size_t inner = view.shape.size() - 1;
  const int64_t length = view.shape[inner];
  const int64_t step = view.strides[inner];
  for (int64_t line = first; line < last;) {
    int64_t at = 0;
    int64_t rest = line;
    for (size_t axis = inner; axis-- > 0; rest /= view.shape[axis])
      at += rest % view.shape[axis] * view.strides[axis];
    const int64_t end = std::min(last, round_up(line + 1, view.shape[inner - 1]));
    for (; line < end; ++line, at += view.strides[inner - 1]) {
      float* y = target + line * length;
      if (step == 1) {
        std::copy_n(source + at, length, y);
      } else {
        for (int64_t i = 0; i < length; ++i) y[i] = source[at + i * step];
      }
    }
  }
}

void lower_transpose(Lowering& lowering, const Job& job) {
  const ValueId from = job.operation.inputs[0];
  const Shape& shape = job.call.shape(0);
  // Moving the channels last, or back, only gives another name to the channels-last layout.
  Ints axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  const Ints order = ops::transposed_view(job.call, axes).strides;
  if (order == stored_shape(axes, Layout::channels_last))
    return lowering.alias(job.epilogue.output, from, Layout::plain, Layout::channels_last);
  if (stored_shape(order, Layout::channels_last) == axes)
    return lowering.alias(job.epilogue.output, from, Layout::channels_last, Layout::plain);

  const ops::StridedView view = ops::transposed_view(job.call, row_major_strides(shape));
  const BufferId input = lowering.read(from, Layout::plain);
  const BufferId output = lowering.write(job.epilogue.output, Layout::plain);
  lowering.emit([=, lines = job.call.inputs[0].count() / view.shape.back()](const Frame& frame) {
    frame.pool.run_ranges(lines, view.shape.back(), [&](int64_t first, int64_t last) {
      copy_lines(view, frame.at(input), frame.at(output), first, last);
    });
  });
}

void lower_concat(Lowering& lowering, const Job& job) {
  const std::vector<ValueId>& parts = job.operation.inputs;
  const Shape& result = lowering.tensor(job.epilogue.output).shape();
  size_t axis = ops::resolve_axis(job.call.node.integer("axis"), job.call.inputs[0].rank());
  const bool joins_channels = axis == 1 && std::any_of(parts.begin(), parts.end(), [&](ValueId id) {
                                return lowering.layout_of(id) == Layout::channels_last;
                              });
  const Layout layout = joins_channels ? Layout::channels_last : Layout::plain;
  if (joins_channels) axis = result.size() - 1;
  const int64_t rows = size_between(stored_shape(result, layout), 0, axis);
  const int64_t width = lowering.tensor(job.epilogue.output).count() / rows;
  std::vector<std::pair<BufferId, int64_t>> inputs;
  inputs.reserve(parts.size());
  for (const ValueId id : parts)
    inputs.emplace_back(lowering.read(id, layout), lowering.tensor(id).count() / rows);
  const BufferId output = lowering.write(job.epilogue.output, layout);
  lowering.emit([=](const Frame& frame) {
    frame.pool.run_ranges(rows, width, [&](int64_t first, int64_t last) {
      float* target = frame.at(output) + first * width;
      for (int64_t row = first; row < last; ++row) {
        for (const auto& [input, length] : inputs)
          target = std::copy_n(frame.at(input) + row * length, length, target);
      }
    });
  });
}

bool is_movement(const ops::Call& call) {
  return ops::operator_of(call.node).kind == ops::Kind::moves;
}

Tensor view_of(const Tensor& declared, const char* data) {
  return Tensor::view(storage_type(declared.dtype(), Precision::float32), declared.shape(), data);
}

void lower_movement(Lowering& lowering, const Job& job) {
  std::vector<BufferId> inputs;
  for (const ValueId id : job.operation.inputs) inputs.push_back(lowering.read(id, Layout::plain));
  std::vector<std::pair<Tensor, BufferId>> outputs;
  for (const ValueId id : job.operation.outputs)
    outputs.emplace_back(lowering.tensor(id), lowering.write(id, Layout::plain));
  lowering.emit([inputs, outputs, declared = job.call](const Frame& frame) {
    ops::Call call = declared;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (call.has(i)) call.inputs[i] = view_of(call.inputs[i], frame.at<char>(inputs[i]));
    }
    ops::Outputs results;
    for (const auto& [type, buffer] : outputs)
      results.push_back(view_of(type, frame.at<char>(buffer)));
    ops::evaluate(call, {}, results);
  });
}

}  // namespace

const Rule kViewRule{
    [](const ops::Call& call) { return ops::operator_of(call.node).kind == ops::Kind::views; },
    lower_view};
const Rule kTransposeRule{[](const ops::Call& call) { return moves_floats(call, "Transpose"); },
                          lower_transpose};
const Rule kConcatRule{[](const ops::Call& call) { return moves_floats(call, "Concat"); },
                       lower_concat};
const Rule kMovementRule{is_movement, lower_movement};

}  // namespace ferry::cpu
