#include "passes/differentiating/slabs.h"

#include "ops/movement.h"

namespace ferry::passes {
namespace {

struct Slab {
  size_t axis;
  int64_t first;
  int64_t count;
  const Operation* operation;
};

// The sizes and strides of the axes that are longer than 1.
Ints footprint(const Shape& shape, const Ints& strides) {
  Ints both;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != 1) both.insert(both.end(), {shape[i], strides[i]});
  }
  return both;
}

std::optional<Slab> slab_of(const Program& program, const Operation& operation) {
  const ops::Call call = program.call(operation);
  if (!ops::is_strided(call) || operation.outputs.size() != 1) return std::nullopt;
  const int64_t taken = program.tensor(operation.outputs[0]).count();
  if (taken == 0 || taken >= call.inputs[0].count()) return std::nullopt;
  const Ints strides = row_major_strides(call.shape(0));
  const ops::StridedView view = ops::strided_views(call, strides)[0];
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    Shape shape = call.shape(0);
    shape[axis] = taken / (call.inputs[0].count() / shape[axis]);
    if (footprint(shape, strides) == footprint(view.shape, view.strides))
      return Slab{axis, view.offset / strides[axis], shape[axis], &operation};
  }
  return std::nullopt;
}

}  // namespace

bool SlabCutter::take_over(const Operation& operation) {
  if (!slab_of(program_, operation)) return false;
  if (seen_.insert(operation.inputs[0]).second) cut(operation.inputs[0]);
  const auto part = parts_.find(&operation);
  if (part == parts_.end()) return false;
  const Shape& shape = program_.tensor(operation.outputs[0]).shape();
  transcript_.replace_outputs(operation, {transcript_.reshape(part->second, shape)});
  return true;
}

// Slabs on another axis than the first one's stay as they are, and so do those that overlap.
void SlabCutter::cut(ValueId whole) {
  std::vector<Slab> slabs;
  for (const size_t reader : program_.values[whole].readers) {
    const Operation& operation = program_.operations[reader];
    const auto slab = operation.inputs[0] == whole ? slab_of(program_, operation) : std::nullopt;
    if (slab && (slabs.empty() || slab->axis == slabs[0].axis)) slabs.push_back(*slab);
  }
  std::multimap<int64_t, Slab> in_order;
  for (const Slab& slab : slabs) in_order.emplace(slab.first, slab);
  Ints sizes;
  std::map<const Operation*, size_t> places;
  int64_t end = 0;
  for (const auto& [first, slab] : in_order) {
    if (first < end) continue;
    if (first > end) sizes.push_back(first - end);
    places[slab.operation] = sizes.size();
    sizes.push_back(slab.count);
    end = first + slab.count;
  }
  if (places.size() < 2) return;
  const size_t axis = slabs[0].axis;
  if (const int64_t rest = program_.tensor(whole).shape()[axis] - end; rest > 0)
    sizes.push_back(rest);
  transcript_.begin_part(slabs[0].operation->node->shown_name());
  const std::vector<std::string> parts = transcript_.step_with_outputs(
      sizes.size(), "Split", {transcript_.name_of(whole), transcript_.integers(sizes)},
      {{"axis", Attribute::of_int(static_cast<int64_t>(axis))}});
  for (const auto& [operation, place] : places) parts_[operation] = parts[place];
}

}  // namespace ferry::passes
