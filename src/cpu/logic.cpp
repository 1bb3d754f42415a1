// Comparing floats, and choosing among them.
#include <functional>

#include "cpu/broadcast_arithmetic.h"
#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

using Boolean = uint8_t;  // any byte but 0 is true

template <class T>
constexpr DType kTypeOf = std::is_same_v<T, Boolean> ? DType::boolean : DType::f32;

// An operand along one run of a broadcast.
template <class T>
struct Run {
  const T* values;
  int64_t step;

  T operator[](int64_t i) const { return values[i * step]; }
};

// Calls body(y, count, operands...) for runs that together cover the fused operation's output.
template <class Result, class... Operands, class Body, size_t... Index>
void emit_runs(CpuLowering& lowering, const FusedOperation& fused, Body body,
               std::index_sequence<Index...> /*all*/) {
  const Tensor& result = lowering.tensor(fused.epilogue.output);
  const ops::BroadcastRows rows({fused.call.shape(Index)...}, result.shape());
  const std::array inputs{lowering.read_as(fused.operation.inputs[Index], kTypeOf<Operands>)...};
  const BufferId output = lowering.write(fused.epilogue.output, Layout::plain);
  lowering.emit([=, total = result.count()](const Frame& frame) {
    frame.pool.run_ranges(total, 2, [&](int64_t first, int64_t last) {
      for_each_run(rows, first, last, [&](int64_t at, int64_t count, auto start_of) {
        body(frame.at<Result>(output) + at, count,
             Run<Operands>{frame.at<Operands>(inputs[Index]) + start_of(Index),
                           rows.step(Index)}...);
      });
    });
  });
}

template <class Relation>
void lower_relation(CpuLowering& lowering, const FusedOperation& fused) {
  const auto compare = [](Boolean* y, int64_t count, Run<float> a, Run<float> b) {
    for (int64_t i = 0; i < count; ++i) y[i] = static_cast<Boolean>(Relation()(a[i], b[i]));
  };
  emit_runs<Boolean, float, float>(lowering, fused, compare, std::make_index_sequence<2>());
}

struct RelationRow {
  const char* operators;
  decltype(Rule::lower) lower;
};

constexpr RelationRow kRelations[] = {
    {"Equal", lower_relation<std::equal_to<>>},
    {"Greater", lower_relation<std::greater<>>},
    {"GreaterOrEqual", lower_relation<std::greater_equal<>>},
    {"Less", lower_relation<std::less<>>},
    {"LessOrEqual", lower_relation<std::less_equal<>>},
};

bool is_comparison(const ops::Call& call) {
  return ops::row_for(call.node, kRelations) != nullptr && is_float(call.inputs[0].dtype());
}

void lower_comparison(CpuLowering& lowering, const FusedOperation& fused) {
  ops::row_for(fused.call.node, kRelations)->lower(lowering, fused);
}

bool is_where(const ops::Call& call) { return is_float(call.inputs[1].dtype()); }

void lower_where(CpuLowering& lowering, const FusedOperation& fused) {
  const auto choose = [](float* y, int64_t count, Run<Boolean> test, Run<float> a, Run<float> b) {
    // By index, since a branch on the data could not be predicted.
    for (int64_t i = 0; i < count; ++i) y[i] = std::array{b[i], a[i]}[test[i] != 0 ? 1 : 0];
  };
  emit_runs<float, Boolean, float, float>(lowering, fused, choose, std::make_index_sequence<3>());
}

}  // namespace

const Rule kComparisonRule{is_comparison, lower_comparison};
const Rule kWhereRule{is_where, lower_where};

}  // namespace ferry::cpu
