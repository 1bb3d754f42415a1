// Activations, arithmetic and softmax that were not fused into the step before them.
#include <algorithm>

#include "cpu/rules.h"
#include "ops/broadcast.h"

namespace ferry::cpu {
namespace {

bool is_activation(const ops::Call& call) {
  return passes::activation_of(call).kind != passes::Activation::Kind::none;
}

void lower_activation(Lowering& lowering, const Job& job) {
  const Layout layout = lowering.layout_of(job.operation.inputs[0]);
  const BufferId input = lowering.read(job.operation.inputs[0], layout);
  const BufferId output = lowering.write(job.epilogue.output, layout);
  lowering.emit([=, activation = passes::activation_of(job.call),
                 count = job.call.inputs[0].count()](const Frame& frame) {
    frame.pool.run_ranges(count, 1, [&](int64_t first, int64_t last) {
      frame.kernels.activate(activation, frame.at(input) + first, frame.at(output) + first,
                             last - first);
    });
  });
}

std::optional<Arithmetic> arithmetic_of(const Node& node) {
  if (node.op == "Add" || node.op == "Sum") return Arithmetic::add;
  if (node.op == "Sub") return Arithmetic::subtract;
  if (node.op == "Mul") return Arithmetic::multiply;
  if (node.op == "Div") return Arithmetic::divide;
  return std::nullopt;
}

bool is_arithmetic(const ops::Call& call) {
  return arithmetic_of(call.node) && call.inputs.size() == 2 && is_float(call.inputs[0].dtype());
}

void lower_arithmetic(Lowering& lowering, const Job& job) {
  const Shape& result = lowering.tensor(job.epilogue.output).shape();
  // Stay channels-last if an operand is, and if neither has another idea of which axis that is.
  bool wanted = false;
  bool possible = true;
  std::vector<Shape> shapes;
  for (const ValueId id : job.operation.inputs) {
    Shape& shape = shapes.emplace_back(lowering.tensor(id).shape());
    const bool same_rank = shape.size() == result.size();
    shape.insert(shape.begin(), result.size() - shape.size(), 1);
    wanted = wanted || (same_rank && lowering.layout_of(id) == Layout::channels_last);
    possible = possible && (same_rank || layouts_agree(shape));
  }
  const Layout layout = wanted && possible ? Layout::channels_last : Layout::plain;
  const auto read = [&](size_t i) {
    return lowering.read(job.operation.inputs[i],
                         job.call.shape(i).size() == result.size() ? layout : Layout::plain);
  };
  const BufferId left = read(0);
  const BufferId right = read(1);
  const BufferId output = lowering.write(job.epilogue.output, layout);
  const ops::BroadcastRows rows({stored_shape(shapes[0], layout), stored_shape(shapes[1], layout)},
                                stored_shape(result, layout));
  lowering.emit(
      [=, arithmetic = arithmetic_of(job.call.node).value_or(Arithmetic::add)](const Frame& frame) {
        frame.pool.run_ranges(rows.rows() * rows.length(), 1, [&](int64_t first, int64_t last) {
          for (int64_t count = 0; first < last; first += count) {
            const int64_t row = first / rows.length();
            const int64_t offset = first % rows.length();
            count = std::min(rows.length() - offset, last - first);
            frame.kernels.combine(
                arithmetic, frame.at(left) + rows.start(0, row) + offset * rows.step(0),
                rows.step(0), frame.at(right) + rows.start(1, row) + offset * rows.step(1),
                rows.step(1), frame.at(output) + first, count);
          }
        });
      });
}

// The layout in which the normalised elements lie side by side, if there is one.
std::optional<Layout> softmax_layout(const ops::Call& call) {
  if (call.node.op != "Softmax" && call.node.op != "LogSoftmax") return std::nullopt;
  const ops::Lanes lanes = ops::softmax_lanes(call);
  if (lanes.inner == 1) return Layout::plain;
  if (lanes.outer == call.shape(0)[0] && lanes.length == call.shape(0)[1])
    return Layout::channels_last;
  return std::nullopt;
}

void lower_softmax(Lowering& lowering, const Job& job) {
  const Layout layout = softmax_layout(job.call).value_or(Layout::plain);
  const BufferId input = lowering.read(job.operation.inputs[0], layout);
  const BufferId output = lowering.write(job.epilogue.output, layout);
  lowering.emit([=, lanes = ops::softmax_lanes(job.call),
                 logarithm = job.call.node.op == "LogSoftmax"](const Frame& frame) {
    frame.pool.run_ranges(
        lanes.outer * lanes.inner, 8 * lanes.length + 64, [&](int64_t first, int64_t last) {
          for (int64_t at = first * lanes.length; at < last * lanes.length; at += lanes.length) {
            frame.kernels.softmax(frame.at(input) + at, frame.at(output) + at, lanes.length,
                                  logarithm);
          }
        });
  });
}

}  // namespace

const Rule kActivationRule{is_activation, lower_activation};
const Rule kArithmeticRule{is_arithmetic, lower_arithmetic};
const Rule kSoftmaxRule{[](const ops::Call& call) { return softmax_layout(call).has_value(); },
                        lower_softmax};

}  // namespace ferry::cpu
