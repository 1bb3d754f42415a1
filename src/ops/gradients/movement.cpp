// The gradients of operators that rearrange or repeat elements.
#include "ops/movement.h"

#include "ops/gradients/rules.h"

namespace ferry::ops::gradients {

Values of_view(const Call& call, Gradient& g) {
  const bool keeps_shape = call.shape(0) == g.result_shape();
  return {keeps_shape ? g.incoming() : g.shaped(g.incoming(), call.shape(0)), Gradient::kNone};
}

Values of_transpose(const Call& call, Gradient& g) {
  // With the axes' numbers for strides, each axis of the view says where it came from.
  const Ints order = strided_views(call, first_axes(call.shape(0).size()))[0].strides;
  Ints inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<int64_t>(i);
  return {g.transpose(g.incoming(), inverse)};
}

Values of_expand(const Call& call, Gradient& g) {
  return {g.summed_to(g.incoming(), g.result_shape(), call.shape(0))};
}

Values of_tile(const Call& call, Gradient& g) {
  Shape tiles;
  Shape tile;
  for (size_t i = 0; i < call.shape(0).size(); ++i) {
    const int64_t size = call.shape(0)[i];
    tiles.insert(tiles.end(), {g.result_shape()[i] / size, size});
    tile.insert(tile.end(), {1, size});
  }
  return {g.shaped(g.summed_to(g.shaped(g.incoming(), tiles), tiles, tile), call.shape(0))};
}

Values of_blocks(const Call& call, Gradient& g) {
  const char* inverse = call.node.op == "DepthToSpace" ? "SpaceToDepth" : "DepthToSpace";
  return {g.step(inverse, {g.incoming()}, call.node.attributes)};
}

Values of_concat(const Call& call, Gradient& g) {
  const size_t axis = resolve_axis(call.node.integer("axis"), call.inputs[0].rank());
  Ints sizes;
  for (const Tensor& input : call.inputs) sizes.push_back(input.shape()[axis]);
  return g.parts(g.incoming(), static_cast<int64_t>(axis), sizes);
}

// The node may list fewer outputs than there are parts.
Values of_split(const Call& call, Gradient& g) {
  Values parts;
  for (const StridedView& part : strided_views(call, row_major_strides(call.shape(0)))) {
    const std::string given = g.incoming(parts.size());
    parts.push_back(given.empty() ? g.stretched_to(g.number(0), {}, part.shape) : given);
  }
  return {g.concat(parts, call.node.integer("axis", 0))};
}

Values of_own_transpose(const Call& call, Gradient& g) {
  return {g.step(call.node.op.c_str(), {g.incoming(), g.operand(1)}, call.node.attributes)};
}

}  // namespace ferry::ops::gradients
