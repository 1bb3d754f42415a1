// Activations and arithmetic that were not fused into the step before them.
#include "cpu/broadcast_arithmetic.h"
#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

bool is_activation(const ops::Call& call) {
  return ops::activation_of(call).kind != passes::Activation::Kind::none;
}

void lower_activation(CpuLowering& lowering, const FusedOperation& fused) {
  const Layout layout = lowering.layout_of(fused.operation.inputs[0]);
  const BufferId input = lowering.read(fused.operation.inputs[0], layout);
  const BufferId output = lowering.write(fused.epilogue.output, layout);
  lowering.emit([=, activation = ops::activation_of(fused.call),
                 count = fused.call.inputs[0].count()](const Frame& frame) {
    frame.pool.run_ranges(count, 1, [&](int64_t first, int64_t last) {
      frame.kernels.activate(activation, frame.at(input) + first, frame.at(output) + first,
                             last - first);
    });
  });
}

struct ArithmeticRow {
  const char* operators;
  Arithmetic arithmetic;
};

constexpr ArithmeticRow kArithmetic[] = {
    {"Add Sum", Arithmetic::add},  {"Div", Arithmetic::divide},   {"Max", Arithmetic::maximum},
    {"Min", Arithmetic::minimum},  {"Mul", Arithmetic::multiply}, {"PRelu", Arithmetic::leak},
    {"Sub", Arithmetic::subtract},
};

bool is_arithmetic(const ops::Call& call) {
  return ops::row_for(call.node, kArithmetic) != nullptr && call.inputs.size() == 2 &&
         is_float(call.inputs[0].dtype());
}

void lower_arithmetic(CpuLowering& lowering, const FusedOperation& fused) {
  const Shape& result = lowering.tensor(fused.epilogue.output).shape();
  // The result is channels-last if an operand is, which saves a copy. An operand of lower rank must
  // then have its elements in the same order in both layouts.
  bool wanted = false;
  bool possible = true;
  std::vector<Shape> shapes;
  for (const ValueId id : fused.operation.inputs) {
    Shape& shape = shapes.emplace_back(lowering.tensor(id).shape());
    const bool same_rank = shape.size() == result.size();
    shape.insert(shape.begin(), result.size() - shape.size(), 1);
    wanted = wanted || (same_rank && lowering.layout_of(id) == Layout::channels_last);
    possible = possible && (same_rank || lowering::layouts_agree(shape));
  }
  const Layout layout = wanted && possible ? Layout::channels_last : Layout::plain;
  const auto read = [&](size_t i) {
    return lowering.read(fused.operation.inputs[i],
                         fused.call.shape(i).size() == result.size() ? layout : Layout::plain);
  };
  const BufferId left = read(0);
  const BufferId right = read(1);
  const BufferId output = lowering.write(fused.epilogue.output, layout);
  const ops::BroadcastRows rows({stored_shape(shapes[0], layout), stored_shape(shapes[1], layout)},
                                stored_shape(result, layout));
  const BroadcastArithmetic step{ops::row_for(fused.call.node, kArithmetic)->arithmetic, rows, left,
                                 right, output};
  lowering.emit([step, count = rows.rows() * rows.length()](const Frame& frame) {
    frame.pool.run_ranges(count, 1, [&](int64_t first, int64_t last) { step(frame, first, last); });
  });
}

}  // namespace

const Rule kActivationRule{is_activation, lower_activation};
const Rule kArithmeticRule{is_arithmetic, lower_arithmetic};

}  // namespace ferry::cpu
