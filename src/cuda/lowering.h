// What a rule works with as it turns an operation into launches.
#pragma once

#include <map>

#include "cuda/schedule.h"

namespace ferry::cuda {

using passes::FusedOperation;
using passes::ValueId;

constexpr FerryFunction kCopy{FERRY_COPY, 0, 0};

class Lowering {
 public:
  Lowering(const passes::Program& program, Resources& resources);

  const Tensor& tensor(ValueId id) const { return program_.tensor(id); }

  // A value as it lies. A constant with one element has no buffer.
  View view(ValueId id);

  // A value in a buffer, with no gaps, in this order. It is copied at most once for each order.
  View dense(ValueId id, const Order& order);
  View dense(const View& view, const Order& order);

  View temporary(const Shape& shape, const Order& order, bool is_integer = false);
  void define(ValueId id, const View& view) { views_[id] = {view}; }

  // Defines a value as a new temporary.
  View output(ValueId id, const Order& order);

  // A constant, reordered on the host.
  View resident(const Tensor& source, const Order& order);

  // Numbers that a rule has worked out. Plans share those that are equal.
  View table(const std::vector<double>& values);
  View table(const Ints& values);

  void begin(const FusedOperation& fused);
  void emit(const std::vector<View>& used, Action action);
  void map(FerryFunction function, const std::vector<View>& inputs, const View& output);

  // Puts a value where the download finds it.
  void export_value(ValueId id);

  std::unique_ptr<Schedule> finish();

 private:
  View by_content(const Tensor& values);

  const passes::Program& program_;
  Resources& resources_;
  std::unique_ptr<Schedule> schedule_;
  std::map<ValueId, std::vector<View>> views_;  // the one that was made, then its copies
  const passes::Operation* operation_ = nullptr;
};

}  // namespace ferry::cuda
