// Convolutions, their transposes and their filters' gradients, on images with channels last. With
// each window unfolded into a row, each is a product for the whole batch. Groups are a strided
// batch of products. A depthwise convolution unfolds nothing.
#include <algorithm>

#include "cuda/rules/matrices.h"
#include "cuda/rules/rules.h"
#include "cuda/rules/strands.h"
#include "cuda/rules/windows.h"
#include "ops/training/layers.h"

namespace ferry::cuda {
namespace {

constexpr int64_t kMostUnfoldedBytes = 64 << 20;

// Whether each window is just its own pixel, so that the image is already unfolded.
bool is_pointwise(const FerryWindow& window) {
  const auto keeps = [](const FerryAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_before == 0 &&
           axis.input == axis.output;
  };
  return keeps(window.depth) && keeps(window.height) && keeps(window.width);
}

int64_t unfolded_width(const FerryWindow& window) {
  return window.channels * window.depth.kernel * window.height.kernel * window.width.kernel;
}

// The size of equal parts, of at most `most` each unless that is none.
int64_t equal_part(int64_t count, int64_t most) {
  return ceil_div(count, ceil_div(count, std::max<int64_t>(most, 1)));
}

// Some rows of a dense view, whose columns belong to one group after another.
Matrices grouped_rows(const View& view, int64_t width, int64_t groups, int64_t first,
                      int64_t count) {
  const int64_t share = width / groups;
  return {view.select({{groups, count, share}, {share, width, 1}, first * width}), false, width};
}

// Filters with channels last, as a matrix for each group with a row for each filter.
Matrices grouped_filters(const Factor& filters, int64_t groups) {
  const int64_t count = filters.view.shape[0] / groups;
  const int64_t depth = filters.view.count() / filters.view.shape[0];
  return {filters.view.select({{groups, count, depth}, {count * depth, depth, 1}}), false, depth,
          filters.unit};
}

Matrices transpose_of(Matrices matrices) {
  matrices.view = turned(matrices.view);
  matrices.transposed = !matrices.transposed;
  return matrices;
}

// An image's windows as the rows of matrices, a bounded part at a time.
class Unfolding {
 public:
  Unfolding(CudaLowering& lowering, const ops::Window& window, View image, int64_t groups)
      : all_(describe_window(
            image.type == DType::f16 ? FERRY_WINDOW_UNFOLD_HALVES : FERRY_WINDOW_UNFOLD, window,
            image.shape, groups)),
        image_(std::move(image)) {
    const int64_t width = unfolded_width(all_);
    const bool unfolds = !is_pointwise(all_);
    part_ = equal_part(all_.pixels,
                       unfolds ? kMostUnfoldedBytes / size_of(image_.type) / width : INT32_MAX);
    if (unfolds) rows_ = lowering.temporary(image_.type, {part_, width}, {0, 1});
  }

  std::vector<View> views_and(std::vector<View> others) const {
    others.insert(others.end(), {image_, rows_});
    return others;
  }

  // Calls visit(first pixel, count of pixels, matrices) once each part is unfolded.
  template <class Visit>
  void each_part(const Frame& frame, Visit visit) const {
    const bool unfolds = rows_.buffer != kNoBuffer;
    for (FerryWindow part = all_; part.first_pixel < all_.pixels; part.first_pixel += part_) {
      part.pixels = std::min(part_, all_.pixels - part.first_pixel);
      part.x = frame.at<char>(image_);
      part.y = frame.at<char>(rows_);
      if (unfolds) frame.device.launch(&FerryKernels::slide, part);
      visit(part.first_pixel, part.pixels,
            grouped_rows(unfolds ? rows_ : image_, unfolded_width(all_), all_.groups,
                         unfolds ? 0 : part.first_pixel, part.pixels));
    }
  }

