// Modules that reshape, select, pad or reduce along dimensions.
#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/limits.h"
#include "formats/torch7/translation.h"

namespace ferry::formats::torch7 {
namespace {

std::optional<int64_t> rank_plus(const Flow& x, int64_t change) {
  if (!x->rank) return std::nullopt;
  if (*x->rank + change < 1 || *x->rank + change > limits::kRank)
    fail(ErrorKind::format, {"It gives a tensor with no axes, or too many."});
  return *x->rank + change;
}

// In `leading`, 0 keeps an axis and -1 takes what is left.
Flow reshaped(Translation& net, const std::string& value, Ints leading, const Ints& sizes) {
  if (sizes.size() >= limits::kRank - 2) fail(ErrorKind::format, {"It gives too many axes."});
  leading.insert(leading.end(), sizes.begin(), sizes.end());
  return tensor_flow(net.reshape(value, leading), static_cast<int64_t>(leading.size()));
}

// Torch guesses the batch from the count of elements. For images, and for the model's input, that
// would turn a wrong size into more examples, so those keep their first axis.
Flow view(Translation& net, const Module& module, const Flow& x) {
  const Ints sizes = module.weight("size").to_ints();
  const std::string value = net.value_of(x);
  if (net.is_for_one()) return reshaped(net, value, {0}, sizes);
  const std::optional<int64_t> input_dims = module.optional_integer("numInputDims");
  const int64_t leading = input_dims && x->rank ? *x->rank - *input_dims : input_dims ? 1 : 0;
  if (std::count(sizes.begin(), sizes.end(), -1) == 0)
    return reshaped(net, value, {leading > 1 || x->rank.value_or(4) < 4 ? -1 : 0}, sizes);
  if (leading > 1)
    return reshaped(net, net.step("Flatten", {value}, {{"axis", Attribute::of_int(leading)}}), {0},
                    sizes);
  if (leading == 1) return reshaped(net, value, {0}, sizes);
  // One long vector has no place for a batch.
  if (sizes.size() == 1) net.axis(x, 1);
  return reshaped(net, value, {}, sizes);
}

Flow reshape(Translation& net, const Module& module, const Flow& x) {
  const bool is_batch = module.flag("batchMode", !net.is_for_one());
  const Ints kept((is_batch ? 1 : 0) + (net.is_for_one() ? 1 : 0), 0);
  return reshaped(net, net.value_of(x), kept, module.weight("size").to_ints());
}

Flow transpose(Translation& net, const Module& module, const Flow& x) {
  const int64_t rank = Translation::rank_of(x);
  const int64_t first = rank - module.integer("numInputDims", rank - (net.is_for_one() ? 1 : 0));
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  for (const Object* swap : module.object["permutations"].items()) {
    Ints pair;
    for (const Object* dimension : swap->items())
      pair.push_back(whole_number(*dimension, "permutations") - 1 + first);
    if (pair.size() != 2 || std::min(pair[0], pair[1]) < 0 || std::max(pair[0], pair[1]) >= rank)
      fail(ErrorKind::format, {"It swaps a dimension that its input lacks."});
    std::swap(order[pair[0]], order[pair[1]]);
  }
  if (order[0] != 0) net.note_moved_examples();
  return tensor_flow(net.transpose(net.value_of(x), order), rank);
}

Flow narrow(Translation& net, const Module& module, const Flow& x) {
  const int64_t first = module.integer("index") - 1;
  const int64_t length = module.integer("length", 1);
  if (first < 0) module.refuse({"from a negative place"});
  const int64_t end = length >= 0 ? first + length : length == -1 ? INT32_MAX : length + 1;
  return tensor_flow(
      net.slice(net.value_of(x), net.axis(x, module.integer("dimension")), first, end), x->rank);
}

Flow select(Translation& net, const Module& module, const Flow& x) {
  const int64_t index = module.integer("index");
  const Attribute axis = Attribute::of_int(net.axis(x, module.integer("dimension")));
  const std::string place = net.integer(index > 0 ? index - 1 : index);
  return tensor_flow(net.layer(module.name(), "Gather", {net.value_of(x), place}, {{"axis", axis}}),
                     rank_plus(x, -1));
}

Flow reduce(Translation& net, const Module& module, const Flow& x) {
  const std::string op = cat({"Reduce", module.flag("sizeAverage") ? "Mean" : module.kind()});
  const int64_t axis =
      net.axis(x, module.integer("dimension", 1), module.optional_integer("nInputDims"));
  // Torch has no tensor without dimensions.
  const bool keeps = !module.flag("squeeze", true) || x->rank == (net.is_for_one() ? 2 : 1);
  return tensor_flow(net.reduce(op.c_str(), net.value_of(x), {axis}, keeps),
                     rank_plus(x, keeps ? 0 : -1));
}

Flow squeeze(Translation& net, const Module& module, const Flow& x) {
  const std::string value = net.value_of(x);
  if (module.has("dim")) {
    const int64_t axis =
        net.axis(x, module.integer("dim"), module.optional_integer("numInputDims"));
    return tensor_flow(net.step("Squeeze", {value, net.integers({axis})}), rank_plus(x, -1));
  }
  // Every axis of size 1 goes, but that of the examples.
  const std::string sizes = net.sizes_of(value, 1, INT32_MAX);
  const std::string kept =
      net.step("Compress", {sizes, net.step("Greater", {sizes, net.integer(1)})});
  return tensor_flow(net.step("Reshape", {value, net.concat({net.integers({0}), kept}, 0)}),
                     std::nullopt);
}

// A new axis, which Replicate fills with copies.
Flow add_axis(Translation& net, const Module& module, const Flow& x) {
  const bool repeats = module.kind() == "Replicate";
  const int64_t axis = net.axis(x, module.integer(repeats ? "dim" : "pos", 1),
                                module.optional_integer(repeats ? "ndim" : "numInputDims"));
  Flow y =
      tensor_flow(net.step("Unsqueeze", {net.value_of(x), net.integers({axis})}), rank_plus(x, 1));
  if (!repeats) return y;
  Ints shape(Translation::rank_of(y), 1);
  if (axis < 0 || axis >= Translation::rank_of(y))
    fail(ErrorKind::format, {"Its dimension is out of range."});
  shape[axis] = module.integer("nfeatures");
  return tensor_flow(net.layer(module.name(), "Expand", {y->value, net.integers(shape)}), y->rank);
}

// A negative amount goes at the front.
Flow padding(Translation& net, const Module& module, const Flow& x) {
  if (module.integer("index", 1) != 1) module.refuse({"inside a tensor"});
  const int64_t axis = net.axis(x, module.integer("dim"), module.optional_integer("nInputDim"));
  const int64_t amount = module.integer("pad");
  return tensor_flow(
      net.layer(module.name(), "Pad",
                {net.value_of(x),
                 net.integers({std::max<int64_t>(-amount, 0), std::max<int64_t>(amount, 0)}),
                 net.scalar(module.real("value", 0)), net.integers({axis})}),
      x->rank);
}

// A negative amount crops.
Flow image_padding(Translation& net, const Module& module, const Flow& x) {
  const std::string_view kind = module.kind();
  const auto amount = [&](const char* side) {
    return kind == "ShaveImage" ? -module.integer("size") : module.integer(side);
  };
  const char* mode = kind == "SpatialReflectionPadding"    ? "reflect"
                     : kind == "SpatialReplicationPadding" ? "edge"
                                                           : "constant";
  const Ints pads{0, 0, amount("pad_t"), amount("pad_l"), 0, 0, amount("pad_b"), amount("pad_r")};
  return tensor_flow(net.layer(module.name(), "Pad", {net.value_of(x), net.integers(pads)},
                               {{"mode", Attribute::of_string(mode)}}),
                     4);
}

}  // namespace

void add_shapes(Translators& table) {
  table.insert(table.end(),
               {{"View", view},
                {"Reshape", reshape},
                {"Transpose", transpose},
                {"Narrow", narrow},
                {"Select", select},
                {"Max Mean Min Sum", reduce},
                {"Squeeze", squeeze},
                {"Replicate Unsqueeze", add_axis},
                {"Padding", padding},
                {"ShaveImage SpatialReflectionPadding SpatialReplicationPadding SpatialZeroPadding",
                 image_padding}});
}

}  // namespace ferry::formats::torch7
