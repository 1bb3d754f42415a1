// Operators that are a strided copy once their axes are split in two.
#include <algorithm>

#include "core/limits.h"
#include "ops/families.h"
#include "ops/gradients/rules.h"
#include "ops/movement.h"

namespace ferry::ops {
namespace {

struct Rearrangement {
  StridedView view;
  Shape result;
};

Rearrangement tiled(const Call& call) {
  const Ints repeats = call.list("", 1).value_or(Ints{});
  const Shape& shape = call.shape(0);
  if (repeats.size() != shape.size())
    misfit({"It repeats ", repeats.size(), " axes, but got shape ", format_shape(shape), "."});
  const Ints strides = row_major_strides(shape);
  Rearrangement tiles;
  for (size_t i = 0; i < shape.size(); ++i) {
    tiles.view.shape.insert(tiles.view.shape.end(), {repeats[i], shape[i]});
    tiles.view.strides.insert(tiles.view.strides.end(), {0, strides[i]});
    tiles.result.push_back(element_count({repeats[i], shape[i]}));
  }
  element_count(tiles.view.shape);
  return tiles;
}

Carriage carry_tile(const Call& call, size_t rank) {
  const Shape result = tiled(call).result;
  Carriage carriage{{first_axes(rank)}, {first_axes(rank)}, Arithmetic::copy, {1}};
  for (size_t i = 0; i < rank; ++i) {
    if (call.shape(0)[i] == 1) carriage.outputs[0][i] = kRepeated;
    if (call.shape(0)[i] != result[i]) carriage.inputs[0][i] = kUnknown;
  }
  return carriage;
}

Carriage carry_blocks(const Call& /*call*/, size_t /*rank*/) { return {{{0}}, {{0}}}; }

// Sees the input with the `split` shape, and takes those axes in `order`.
StridedView reordered_blocks(const Shape& split, const Ints& order) {
  const Ints strides = row_major_strides(split);
  StridedView view;
  for (const int64_t axis : order) {
    view.shape.push_back(split[axis]);
    view.strides.push_back(strides[axis]);
  }
  return view;
}

Rearrangement blocks_moved(const Call& call) {
  const Shape& s = call.shape(0);
  const int64_t b = call.node.integer("blocksize");
  const bool to_space = call.node.op == "DepthToSpace";
  if (b < 1 || b > limits::kWindow || s.size() != 4 ||
      (to_space ? s[1] % (b * b) : s[2] % b + s[3] % b) != 0)
    misfit({"Shape ", format_shape(s), " does not divide into blocks of ", b, "."});
  const bool depth_first = call.node.string("mode", "DCR") == "DCR";
  if (!to_space) {
    return {reordered_blocks({s[0], s[1], s[2] / b, b, s[3] / b, b},
                             depth_first ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4}),
            {s[0], element_count({s[1], b, b}), s[2] / b, s[3] / b}};
  }
  const int64_t c = s[1] / (b * b);
  element_count({s[0], c, b, b, s[2], s[3]});
  return {depth_first ? reordered_blocks({s[0], b, b, c, s[2], s[3]}, {0, 3, 4, 1, 5, 2})
                      : reordered_blocks({s[0], c, b, b, s[2], s[3]}, {0, 1, 4, 2, 5, 3}),
          {s[0], c, s[2] * b, s[3] * b}};
}

Operator rearranging(const char* name, int64_t first_opset, size_t inputs, const char* attributes,
                     Rearrangement (*describe)(const Call&), const CarryRule& carry) {
  return {name,
          first_opset,
          {inputs, inputs},
          attributes,
          Kind::moves,
          [describe](const Call& call) {
            return Types{{call.inputs[0].dtype(), describe(call).result}};
          },
          [describe](const Call& call, const Outputs& out) {
            copy_view(call.inputs[0], describe(call).view, out[0]);
          },
          carry,
          [](const Node& node) { return unknown_choice(node, "mode", "DCR CRD"); }};
}

}  // namespace

void declare_tiling(Table& table) {
  table.push_back(rearranging("DepthToSpace", 1, 1, "blocksize mode", blocks_moved, carry_blocks));
  table.back().gradient = gradients::of_blocks;
  table.push_back(rearranging("SpaceToDepth", 1, 1, "blocksize mode", blocks_moved, carry_blocks));
  table.back().gradient = gradients::of_blocks;
  table.push_back(rearranging("Tile", 6, 2, "", tiled, carry_tile));
  table.back().gradient = gradients::of_tile;
}

}  // namespace ferry::ops
