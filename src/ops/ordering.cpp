// Operators that rank or accumulate the elements along one axis.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/progress.h"
#include "ops/families.h"
#include "ops/gradients/rules.h"
#include "ops/normalization.h"

namespace ferry::ops {
namespace {

// NaN counts as the largest, as in NumPy and PyTorch.
template <class T>
bool is_below(T a, T b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

// Calls visit(strand, positions) with the positions of a strand's `count` best elements, best
// first.
template <class T, class Visit>
void rank_typed(const Tensor& x, const Strands& strands, int64_t count, bool largest,
                bool last_wins, const Visit& visit) {
  Ints positions(strands.length);
  for (int64_t strand = 0; strand < strands.count(); ++strand) {
    const T* values = x.data<T>() + strands.start(strand);
    std::iota(positions.begin(), positions.end(), 0);
    std::partial_sort(
        positions.begin(), positions.begin() + count, positions.end(), [&](int64_t i, int64_t j) {
          const T a = values[i * strands.inner];
          const T b = values[j * strands.inner];
          return is_below(a, b) ? !largest : is_below(b, a) ? largest : last_wins ? i > j : i < j;
        });
    visit(strand, positions);
    progress::beat();
  }
}

void rank_strands(const Tensor& x, const Strands& strands, int64_t count, bool largest,
                  bool last_wins, const std::function<void(int64_t, const Ints&)>& visit) {
  if (is_float(x.dtype())) return rank_typed<double>(x, strands, count, largest, last_wins, visit);
  rank_typed<int64_t>(x, strands, count, largest, last_wins, visit);
}

Types infer_arg_extreme(const Call& call) {
  Shape shape = call.shape(0);
  const size_t axis = resolve_axis(call.node.integer("axis", 0), call.inputs[0].rank());
  if (std::exchange(shape[axis], 1) == 0) misfit({"It has no elements to choose from."});
  if (call.node.integer("keepdims", 1) == 0)
    shape.erase(shape.begin() + static_cast<int64_t>(axis));
  return {{DType::i64, shape}};
}

void run_arg_extreme(const Call& call, const Outputs& out) {
  rank_strands(call.inputs[0], strands_along(call.shape(0), call.node.integer("axis", 0)), 1,
               call.node.op == "ArgMax", call.node.integer("select_last_index", 0) != 0,
               [&](int64_t strand, const Ints& best) { out[0].data<int64_t>()[strand] = best[0]; });
}

Carriage carry_arg_extreme(const Call& call, size_t rank) {
  return reducing(axis_mask({call.node.integer("axis", 0)}, call.inputs[0].rank()), rank);
}

Types infer_hardmax(const Call& call) {
  call.require_float(0);
  softmax_strands(call);
  return {call.inputs[0].type()};
}

void run_hardmax(const Call& call, const Outputs& out) {
  const Strands strands = softmax_strands(call);
  std::fill_n(out[0].data<double>(), out[0].count(), 0);
  rank_strands(call.inputs[0], strands, 1, true, false, [&](int64_t strand, const Ints& best) {
    out[0].data<double>()[strands.start(strand) + best[0] * strands.inner] = 1;
  });
}

Types infer_top_k(const Call& call) {
  Shape shape = call.shape(0);
  int64_t& size = shape[resolve_axis(call.node.integer("axis", -1), call.inputs[0].rank())];
  const Ints k =
      call.node.has("k") ? Ints{call.node.integer("k")} : call.list("", 1).value_or(Ints{});
  if (k.size() != 1 || k[0] < 0 || k[0] > size)
    misfit({"Its k must be one number from 0 to ", size, "."});
  size = k[0];
  return {{call.inputs[0].dtype(), shape}, {DType::i64, shape}};
}

void run_top_k(const Call& call, const Outputs& out) {
  const Strands from = strands_along(call.shape(0), call.node.integer("axis", -1));
  const Strands to = strands_along(out[0].shape(), call.node.integer("axis", -1));
  rank_strands(call.inputs[0], from, to.length, call.node.integer("largest", 1) != 0, false,
               [&](int64_t strand, const Ints& best) {
                 for (int64_t i = 0; i < to.length; ++i) {
                   const int64_t place = to.start(strand) + i * to.inner;
                   std::copy_n(
                       call.inputs[0].data() + 8 * (from.start(strand) + best[i] * from.inner), 8,
                       out[0].data() + 8 * place);
                   if (out.size() > 1) out[1].data<int64_t>()[place] = best[i];
                 }
               });
}

// With k as long as the axis, this is a sort, which a later layer may undo.
Carriage carry_top_k(const Call& call, size_t rank) {
  return {{axes_but(rank, call.node.integer("axis", -1), kUnknown)},
          std::vector(2, first_axes(rank)),
          Arithmetic::other,
          {1}};
}

Types infer_accumulation(const Call& call) {
  if (call.inputs[1].count() != 1) misfit({"Its axis must be a single number."});
  strands_along(call.shape(0), call.constant(1).to_ints()[0]);
  return {call.inputs[0].type()};
}

template <class T>
void accumulate_strands(const Call& call, const Tensor& out) {
  const Strands strands = strands_along(call.shape(0), call.inputs[1].to_ints()[0]);
  const bool exclusive = call.node.integer("exclusive", 0) != 0;
  const bool reverse = call.node.integer("reverse", 0) != 0;
  const bool multiplies = call.node.op == "CumProd";
  for (int64_t strand = 0; strand < strands.count(); ++strand) {
    T total = multiplies ? 1 : 0;
    for (int64_t i = 0; i < strands.length; ++i) {
      const int64_t place =
          strands.start(strand) + (reverse ? strands.length - 1 - i : i) * strands.inner;
      const T x = call.inputs[0].data<T>()[place];
      const T before = std::exchange(total, multiplies ? total * x : total + x);
      out.data<T>()[place] = exclusive ? before : total;
    }
  }
}

void run_accumulation(const Call& call, const Outputs& out) {
  (is_float(out[0].dtype()) ? accumulate_strands<double> : accumulate_strands<uint64_t>)(call,
                                                                                         out[0]);
}

}  // namespace

void declare_ordering(Table& table) {
  for (const char* name : {"ArgMax", "ArgMin"})
    table.push_back({name,
                     1,
                     {1, 1},
                     "axis keepdims select_last_index",
                     Kind::computes,
                     infer_arg_extreme,
                     run_arg_extreme,
                     carry_arg_extreme});
  for (const auto& [name, first_opset] : {std::pair{"CumProd", 26}, std::pair{"CumSum", 11}})
    table.push_back({name,
                     first_opset,
                     {2, 2},
                     "exclusive reverse",
                     Kind::computes,
                     infer_accumulation,
                     run_accumulation,
                     [](const Call& call, size_t rank) {
                       return combining(rank, call.inputs[1].to_ints()[0]);
                     }});
  table.back().gradient = gradients::of_running_sum;
  table.push_back(
      {"Hardmax", 1, {1, 1}, "axis", Kind::computes, infer_hardmax, run_hardmax, carry_softmax});
  table.back().gradient = gradients::of_flat;
  table.push_back({"TopK",
                   1,
                   {1, 2, 2},
                   "axis k largest sorted",
                   Kind::computes,
                   infer_top_k,
                   run_top_k,
                   carry_top_k});
  table.back().gradient = gradients::of_top_k;
}

}  // namespace ferry::ops
