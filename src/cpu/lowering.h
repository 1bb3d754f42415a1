// What a rule works with as it turns an operation into steps. A value exists in one or both of two
// layouts, or else as a view of another's buffer. It is copied only when a rule asks for a layout
// that it lacks.
#pragma once

#include <map>

#include "core/order.h"
#include "cpu/schedule.h"
#include "ops/movement.h"
#include "ops/padding.h"

namespace ferry::cpu {

using passes::FusedOperation;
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

Order order_in(Layout layout, const Shape& shape);

struct View : ops::StridedView {
  BufferId buffer = kNoBuffer;

  static View dense(BufferId buffer, const Shape& shape, Layout layout);

  // The layout that it is nearer to.
  Layout layout() const;
};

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

  // The layout in which a value was made, and so is cheapest to read.
  Layout layout_of(ValueId id) const;

  // A value as it lies. A step that reads it must keep() its buffer.
  View view(ValueId id);
  void define(ValueId id, const View& view);
  BufferId allocate(ValueId id, Layout layout);

  // A value near to `layout`, with `fill` around it. Without padding, that may be no copy at all.
  View padded(ValueId id, Layout layout, const ops::Padding& padding, float fill);

  // Adds a step of its own, whatever is being gathered for the next.
  void copy(const View& source, const View& target, DType type);

  // Each of these counts as used by the next step that is emitted.
  BufferId read(ValueId id, Layout layout);  // kNoBuffer for kNoValue
  BufferId write(ValueId id, Layout layout);
  BufferId temporary(int64_t bytes);
  void keep(BufferId buffer) { used_.push_back(buffer); }
  BufferId table(const Tensor& values);
  BufferId floats(const std::vector<double>& values);
  BufferId packed(const Tensor& source, const std::string& recipe, int64_t bytes,
                  PackedWeights::Packer packer);

  // With `flushes`, the steps that are emitted for the fused operation take subnormal numbers as
  // zero.
  void begin(const FusedOperation& fused, bool flushes);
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
    View made;
  };

  int64_t bytes_of(ValueId id) const;
  BufferId find_or_make(ValueId id, Layout layout);
  BufferId bring_in(ValueId id);

  passes::Segment segment_;
  bool may_grow_weights_;
  WeightCache& cache_;
  std::unique_ptr<Schedule> schedule_;
  std::map<ValueId, Copies> copies_;
  std::vector<BufferId> used_;
  const passes::Operation* operation_ = nullptr;
  bool flushes_ = false;
};

}  // namespace ferry::cpu
