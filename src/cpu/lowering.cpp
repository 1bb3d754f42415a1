#include "cpu/lowering.h"

#include <algorithm>
#include <cstring>

namespace ferry::cpu {
namespace {

// Transposes each of `count` matrices, in blocks that stay in cache.
void transpose_each(const Frame& frame, const float* source, float* target, int64_t count,
                    int64_t rows, int64_t columns) {
  constexpr int64_t kBlock = 16;
  const int64_t across = ceil_div(columns, kBlock);
  const int64_t down = ceil_div(rows, kBlock);
  const int64_t cost = std::min(rows, kBlock) * std::min(columns, kBlock);
  frame.pool.run_ranges(count * across * down, cost, [=](int64_t first, int64_t last) {
    for (int64_t block = first; block < last; ++block) {
      const int64_t matrix = block / (across * down) * rows * columns;
      const int64_t row = block % down * kBlock;
      const int64_t column = block / down % across * kBlock;
      for (int64_t j = column; j < std::min(column + kBlock, columns); ++j) {
        for (int64_t i = row; i < std::min(row + kBlock, rows); ++i)
          target[matrix + j * rows + i] = source[matrix + i * columns + j];
      }
    }
  });
}

Layout other_than(Layout layout) {
  return layout == Layout::plain ? Layout::channels_last : Layout::plain;
}

}  // namespace

bool layouts_agree(const Shape& shape) {
  return shape.size() < 3 || shape[1] == 1 || size_between(shape, 2, shape.size()) == 1;
}

Shape stored_shape(Shape shape, Layout layout) {
  if (layout == Layout::channels_last && shape.size() > 2)
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return shape;
}

int64_t Lowering::bytes_of(ValueId id) const {
  return tensor(id).count() * size_of(storage_type(tensor(id).dtype(), Precision::float32));
}

Layout Lowering::layout_of(ValueId id) const {
  const auto found = copies_.find(id);
  return found == copies_.end() ? Layout::plain : found->second.made_in;
}

void Lowering::record(ValueId id, Layout layout, BufferId buffer) {
  Copies& copies = copies_[id];
  copies.buffers[static_cast<int>(layout)] = buffer;
  if (layouts_agree(tensor(id).shape())) {
    copies.buffers[static_cast<int>(other_than(layout))] = buffer;
  } else if (copies.buffers[static_cast<int>(other_than(layout))] == kNoBuffer) {
    copies.made_in = layout;
  }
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
  if (copies_.count(id) == 0) record(id, Layout::plain, bring_in(id));
  const Copies& copies = copies_[id];
  if (copies.buffers[static_cast<int>(layout)] != kNoBuffer)
    return copies.buffers[static_cast<int>(layout)];

  const BufferId source = copies.buffers[static_cast<int>(other_than(layout))];
  const BufferId target = schedule_->add_temporary(bytes_of(id));
  const Shape& shape = tensor(id).shape();
  const int64_t space = size_between(shape, 2, shape.size());
  const int64_t rows = layout == Layout::channels_last ? shape[1] : space;
  const int64_t columns = layout == Layout::channels_last ? space : shape[1];
  schedule_->add_step(*operation_,
                      [=, count = shape[0]](const Frame& frame) {
                        transpose_each(frame, frame.at(source), frame.at(target), count, rows,
                                       columns);
                      },
                      {source, target});
  record(id, layout, target);
  return target;
}

BufferId Lowering::read(ValueId id, Layout layout) {
  return id == passes::kNoValue ? kNoBuffer : used_.emplace_back(find_or_make(id, layout));
}

BufferId Lowering::write(ValueId id, Layout layout) {
  record(id, layout, temporary(bytes_of(id)));
  return used_.back();
}

BufferId Lowering::temporary(int64_t bytes) {
  return used_.emplace_back(schedule_->add_temporary(bytes));
}

BufferId Lowering::floats(const std::vector<double>& values) {
  const Tensor tensor = Tensor::of_reals(DType::f32, {static_cast<int64_t>(values.size())}, values);
  return schedule_->add_constant(tensor, tensor.bytes());
}

BufferId Lowering::packed(const Tensor& source, const std::string& recipe, int64_t bytes,
                          PackedWeights::Packer packer) {
  return schedule_->add_weights(cache_.get(source, recipe, bytes, std::move(packer)));
}

void Lowering::alias(ValueId id, ValueId source, Layout layout, Layout source_layout) {
  record(id, layout, find_or_make(source, source_layout));
}

void Lowering::begin(const Job& job) {
  operation_ = &job.operation;
  schedule_->add_layer(job);
}

void Lowering::emit(Action action) {
  schedule_->add_step(*operation_, std::move(action), used_);
  used_.clear();
}

void Lowering::export_value(ValueId id) {
  const BufferId source = find_or_make(id, Layout::plain);
  if (schedule_->move_to_border(source, id)) return;
  const BufferId target = schedule_->add_border(id);
  emit([=, bytes = bytes_of(id)](const Frame& frame) {
    std::memcpy(frame.at(target), frame.at(source), bytes);
  });
}

std::unique_ptr<Schedule> Lowering::finish() {
  schedule_->lay_out();
  return std::move(schedule_);
}

}  // namespace ferry::cpu
