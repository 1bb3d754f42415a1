#include <cmath>

#include "core/progress.h"
#include "ops/families.h"
#include "ops/training/layers.h"
#include "ops/window.h"

namespace ferry::ops {
namespace {

Types infer_pool(const Call& call) {
  if (call.node.op != "MaxPool") call.require_float(0);
  const Window window = window_of(call);
  const Shape shape = window.output_shape(call.shape(0)[0], call.shape(0)[1]);
  return {{call.inputs[0].dtype(), shape}, {DType::i64, shape}};
}

// Sets each element of `out` to summarise(an input plane, the window's offsets in it).
template <class Summarise>
void pool(const Call& call, const Tensor& out, Summarise summarise) {
  const Window window = window_of(call);
  const Tensor x = call.inputs[0].converted(DType::f64);
  const Tensor y = is_float(out.dtype()) ? out : Tensor(DType::f64, out.shape());
  const int64_t planes = size_between(call.shape(0), 0, 2);
  const int64_t in_plane = x.count() / planes;
  const int64_t out_plane = out.count() / planes;
  Ints offsets;
  for (int64_t position = 0; position < out_plane; ++position) {
    window.locate_taps(position, offsets);
    for (int64_t plane = 0; plane < planes; ++plane)
      y.data<double>()[plane * out_plane + position] =
          summarise(x.data<double>() + plane * in_plane, offsets);
    progress::beat();
  }
  if (y.data() != out.data()) out.assign(y);
}

void run_max_pool(const Call& call, const Outputs& out) {
  pool(call, out[0], [](const double* plane, const Ints& offsets) {
    const int64_t best = training::offset_of_largest(plane, offsets);
    return best < 0 ? -HUGE_VAL : plane[best];
  });
  if (out.size() == 1) return;
  pool(call, out[1], [](const double* plane, const Ints& offsets) {
    return static_cast<double>(training::offset_of_largest(plane, offsets));
  });
  // Indices count through the whole input. With storage_order, they are column-major in a plane.
  const Shape sides(call.shape(0).begin() + 2, call.shape(0).end());
  const int64_t in_plane = element_count(sides);
  const int64_t out_plane = size_between(out[1].shape(), 2, call.shape(0).size());
  const bool column_major = call.node.integer("storage_order", 0) != 0;
  for (int64_t i = 0; i < out[1].count(); ++i) {
    int64_t& index = out[1].data<int64_t>()[i];
    int64_t rest = column_major ? std::exchange(index, 0) : 0;
    for (auto side = sides.rbegin(); column_major && side != sides.rend(); rest /= *side++)
      index = index * *side + rest % *side;
    index += i / out_plane * in_plane;
  }
}

void run_lp_pool(const Call& call, const Outputs& out) {
  const auto p = static_cast<double>(call.node.integer("p", 2));
  pool(call, out[0], [&](const double* plane, const Ints& offsets) {
    double sum = 0;
    for (const int64_t offset : offsets)
      sum += offset < 0 ? 0 : std::pow(std::fabs(plane[offset]), p);
    return std::pow(sum, 1 / p);
  });
}

void run_average_pool(const Call& call, const Outputs& out) {
  const int64_t least_counted =
      call.node.integer("count_include_pad", 0) != 0 ? Window::kInPadding : 0;
  pool(call, out[0], [&](const double* plane, const Ints& offsets) {
    double sum = 0;
    double count = 0;
    for (const int64_t offset : offsets) {
      if (offset >= 0) sum += plane[offset];
      if (offset >= least_counted) ++count;
    }
    return sum / count;
  });
}

// MaxPool's indices count through the whole batch, so nothing is said of them.
Carriage carry_pool(const Call& call, size_t /*rank*/) {
  return keeping_axes(window_of(call).labels(1));
}

}  // namespace

void declare_pooling(Table& table) {
  table.push_back({"AveragePool",
                   1,
                   {1, 1},
                   "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
                   Kind::computes,
                   infer_pool,
                   run_average_pool,
                   carry_pool});
  table.back().gradient = training::average_pool_gradient;
  table.back().summary = Summary::mean;
  table.back().near_zero = NearZero::stays_tiny;
  table.push_back({"LpPool",
                   2,
                   {1, 1},
                   "auto_pad ceil_mode dilations kernel_shape p pads strides",
                   Kind::computes,
                   infer_pool,
                   run_lp_pool,
                   carry_pool});
  table.back().gradient = training::lp_pool_gradient;
  table.push_back({"MaxPool",
                   1,
                   {1, 1, 2},
                   "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
                   Kind::computes,
                   infer_pool,
                   run_max_pool,
                   carry_pool});
  table.back().summary = Summary::maximum;
  table.back().near_zero = NearZero::stays_tiny;
  table.back().gradient = training::max_pool_gradient;
  training::declare_after_max_pool(table);
}

}  // namespace ferry::ops
