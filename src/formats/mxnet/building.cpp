#include "formats/mxnet/building.h"

#include <algorithm>
#include <numeric>

namespace ferry::formats::mxnet {

Ints joined(Ints first, const Ints& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Operands all_inputs(const Layer& layer) {
  Operands inputs{layer.input(0)};
  while (inputs.size() < layer.input_count()) inputs.push_back(layer.input(inputs.size()));
  return inputs;
}

Operand cast_to(const Layer& layer, const Operand& x, DType type) {
  return layer.emit("Cast", {x}, {{"to", Attribute::of_int(onnx_code_of(type))}});
}

Operand shape_of(const Layer& layer, const Operand& x, int64_t first, int64_t last) {
  return with_rank(
      layer.emit("Shape", {x},
                 {{"start", Attribute::of_int(first)}, {"end", Attribute::of_int(last)}}),
      1);
}

Operand size_at(const Layer& layer, const Operand& x, int64_t axis) {
  return layer.emit("Gather", {shape_of(layer, x), layer.ints({axis})});
}

Operand rank_of(const Layer& layer, const Operand& x) {
  return x.rank ? layer.ints({*x.rank}) : shape_of(layer, shape_of(layer, x));
}

Operand all_axes(const Layer& layer, const Operand& x) {
  return with_rank(layer.emit("Range", {layer.whole(0), squeezed(layer, rank_of(layer, x), {0}),
                                        layer.whole(1)}),
                   1);
}

Operand concatenated(const Layer& layer, const Operands& parts, int64_t axis) {
  return broadcast(layer, "Concat", parts, on_axis(axis));
}

Operand reshaped(const Layer& layer, const Operand& x, const Operand& shape,
                 std::optional<int64_t> rank) {
  return with_rank(layer.emit("Reshape", {x, shape}), rank);
}

Operand reshaped_like(const Layer& layer, const Operand& x, const Operand& model) {
  return reshaped(layer, x, shape_of(layer, model), model.rank);
}

Operand flattened(const Layer& layer, const Operand& x, int64_t axis) {
  return x.rank == 2 ? x : with_rank(layer.emit("Flatten", {x}, on_axis(axis)), 2);
}

Operand transposed(const Layer& layer, const Operand& x, const Ints& order) {
  return std::is_sorted(order.begin(), order.end())
             ? x
             : with_rank(layer.emit("Transpose", {x}, {{"perm", Attribute::of_ints(order)}}),
                         order.size());
}

Operand with_axes_swapped(const Layer& layer, const Operand& x, int64_t first, int64_t second) {
  const bool from_end = first < 0;
  const int64_t reach =
      x.rank.value_or(from_end ? -std::min(first, second) : std::max(first, second) + 1);
  if (!x.rank && from_end != (second < 0)) layer.lack({"axes counted from both ends"});
  constexpr int64_t kLetters = 26;
  if (reach > kLetters || std::min(first, second) < -reach || std::max(first, second) >= reach)
    fail(ErrorKind::format, {"Its axes are out of range."});
  Ints order(reach);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[(first + reach) % reach], order[(second + reach) % reach]);
  if (x.rank) return transposed(layer, x, order);
  std::string from, to;
  for (int64_t i = 0; i < reach; ++i) {
    from += static_cast<char>('a' + i);
    to += static_cast<char>('a' + order[i]);
  }
  return layer.emit(
      "Einsum", {x},
      {{"equation", Attribute::of_string(from_end ? cat({"...", from, "->...", to})
                                                  : cat({from, "...->", to, "..."}))}});
}

Operand sliced(const Layer& layer, const Operand& x, const Operand& starts, const Operand& ends,
               const Ints& axes) {
  return layer.emit("Slice", {x, starts, ends, layer.ints(axes)});
}

Operand squeezed(const Layer& layer, const Operand& x, const Ints& axes) {
  return with_rank(layer.emit("Squeeze", {x, layer.ints(axes)}),
                   x.rank ? std::optional<int64_t>(*x.rank - axes.size()) : std::nullopt);
}

Operand unsqueezed(const Layer& layer, const Operand& x, const Ints& axes) {
  return with_rank(layer.emit("Unsqueeze", {x, layer.ints(axes)}),
                   x.rank ? std::optional<int64_t>(*x.rank + axes.size()) : std::nullopt);
}

Operand filled(const Layer& layer, const Operand& shape, double value,
               std::optional<int64_t> rank) {
  return with_rank(
      layer.emit("ConstantOfShape", {shape},
                 {{"value", Attribute::of_tensor(Tensor::of_reals(DType::f32, {1}, {value}))}}),
      rank);
}

Operand reduced(const Layer& layer, const char* op, const Operand& x, const Operand& axes,
                bool keep) {
  const Operand y = layer.emit(op, {x, axes},
                               {{"keepdims", Attribute::of_int(keep ? 1 : 0)},
                                {"noop_with_empty_axes", Attribute::of_int(1)}});
  return keep ? y : with_rank(y, std::nullopt);
}

Operand along_axis(const Layer& layer, const Operand& vector, const Operand& x, int64_t axis) {
  const Operand after = axis < 0 ? layer.ints({-1 - axis})
                                 : layer.emit("Sub", {rank_of(layer, x), layer.ints({axis + 1})});
  const Operand ones = cast_to(layer, filled(layer, after, 1, 1), DType::i64);
  return reshaped(layer, vector, concatenated(layer, {layer.ints({-1}), ones}, 0), std::nullopt);
}

Operand broadcast(const Layer& layer, const char* op, const Operands& inputs,
                  Attributes attributes) {
  std::optional<int64_t> rank = 0;
  for (const Operand& input : inputs)
    rank = rank && input.rank ? std::max(rank, input.rank) : std::nullopt;
  return with_rank(layer.emit(op, inputs, std::move(attributes)), rank);
}

Ints per_axis(const Layer& layer, const char* key, size_t axes, int64_t fallback) {
  Ints values = layer.settings.tuple(key, {fallback});
  if (values.size() == 1) values.resize(axes, values.front());
  if (values.size() != axes)
    fail(ErrorKind::format, {"The setting ", quote(key), " does not match its kernel."});
  return values;
}

Operand with_channels_first(const Layer& layer,
                            const std::function<Operand(const Operand&, const Ints&)>& translate) {
  const std::string layout = layer.settings.text("layout", "NC");
  if (starts_with(layout, "NC")) return translate(layer.input(0), {});
  if (layout != "NWC" && layout != "NHWC" && layout != "NDHWC")
    layer.lack({"the layout ", quote(layout)});
  Ints there(layout.size());
  std::iota(there.begin(), there.end(), 0);
  Ints back = there;
  std::rotate(there.begin() + 1, there.end() - 1, there.end());
  std::rotate(back.begin() + 1, back.begin() + 2, back.end());
  return transposed(layer, translate(transposed(layer, layer.input(0), there), there), back);
}

}  // namespace ferry::formats::mxnet
