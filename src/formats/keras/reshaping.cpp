// Layers and operations that change a shape or the order of axes, or that repeat elements.
#include <algorithm>

#include "formats/keras/translators.h"
#include "ops/operator.h"

namespace ferry::formats::keras {
namespace reshaping {

// With the channels first, Keras moves them to the end before it flattens.
Value flatten(const Call& call, const Value& x) {
  return call.net.step("Flatten", {call.net.plain({x, call.has_channels_first()})});
}

Value reshape_examples(const Call& call, const Value& x) {
  Ints sizes{0};
  for (const Json& size : call.layer.config->at("target_shape").items())
    sizes.push_back(size.integer_or(-1));
  return call.net.reshape(x, sizes);
}

Value permute(const Call& call, const Value& x) {
  Ints order = call.layer.config->at("dims").integers();
  order.insert(order.begin(), 0);
  return call.net.transpose(x, order);
}

Value repeat_vector(const Call& call, const Value& x) {
  Network& net = call.net;
  return net.step("Expand", {net.unsqueeze(x, {1}), net.integers({1, call.size("n"), 1})});
}

Value transpose(const Call& call, const Value& x) {
  const Json& given = call.argument("axes perm", 1);
  Ints order = ops::first_axes(call.net.rank_of(x));
  std::reverse(order.begin(), order.end());
  if (!given.is_null()) order = given.integers();
  for (int64_t& axis : order) axis = call.net.axis_of(x, axis);
  return call.net.transpose(x, order);
}

Value squeeze(const Call& call, const Value& x) {
  Network& net = call.net;
  const Json& given = call.argument("axis", 1);
  if (!given.is_null()) return net.squeeze(x, list_of(given));
  // A batch of one example must keep its axis.
  const Shape shape = net.shape_of(x);
  Ints axes;
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) axes.push_back(static_cast<int64_t>(axis));
  }
  return axes.empty() ? x : net.squeeze(x, axes);
}

Value flip(const Call& call, const Value& x) {
  Value y = x;
  for (const int64_t axis : call.axes(x, call.argument("axis", 1))) y = call.net.flip(y, axis);
  return y;
}

Value tile(const Call& call, const Value& x) {
  Network& net = call.net;
  Value counts = call.integers(call.argument("repeats multiples", 1));
  const int64_t missing = net.rank_of(x) - net.shape_of(counts)[0];
  if (missing > 0) counts = net.concat({net.integers(Ints(missing, 1)), counts}, 0);
  return net.step("Tile", {x, counts});
}

Value repeat(const Call& call, const Value& x) {
  Network& net = call.net;
  const Json& count = call.argument("repeats", 1);
  if (call.argument("axis", 2).is_null() || is_array(count) || is_object(count))
    call.lack({"no axis, or several counts"});
  const int64_t axis = net.axis_of(x, call.argument("axis", 2).integer());
  const int64_t rank = net.rank_of(x);
  Ints counts(rank + 1, 1);
  counts[axis + 1] = count.integer();
  const Value tiled = net.step("Tile", {net.unsqueeze(x, {axis + 1}), net.integers(counts)});
  const Value sizes = net.concat(
      {net.sizes_of(x, 0, axis), net.integers({-1}), net.sizes_of(x, axis + 1, rank)}, 0);
  return net.step("Reshape", {tiled, sizes});
}

Value pad(const Call& call, const Value& x) {
  Network& net = call.net;
  std::string mode = call.text("mode", "constant");
  if (mode == "CONSTANT" || mode == "REFLECT") mode = snake_case(mode);
  if (mode != "constant" && mode != "reflect") call.lack({"the mode ", quote(mode)});
  const Tensor pairs = tensor_of(call.argument("pad_width paddings", 1), DType::i64);
  if (pairs.shape() != Shape{net.rank_of(x), 2}) call.lack({"other than a pair for each axis"});
  const Json& fill = call.argument("constant_values", call.net.version() < 3 ? SIZE_MAX : 1);
  return net.step("Pad",
                  {x, net.integers(permuted(pairs, {1, 0}).to_ints()),
                   net.number(fill.is_null() ? 0 : fill.real(), net.type_of(x))},
                  {{"mode", Attribute::of_string(mode)}});
}

Flows stack(const Call& call) {
  Network& net = call.net;
  const int64_t axis = call.argument("axis", 1).integer_or(0);
  Values parts;
  for (const Flow& x : promoted(net, call.operands(call.first_argument())))
    parts.push_back(net.unsqueeze(net.plain(x), {axis}));
  return {net.concat(parts, axis)};
}

// A pixel's channels hold a block of pixels, row by row.
Flows blocks(const Call& call, const char* op) {
  if (call.text("data_format", "NHWC") != "NHWC") call.lack({"its channels first"});
  const Attribute size = Attribute::of_int(call.argument("block_size", 1).integer());
  return {{call.net.step(op, {call.net.planar(call.input())}, {{"blocksize", size}}), true}};
}

using C = const Call&;
using X = const Value&;

struct Row {
  const char* names;
  const char* settings;
  Value (*build)(C, X);
};

const Row kRows[] = {
    {"Flatten", "data_format", flatten},
    {"Reshape", "target_shape", reshape_examples},
    {"Permute", "dims", permute},
    {"RepeatVector", "n", repeat_vector},
    {"transpose", "axes perm", transpose},
    {"squeeze", "axis", squeeze},
    {"flip reverse", "axis", flip},
    {"tile", "repeats multiples", tile},
    {"repeat", "repeats axis", repeat},
    {"pad", "pad_width paddings mode constant_values", pad},
    {"reshape", "newshape shape",
     [](C call, X x) {
       return call.net.step("Reshape", {x, call.integers(call.argument("newshape shape", 1))});
     }},
    {"broadcast_to", "shape",
     [](C call, X x) {
       return call.net.step("Expand", {x, call.integers(call.argument("shape", 1))});
     }},
    {"expand_dims", "axis",
     [](C call, X x) { return call.net.unsqueeze(x, list_of(call.argument("axis", 1))); }},
    {"swapaxes", "axis1 axis2",
     [](C call, X x) {
       return call.net.swap_axes(x, call.argument("axis1").integer(),
                                 call.argument("axis2").integer());
     }},
    {"shape", "out_type", [](C call, X x) { return call.net.step("Shape", {x}); }}};

}  // namespace reshaping

void declare_reshaping(Translators& table) {
  using namespace reshaping;
  for (const Row& row : kRows) {
    table.add(row.names,
              {row.settings, [&row](const Call& call) {
                 return Flows{row.build(call, call.net.plain(call.operand(call.first_argument())))};
               }});
  }
  table.add("stack", {"axis", stack});
  table.add("depth_to_space",
            {"block_size data_format", [](C call) { return blocks(call, "DepthToSpace"); }});
  table.add("space_to_depth",
            {"block_size data_format", [](C call) { return blocks(call, "SpaceToDepth"); }});
}

}  // namespace ferry::formats::keras
