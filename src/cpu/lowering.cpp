#include "cpu/lowering.h"

#include <algorithm>

#include "core/strided.h"

namespace ferry::cpu {
namespace {

constexpr Layout kLayouts[] = {Layout::plain, Layout::channels_last};

}  // namespace

bool layouts_agree(const Shape& shape) {
  return shape.size() < 3 || shape[1] == 1 || size_between(shape, 2, shape.size()) == 1;
}

Shape stored_shape(Shape shape, Layout layout) {
  if (layout == Layout::channels_last && shape.size() > 2)
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return shape;
}

Order order_in(Layout layout, const Shape& shape) {
  return layout == Layout::plain ? row_major(shape.size()) : channels_last(shape.size());
}

View View::dense(BufferId buffer, const Shape& shape, Layout layout) {
  return {{shape, dense_strides(shape, order_in(layout, shape))}, buffer};
}

Layout View::layout() const {
  if (layouts_agree(shape)) return Layout::plain;
  size_t innermost = shape.size() - 1;
  while (shape[innermost] == 1) --innermost;
  return std::abs(strides[1]) < std::abs(strides[innermost]) ? Layout::channels_last
                                                             : Layout::plain;
}

int64_t Lowering::bytes_of(ValueId id) const {
  return tensor(id).count() * size_of(storage_type(tensor(id).dtype(), Precision::float32));
}

Layout Lowering::layout_of(ValueId id) const {
  const auto found = copies_.find(id);
  return found == copies_.end() ? Layout::plain : found->second.made.layout();
}

View Lowering::view(ValueId id) {
  if (copies_.count(id) == 0)
    define(id, View::dense(bring_in(id), tensor(id).shape(), Layout::plain));
  return copies_[id].made;
}

void Lowering::define(ValueId id, const View& view) {
  Copies& copies = copies_[id];
  copies.made = view;
  for (const Layout layout : kLayouts) {
    if (view.offset == 0 && is_dense_in(view.shape, view.strides, order_in(layout, view.shape)))
      copies.buffers[static_cast<int>(layout)] = view.buffer;
  }
}

View Lowering::padded(ValueId id, Layout layout, const ops::Padding& padding, float fill) {
  Shape shape = tensor(id).shape();
  for (size_t i = 0; i < shape.size(); ++i) shape[i] += padding.before[i] + padding.after[i];
  if (shape == tensor(id).shape())
    return layout_of(id) == layout ? view(id)
                                   : View::dense(find_or_make(id, layout), shape, layout);
  const int64_t count = element_count(shape);
  View whole = View::dense(schedule_->add_temporary(count * 4), shape, layout);
  const auto fill_all = [=, buffer = whole.buffer](const Frame& frame) {
    frame.pool.run_ranges(count, 1, [&](int64_t first, int64_t last) {
      frame.kernels.combine(Arithmetic::maximum, &fill, 0, &fill, 0, frame.at(buffer) + first,
                            last - first);
    });
  };
  schedule_->add_step(*operation_, fill_all, {whole.buffer});
  View inside = whole;
  for (size_t i = 0; i < shape.size(); ++i) inside.offset += padding.before[i] * whole.strides[i];
  copy(view(id), inside, DType::f32);
  return whole;
}

void Lowering::copy(const View& source, const View& target, DType type) {
  const int64_t size = size_of(storage_type(type, Precision::float32));
  const StridedCopy strided(source.shape, source.strides, target.strides, size);
  const auto run = [=](const Frame& frame) {
    frame.pool.run_ranges(
        strided.parts(), strided.part_elements(), [&](int64_t first, int64_t last) {
          strided.run(frame.at<char>(source.buffer) + source.offset * size,
                      frame.at<char>(target.buffer) + target.offset * size, first, last);
        });
  };
  schedule_->add_step(*operation_, run, {source.buffer, target.buffer});
}

// A value from outside the segment: a constant, or one on the border.
BufferId Lowering::bring_in(ValueId id) {
  const Tensor& value = tensor(id);
  if (!value.has_data()) return schedule_->add_border(id);
  const DType type = storage_type(value.dtype(), Precision::float32);
  if (value.is_stored_as(type)) return schedule_->add_constant(value, 0);
  return schedule_->add_weights(cache_.get(
      value, "converted", bytes_of(id), [value, type](char* target, ThreadPool& /*pool*/) {
        Tensor::view(type, value.shape(), target).assign(value);
      }));
}

BufferId Lowering::find_or_make(ValueId id, Layout layout) {
  const View source = view(id);
  BufferId(&buffers)[2] = copies_[id].buffers;
  if (buffers[static_cast<int>(layout)] == kNoBuffer) {
    const View target = View::dense(schedule_->add_temporary(bytes_of(id)), source.shape, layout);
    copy(source, target, tensor(id).dtype());
    for (const Layout made : kLayouts) {
      if (made == layout || layouts_agree(source.shape))
        buffers[static_cast<int>(made)] = target.buffer;
    }
  }
  return buffers[static_cast<int>(layout)];
}

BufferId Lowering::read(ValueId id, Layout layout) {
  return id == passes::kNoValue ? kNoBuffer : used_.emplace_back(find_or_make(id, layout));
}

BufferId Lowering::write(ValueId id, Layout layout) {
  return used_.emplace_back(allocate(id, layout));
}

BufferId Lowering::allocate(ValueId id, Layout layout) {
  const BufferId buffer = schedule_->add_temporary(bytes_of(id));
  define(id, View::dense(buffer, tensor(id).shape(), layout));
  return buffer;
}

BufferId Lowering::temporary(int64_t bytes) {
  return used_.emplace_back(schedule_->add_temporary(bytes));
}

BufferId Lowering::table(const Tensor& values) {
  return schedule_->add_constant(values, values.bytes());
}

BufferId Lowering::floats(const std::vector<double>& values) {
  return table(Tensor::of_reals(DType::f32, {static_cast<int64_t>(values.size())}, values));
}

BufferId Lowering::packed(const Tensor& source, const std::string& recipe, int64_t bytes,
                          PackedWeights::Packer packer) {
  return schedule_->add_weights(cache_.get(source, recipe, bytes, std::move(packer)));
}

void Lowering::begin(const FusedOperation& fused, bool flushes) {
  operation_ = &fused.operation;
  flushes_ = flushes;
  schedule_->add_layer(fused);
}

void Lowering::emit(Action action) {
  schedule_->add_step(*operation_, std::move(action), used_, flushes_);
  used_.clear();
}

void Lowering::export_value(ValueId id) {
  const BufferId source = find_or_make(id, Layout::plain);
  if (schedule_->move_to_border(source, bytes_of(id), id)) return;
  const Shape& shape = tensor(id).shape();
  copy(View::dense(source, shape, Layout::plain),
       View::dense(schedule_->add_border(id), shape, Layout::plain), tensor(id).dtype());
}

std::unique_ptr<Schedule> Lowering::finish() {
  schedule_->lay_out();
  return std::move(schedule_);
}

}  // namespace ferry::cpu