 private:
  FerryWindow all_;
  View image_;
  View rows_;
  int64_t part_;
};

// The order in which depthwise kernels take weights.
Order filters_last(size_t rank) {
  Order order = row_major(rank);
  std::rotate(order.begin(), order.begin() + 1, order.end());
  return order;
}

// Whether each channel on one side goes with just one on the other.
bool is_depthwise(const Shape& filters, int64_t groups) {
  return filters[0] == groups && filters[1] == 1;
}

// Small filters do too little with each number to repay a launch that rounds it. They also tend to
// come first in a network, where all the later layers magnify an error.
DType type_for_filters(const CudaLowering& lowering, const ops::Call& call) {
  constexpr int64_t kMostUnrounded = 1 << 14;
  return call.inputs[1].count() > kMostUnrounded ? lowering.factor_type() : DType::f32;
}

bool is_convolution(const ops::Call& call) {
  return has_few_window_axes(call) && call.inputs[1].count() <= INT32_MAX;
}

void lower_convolution(CudaLowering& lowering, const FusedOperation& fused) {
  const std::vector<ValueId>& ids = fused.operation.inputs;
  const ops::Window window = ops::window_of(fused.call);
  const Order order = channels_last(fused.call.shape(0).size());
  const int64_t groups = fused.call.node.integer("group", 1);
  const View y = lowering.output(fused.epilogue.output, order);
  if (is_depthwise(fused.call.shape(1), groups)) {
    const View x = lowering.dense(ids[0], order);
    return emit_sliding(lowering, describe_window(FERRY_WINDOW_DEPTHWISE, window, x.shape), x, y,
                        lowering.dense(ids[1], filters_last(order.size())),
                        Epilogue::with_bias(lowering, fused, order, 1, false));
  }
  const std::vector<double> scale = scale_for_weights(fused);
  const Epilogue epilogue = Epilogue::with_bias(lowering, fused, order, 1, !scale.empty());
  const Epilogue stored = groups == 1 ? epilogue : Epilogue();
  const DType type = type_for_filters(lowering, fused.call);
  const Matrices filters =
      transpose_of(grouped_filters(lowering.weights(ids[1], type, order, 0, scale), groups));
  const Unfolding unfolding(lowering, window, lowering.factor(ids[0], type, order), groups);
  lowering.emit(stored.views_and(unfolding.views_and({filters.view, y})), [=](const Frame& frame) {
    unfolding.each_part(frame, [&](int64_t first, int64_t count, const Matrices& windows) {
      FerryProduct product =
          Multiplication{windows, filters, grouped_rows(y, y.shape[1], groups, first, count)}.at(
              frame);
      product.epilogue = stored.at(frame, first * y.shape[1]);
      frame.device.launch(&FerryKernels::multiply, product);
    });
  });
  if (groups > 1) epilogue.emit(lowering, y, y);
}

// Each input pixel makes a whole window. Those are then folded, a few images at a time.
void emit_folding(CudaLowering& lowering, const FerryWindow& all, const View& x,
                  const Matrices& filters, const View& y, const Epilogue& epilogue) {
  const int64_t images = x.shape[0];
  const int64_t windows = all.pixels / images;
  const int64_t width = unfolded_width(all);
  const int64_t part = equal_part(images, kMostUnfoldedBytes / 4 / width / windows);
  const View unfolded = lowering.temporary(DType::f32, {part * windows, width}, {0, 1});
  lowering.emit(epilogue.views_and({x, filters.view, unfolded, y}), [=](const Frame& frame) {
    const int64_t image_elements = y.count() / images;
    for (int64_t first = 0; first < images; first += part) {
      const int64_t count = std::min(part, images - first);
      const Multiplication product{
          grouped_rows(x, x.shape[1], all.groups, first * windows, count * windows), filters,
          grouped_rows(unfolded, width, all.groups, 0, count * windows)};
      frame.device.launch(&FerryKernels::multiply, product.at(frame));
      FerryWindow fold = all;
      fold.x = frame.at(unfolded);
      fold.y = frame.at(y) + first * image_elements;
      fold.pixels = count * image_elements / all.channels;
      fold.epilogue = epilogue.at(frame, first * image_elements);
      frame.device.launch(&FerryKernels::spread, fold);
    }
  });
}

void lower_transposed_convolution(CudaLowering& lowering, const FusedOperation& fused) {
  const std::vector<ValueId>& ids = fused.operation.inputs;
  const ops::Window window = ops::mirrored_window(fused.call);
  const Order order = channels_last(fused.call.shape(0).size());
  const int64_t groups = fused.call.node.integer("group", 1);
  const Epilogue epilogue = Epilogue::with_bias(lowering, fused, order, 1, false);
  const View y = lowering.output(fused.epilogue.output, order);
  if (is_depthwise(fused.call.shape(1), groups)) {
    const View x = lowering.dense(ids[0], order);
    return emit_spreading(lowering, describe_window(FERRY_WINDOW_DEPTHWISE, window, y.shape), x, y,
                          lowering.dense(ids[1], filters_last(order.size())), epilogue);
  }
  const FerryWindow all = describe_window(FERRY_WINDOW_UNFOLD, window, y.shape, groups);
  const DType type = type_for_filters(lowering, fused.call);
  const View x = lowering.factor(ids[0], type, order);
  const Matrices filters = grouped_filters(lowering.weights(ids[1], type, order), groups);
  if (!is_pointwise(all) || all.pixels > INT32_MAX)
    return emit_folding(lowering, all, x, filters, y, epilogue);
  Multiplication{grouped_rows(x, x.shape[1], groups, 0, all.pixels), filters,
                 grouped_rows(y, y.shape[1], groups, 0, all.pixels)}
      .emit(lowering, epilogue);
}

bool is_filter_gradient(const ops::Call& call) {
  return has_few_window_axes(call) && call.inputs[1].count() > 0 &&
         element_count(ops::infer(call)[0].shape) <= INT32_MAX;
}

void lower_filter_gradient(CudaLowering& lowering, const FusedOperation& fused) {
  const std::vector<ValueId>& ids = fused.operation.inputs;
  const ValueId result = fused.epilogue.output;
  const ops::Window window = ops::training::filter_gradient_window(fused.call);
  const Order order = channels_last(fused.call.shape(0).size());
  const int64_t groups = fused.call.node.integer("group", 1);
  if (is_depthwise(lowering.tensor(result).shape(), groups)) {
    const View x = lowering.dense(ids[0], order);
    const FerryWindow all = describe_window(FERRY_WINDOW_DEPTHWISE_GRADIENT, window, x.shape);
    const View dw = lowering.output(result, filters_last(order.size()));
    const int64_t parts = ceil_div(all.pixels, FERRY_PIXELS_IN_PART);
    const View partial = lowering.temporary(DType::f32, {parts, dw.count()}, {0, 1});
    emit_sliding(lowering, all, x, partial, lowering.dense(ids[1], order));
    return emit_reduction(lowering, {FERRY_REDUCE_SUM, {1, parts, dw.count()}, partial}, dw);
  }
  const View dy = lowering.dense(ids[1], order);
  const Unfolding unfolding(lowering, window, lowering.dense(ids[0], order), groups);
  const Matrices dw = grouped_filters({lowering.output(result, order)}, groups);
  lowering.emit(unfolding.views_and({dy, dw.view}), [=](const Frame& frame) {
    unfolding.each_part(frame, [&](int64_t first, int64_t count, const Matrices& windows) {
      const Matrices gradients = transpose_of(grouped_rows(dy, dy.shape[1], groups, first, count));
      FerryProduct product = Multiplication{gradients, windows, dw}.at(frame);
      product.adds = first > 0 ? 1 : 0;
      frame.device.launch(&FerryKernels::multiply, product);
    });
  });
}

}  // namespace

const Rule kConvolutionRule{is_convolution, lower_convolution, 1};
const Rule kTransposedConvolutionRule{is_convolution, lower_transposed_convolution, 1};
const Rule kFilterGradientRule{is_filter_gradient, lower_filter_gradient};

}  // namespace ferry::cuda
