// Operators that change a shape and leave the elements as they lie.
#include "ops/families.h"
#include "ops/gradients/rules.h"

namespace ferry::ops {
namespace {

Shape flattened(const Call& call) {
  const Shape& shape = call.shape(0);
  const int64_t rank = call.inputs[0].rank();
  const int64_t setting = call.node.integer("axis", 1);
  const size_t axis = setting == rank ? shape.size() : resolve_axis(setting, rank);
  return {size_between(shape, 0, axis), size_between(shape, axis, shape.size())};
}

Shape reshaped(const Call& call) {
  const Shape& from = call.shape(0);
  const Shape asked = call.list("", 1).value_or(Shape{});
  Shape shape = asked;
  int64_t* inferred = nullptr;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 0 && call.node.integer("allowzero", 0) == 0) {
      if (i >= from.size())
        misfit({"It copies axis ", i + 1, ", which shape ", format_shape(from), " lacks."});
      shape[i] = from[i];
    } else if (shape[i] == -1 && inferred == nullptr) {
      inferred = &shape[i];
      *inferred = 1;
    }
  }
  const int64_t known = element_count(shape);
  if (inferred != nullptr && known > 0) *inferred = call.inputs[0].count() / known;
  if (element_count(shape) != call.inputs[0].count()) {
    misfit({"Shape ", format_shape(from), " cannot become ", format_shape(asked), "."});
  }
  return shape;
}

Shape squeezed(const Call& call) {
  const Shape& from = call.shape(0);
  const std::optional<Ints> axes = call.list("axes", 1);
  const std::vector<bool> listed = axis_mask(axes.value_or(Ints{}), call.inputs[0].rank());
  Shape shape;
  for (size_t i = 0; i < from.size(); ++i) {
    if (listed[i] && from[i] != 1)
      misfit({"Axis ", i + 1, " of shape ", format_shape(from), " is not of size 1."});
    if (axes ? !listed[i] : from[i] != 1) shape.push_back(from[i]);
  }
  return shape;
}

Shape unsqueezed(const Call& call) {
  const Ints axes = call.list("axes", 1).value_or(Ints{});
  auto next = call.shape(0).begin();
  Shape shape;
  for (const bool added :
       axis_mask(axes, call.inputs[0].rank() + static_cast<int64_t>(axes.size()))) {
    shape.push_back(added ? 1 : *next++);
  }
  return shape;
}

Operator view(const char* name, int64_t first_opset, Arity arity, const char* attributes,
              Shape (*shape)(const Call&)) {
  Operator op{name,
              first_opset,
              arity,
              attributes,
              Kind::views,
              [shape](const Call& call) { return Types{{call.inputs[0].dtype(), shape(call)}}; }};
  op.gradient = gradients::of_view;
  return op;
}

}  // namespace

void declare_views(Table& table) {
  table.push_back(view("Flatten", 1, {1, 1}, "axis", flattened));
  table.back().flattens_examples = [](const Node& node) { return node.integer("axis", 1) == 1; };
  table.push_back(view("Identity", 1, {1, 1}, "", [](const Call& call) { return call.shape(0); }));
  table.back().changes_nothing = [](const Call&) { return true; };
  table.push_back(view("Reshape", 5, {2, 2}, "allowzero", reshaped));
  table.back().states_shape = true;
  table.push_back(view("Squeeze", 1, {1, 2}, "axes", squeezed));
  table.push_back(view("Unsqueeze", 1, {1, 2}, "axes", unsqueezed));
}

}  // namespace ferry::ops
