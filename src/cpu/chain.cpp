#include "cpu/chain.h"

#include <algorithm>

#include "cpu/rules.h"
#include "lowering/chain_order.h"
#include "passes/group.h"
#include "runtime/subnormal_mode.h"

namespace ferry::cpu {
namespace {

// `spare` is an input that nothing else needs, and that is dense in `order`.
ChainRunner runner_for(CpuLowering& lowering, const passes::Chain& chain, const Order& order,
                       bool keeps_rows, ValueId spare = passes::kNoValue) {
  std::vector<View> inputs;
  inputs.reserve(chain.inputs.size());
  for (const ValueId id : chain.inputs)
    inputs.push_back(chain_operand(lowering, id, chain.shape, order));
  std::vector<ChainRunner::Result> results;
  for (const auto& [id, instruction] : chain.outputs) {
    const bool is_last = static_cast<size_t>(instruction) + 1 == chain.instructions.all.size();
    if (is_last && spare != passes::kNoValue && lowering.type_of(id) == DType::f32) {
      lowering.define(id, lowering.view(spare));
    } else {
      lowering.keep(lowering.output(id, order).buffer);
    }
    results.push_back({instruction, lowering.view(id)});
  }
  return {chain.instructions, inputs, results, order, keeps_rows};
}

void lower_elementwise(CpuLowering& lowering, const FusedOperation& fused) {
  const Shape& shape = lowering.tensor(fused.epilogue.output).shape();
  emit_chain(lowering, passes::chain_of(fused.operation, fused.call, shape));
}

}  // namespace

View chain_operand(CpuLowering& lowering, ValueId id, const Shape& shape, const Order& order) {
  const size_t missing = shape.size() - lowering.tensor(id).shape().size();
  Order own;
  for (const size_t axis : order) {
    if (axis >= missing) own.push_back(axis - missing);
  }
  const bool is_constant = lowering.tensor(id).has_data();
  View view = (is_constant ? lowering.dense(id, own) : lowering.view(id)).broadcast(shape);
  const size_t innermost = lowering::innermost_axis(shape, order);
  if (innermost < shape.size() && view.strides[innermost] != 0 && view.strides[innermost] != 1)
    view = lowering.dense(id, own).broadcast(shape);
  lowering.keep(view.buffer);
  return view;
}

void emit_chain(CpuLowering& lowering, const passes::Chain& chain) {
  lowering.flush_subnormals(false);
  emit_runner(lowering, runner_for(lowering, chain, lowering::chain_order(lowering, chain), false),
              element_count(chain.shape));
}

void emit_runner(CpuLowering& lowering, ChainRunner runner, int64_t count) {
  lowering.emit([count, runner = std::move(runner)](const Frame& frame) {
    constexpr int64_t kGrain = 64;  // so that tasks share no cache line, and vectors cross none
    frame.pool.run_ranges(ceil_div(count, kGrain), kGrain * runner.cost(),
                          [&](int64_t first, int64_t last) {
                            runner.run(frame, first * kGrain, std::min(last * kGrain, count));
                          });
  });
}

Tail::Tail(CpuLowering& lowering, const FusedOperation& fused, Layout layout)
    : activation_(fused.epilogue.activation), output_(lowering.view(fused.epilogue.output).buffer) {
  const Shape& shape = lowering.tensor(fused.epilogue.output).shape();
  const Order order = order_in(layout, shape);
  if (!shape.empty()) width_ = shape[order.back()];
  if (!fused.tail) return;
  runner_ = runner_for(lowering, fused.tail->chain, order, true,
                       fused.tail->keeps_input ? passes::kNoValue : fused.epilogue.output);
}

void Tail::operator()(const Frame& frame, int64_t row, int64_t rows, int64_t column,
                      int64_t columns) const {
  if (columns == width_) return (*this)(frame, row * width_, (row + rows) * width_);
  for (int64_t i = row; is_more_than_clamp(activation_) && i < row + rows; ++i) {
    float* values = frame.at(output_) + i * width_ + column;
    frame.kernels.activate(activation_, values, values, columns);
  }
  if (runner_.is_empty()) return;
  const runtime::SubnormalMode mode(false);
  runner_.run_rows(frame, row, rows, column, columns);
}

void Tail::operator()(const Frame& frame, int64_t first, int64_t last) const {
  float* values = frame.at(output_) + first;
  if (is_more_than_clamp(activation_))
    frame.kernels.activate(activation_, values, values, last - first);
  if (runner_.is_empty()) return;
  const runtime::SubnormalMode mode(false);
  runner_.run(frame, first, last);
}

const Rule kElementwiseRule{passes::is_chainable, lower_elementwise};

}  // namespace ferry::cpu
