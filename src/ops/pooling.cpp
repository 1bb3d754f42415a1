#include <cmath>

#include "core/progress.h"
#include "ops/families.h"
#include "ops/window.h"

namespace ferry::ops {
namespace {

Types infer_pool(const Call& call) {
  const Window window = window_of(call);
  return {{call.inputs[0].dtype(), window.output_shape(call.shape(0)[0], call.shape(0)[1])}};
}

template <class Summarise>
void pool(const Call& call, const Tensor& out, Summarise summarise) {
  const Window window = window_of(call);
  const int64_t planes = size_between(call.shape(0), 0, 2);
  const int64_t in_plane = call.inputs[0].count() / planes;
  const int64_t out_plane = out.count() / planes;
  Ints offsets;
  for (int64_t position = 0; position < out_plane; ++position) {
    window.locate_taps(position, offsets);
    for (int64_t plane = 0; plane < planes; ++plane) {
      out.data<double>()[plane * out_plane + position] =
          summarise(call.inputs[0].data<double>() + plane * in_plane, offsets);
    }
    progress::beat();
  }
}

void run_max_pool(const Call& call, const Outputs& out) {
  pool(call, out[0], [](const double* plane, const Ints& offsets) {
    double largest = -HUGE_VAL;
    for (const int64_t offset : offsets) {
      if (offset >= 0 && (plane[offset] > largest || std::isnan(plane[offset])))
        largest = plane[offset];
    }
    return largest;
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

}  // namespace

void declare_pooling(Table& table) {
  table.push_back({"AveragePool",
                   1,
                   {1, 1},
                   "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
                   Kind::computes,
                   infer_pool,
                   run_average_pool});
  table.push_back({"MaxPool",
                   1,
                   {1, 1},
                   "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
                   Kind::computes,
                   infer_pool,
                   run_max_pool});
}

}  // namespace ferry::ops
