// Turns a segment's operations into steps, and keeps track of where each value lies. A value is
// copied only when a rule asks for an order that it lacks, and then once for each order.
//
// A device derives from this class. It says how to copy, and gives its rules a way to add steps.
#pragma once

#include <map>

#include "lowering/schedule.h"

namespace ferry::lowering {

using passes::FusedOperation;

class Lowering {
 public:
  template <class Frame>
  Lowering(const passes::Segment& segment, Schedule<Frame>& schedule, WeightCache& cache)
      : buffers_(schedule.buffers()), cache_(cache), segment_(segment), executable_(schedule) {}
  virtual ~Lowering() = default;

  // Calls `apply_rule` for each operation that has a result with elements, and puts the segment's
  // outputs where the plan expects them.
  void lower(const std::vector<FusedOperation>& operations,
             const std::function<void(const FusedOperation&)>& apply_rule);

  const Tensor& tensor(ValueId id) const { return segment_.program.tensor(id); }

  // The type that a value is stored in. Within a segment, its view may have a narrower one, if a
  // device has put off a cast that changes no number.
  DType type_of(ValueId id) const { return segment_.program.stored_type(id); }

  // The layout in which a value was made, and so is cheapest to read.
  Layout layout_of(ValueId id) const;

  // A value as it lies.
  View view(ValueId id);

  // A value in a buffer, in this order and with no gaps. A constant is reordered as the plan is
  // prepared.
  View dense(ValueId id, const Order& order);
  View dense(const View& view, const Order& order);

  // A buffer that starts with the value, in this order and with no gaps.
  BufferId buffer_with(ValueId id, const Order& order);

  View temporary(DType type, const Shape& shape, const Order& order);
  void define(ValueId id, const View& view) { copies_[id] = {view}; }
  bool is_defined(ValueId id) const { return copies_.count(id) > 0; }

  // Defines a value as a new temporary.
  View output(ValueId id, const Order& order);

  // Adds a step that copies between two views of one shape, and converts if their types differ.
  virtual void copy(const View& source, const View& target) = 0;

 protected:
  // For a device whose kernels can take a constant with one element by value, with no buffer.
  virtual bool takes_numbers() const { return false; }

  const passes::Operation& operation() const { return *operation_; }
  View dense_view(BufferId buffer, const Shape& shape, const Order& order) const;

  Buffers& buffers_;
  WeightCache& cache_;

 private:
  View bring_in(ValueId id);
  View constant(ValueId id, const Order& order);
  View copied(const View& source, const Order& order);
  void export_value(ValueId id);

  passes::Segment segment_;
  runtime::Executable& executable_;
  std::map<ValueId, std::vector<View>> copies_;  // the view that was made, then its copies
  const passes::Operation* operation_ = nullptr;
};

}  // namespace ferry::lowering
