// What a rule works with as it turns an operation into steps. It tracks the layouts in which each
// value exists, and adds a reordering step when a rule asks for another.
#pragma once

#include <map>

#include "cpu/schedule.h"

namespace ferry::cpu {

using passes::Job;
using passes::ValueId;
using runtime::recipe_of;

enum class Layout {
  plain,          // row-major, as declared: batch, channel, then space
  channels_last,  // batch, space, then channel
};

// Whether both layouts put the elements of this shape in the same order.
bool layouts_agree(const Shape& shape);

// The shape with its axes in the order in which the layout stores them.
Shape stored_shape(Shape shape, Layout layout);

class Lowering {
 public:
  Lowering(const passes::Segment& segment, std::unique_ptr<Schedule> schedule, WeightCache& cache,
           bool may_grow_weights)
      : segment_(segment),
        may_grow_weights_(may_grow_weights),
        cache_(cache),
        schedule_(std::move(schedule)) {}

  const Kernels& kernels() const { return schedule_->kernels(); }
  int threads() const { return schedule_->threads(); }
  bool may_grow_weights() const { return may_grow_weights_; }
  const Tensor& tensor(ValueId id) const { return segment_.program.tensor(id); }

  // The layout in which a value was made, and so can be read for free.
  Layout layout_of(ValueId id) const;

  // Each of these counts as used by the next step that is emitted.
  BufferId read(ValueId id, Layout layout);  // kNoBuffer for kNoValue
  BufferId write(ValueId id, Layout layout);
  BufferId temporary(int64_t bytes);
  void keep(BufferId buffer) { used_.push_back(buffer); }
  BufferId floats(const std::vector<double>& values);
  BufferId packed(const Tensor& source, const std::string& recipe, int64_t bytes,
                  PackedWeights::Packer packer);

  // Makes `id` another name for the elements of `source`.
  void alias(ValueId id, ValueId source, Layout layout = Layout::plain,
             Layout source_layout = Layout::plain);

  void begin(const Job& job);
  void emit(Action action);
  void count_product(int64_t rows, int64_t weights, int64_t times = 1) {
    schedule_->add_effort(rows, weights, times);
  }

  // Puts a value where later segments expect it.
  void export_value(ValueId id);

  std::unique_ptr<Schedule> finish();

 private:
  struct Copies {
    BufferId buffers[2] = {kNoBuffer, kNoBuffer};  // by layout
    Layout made_in = Layout::plain;
  };

  int64_t bytes_of(ValueId id) const;
  BufferId find_or_make(ValueId id, Layout layout);
  BufferId bring_in(ValueId id);
  void record(ValueId id, Layout layout, BufferId buffer);

  passes::Segment segment_;
  bool may_grow_weights_;
  WeightCache& cache_;
  std::unique_ptr<Schedule> schedule_;
  std::map<ValueId, Copies> copies_;
  std::vector<BufferId> used_;
  const passes::Operation* operation_ = nullptr;
};

}  // namespace ferry::cpu
