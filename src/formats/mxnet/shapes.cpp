// MXNet's operators that reshape, slice, join and fill.
#include <algorithm>
#include <numeric>

#include "core/limits.h"
#include "formats/mxnet/translators.h"

namespace ferry::formats::mxnet {
namespace {

// 0 copies a size, -1 infers one, -2 copies the rest, -3 merges two, and -4 splits one into the
// next two entries. With `reverse`, the codes and the sizes are both read from the right.
Operand reshape_by_codes(const Layer& layer, const Operand& x, Ints codes, bool reverse) {
  if (reverse) std::reverse(codes.begin(), codes.end());
  int64_t used = 0;
  const auto next_size = [&] { return size_at(layer, x, reverse ? -++used : used++); };
  Operands sizes;
  bool copies_rest = false;
  for (size_t i = 0; i < codes.size(); ++i) {
    if (codes[i] < -4 || (codes[i] == -4 && i + 2 >= codes.size()))
      fail(ErrorKind::format, {"Its shape setting is not valid."});
    if (codes[i] == -2) {
      sizes.push_back(copies_rest ? layer.ints({})
                      : reverse   ? shape_of(layer, x, 0, used == 0 ? INT32_MAX : -used)
                                  : shape_of(layer, x, used));
      copies_rest = true;
    } else if (codes[i] == -3) {
      sizes.push_back(layer.emit("Mul", {next_size(), next_size()}));
    } else if (codes[i] == -4) {
      const Operand whole = next_size();
      for (const size_t own : {i + 1, i + 2})
        sizes.push_back(codes[own] != -1
                            ? layer.ints({codes[own]})
                            : layer.emit("Div", {whole, layer.ints({codes[2 * i + 3 - own]})}));
      i += 2;
    } else {
      sizes.push_back(codes[i] == 0 ? next_size() : layer.ints({codes[i]}));
      used += codes[i] == 0 ? 0 : 1;
    }
  }
  if (reverse) std::reverse(sizes.begin(), sizes.end());
  return reshaped(layer, x, concatenated(layer, sizes, 0),
                  copies_rest ? std::nullopt : std::optional<int64_t>(sizes.size()));
}

Operand reshape(const Layer& layer) {
  Ints codes = layer.settings.tuple("shape");
  if (codes.empty()) {
    codes = layer.settings.tuple("target_shape");
    if (codes.empty()) fail(ErrorKind::format, {"It has no shape setting."});
    std::replace(codes.begin(), codes.end(), 0, -1);
    if (layer.settings.flag("keep_highest", false)) codes[0] = 0;
  }
  const bool reverse = layer.settings.flag("reverse", false);
  if (reverse || *std::min_element(codes.begin(), codes.end()) < -1)
    return reshape_by_codes(layer, layer.input(0), codes, reverse);
  return reshaped(layer, layer.input(0), layer.ints(codes), codes.size());
}

Operand reshape_like(const Layer& layer) {
  const Operand x = layer.input(0);
  const Operand model = layer.input(1);
  const auto bound = [&](const char* key, int64_t fallback) {
    return layer.settings.integer(key, fallback);
  };
  if (!layer.settings.has("lhs_begin") && !layer.settings.has("lhs_end") &&
      !layer.settings.has("rhs_begin") && !layer.settings.has("rhs_end"))
    return reshaped_like(layer, x, model);
  const Operands sizes{shape_of(layer, x, 0, bound("lhs_begin", 0)),
                       shape_of(layer, model, bound("rhs_begin", 0), bound("rhs_end", INT32_MAX)),
                       shape_of(layer, x, bound("lhs_end", INT32_MAX))};
  return reshaped(layer, x, concatenated(layer, sizes, 0), std::nullopt);
}

Operand pad(const Layer& layer) {
  // MXNet lists before and after for each axis in turn; ONNX lists all befores first.
  const Ints widths = layer.settings.tuple("pad_width");
  Ints pads;
  for (const size_t side : {0, 1}) {
    for (size_t i = side; i < widths.size(); i += 2) pads.push_back(widths[i]);
  }
  const Operand y = layer.emit(
      "Pad",
      {layer.input(0), layer.ints(pads), layer.scalar(layer.settings.real("constant_value", 0))},
      {{"mode", Attribute::of_string(printable(layer.settings.text("mode")))}});
  return with_rank(y, widths.size() / 2);
}

Operand stepped(const Layer& layer, const Ints& axes,
                const std::vector<std::optional<int64_t>>& begins,
                const std::vector<std::optional<int64_t>>& ends,
                const std::vector<std::optional<int64_t>>& steps) {
  const auto at = [](const auto& values, size_t i, int64_t fallback) {
    return i < values.size() ? values[i].value_or(fallback) : fallback;
  };
  Ints first, last, step;
  for (size_t i = 0; i < axes.size(); ++i) {
    const bool forwards = step.emplace_back(at(steps, i, 1)) > 0;
    first.push_back(at(begins, i, forwards ? 0 : -1));
    last.push_back(at(ends, i, forwards ? INT64_MAX : -INT64_MAX));
  }
  return layer.emit("Slice", {layer.input(0), layer.ints(first), layer.ints(last), layer.ints(axes),
                              layer.ints(step)});
}

Operand slice(const Layer& layer) {
  const auto begins = layer.settings.gappy_tuple("begin");
  Ints axes(begins.size());
  std::iota(axes.begin(), axes.end(), 0);
  return stepped(layer, axes, begins, layer.settings.gappy_tuple("end"),
                 layer.settings.gappy_tuple("step"));
}

Operand slice_axis(const Layer& layer) {
  // Before 0.9.5 there was no None, and an end of 0 stood for it.
  auto ends = layer.settings.gappy_tuple("end");
  if (layer.version() < 905 && !ends.empty() && ends[0] == 0) ends.clear();
  return stepped(layer, {layer.settings.integer("axis", 0)}, layer.settings.gappy_tuple("begin"),
                 ends, {});
}

Operand slice_like(const Layer& layer) {
  const Operand x = layer.input(0);
  const Operand axes =
      layer.settings.has("axes")
          ? layer.emit("Mod", {layer.ints(layer.settings.tuple("axes")), rank_of(layer, x)})
          : all_axes(layer, x);
  const Operand ends = layer.emit("Gather", {shape_of(layer, layer.input(1)), axes});
  return layer.emit("Slice", {x, layer.emit("Mul", {ends, layer.ints({0})}), ends, axes});
}

Operand split_evenly(const Layer& layer) {
  const int64_t axis = layer.settings.integer("axis", 1);
  const int64_t count = layer.settings.integer("num_outputs", 0);
  if (count < 1 || count > limits::kNodes)
    fail(ErrorKind::format, {"It cannot make ", count, " parts."});
  const Operand x = layer.input(0);
  // Sizes are given, since ONNX would otherwise allow a last part that is smaller.
  const Operand sizes = layer.emit(
      "Expand",
      {layer.emit("Div", {size_at(layer, x, axis), layer.ints({count})}), layer.ints({count})});
  Operands parts = layer.emit_several("Split", {x, sizes}, count, on_axis(axis));
  for (size_t i = 0; i < parts.size(); ++i) {
    if (layer.settings.flag("squeeze_axis", false)) parts[i] = squeezed(layer, parts[i], {axis});
    if (i > 0) layer.add_output(parts[i]);
  }
  return parts[0];
}

Operand stack(const Layer& layer) {
  const int64_t axis = layer.settings.integer("axis", 0);
  Operands parts = all_inputs(layer);
  for (Operand& part : parts) part = unsqueezed(layer, part, {axis});
  return concatenated(layer, parts, axis);
}

// Whichever of the value and the repeats is shorter gets leading ones.
Operand tile(const Layer& layer) {
  const Ints repeats = layer.settings.tuple("reps");
  const Operand x =
      broadcast(layer, "Expand",
                {layer.input(0), with_rank(layer.ints(Ints(repeats.size(), 1)), repeats.size())});
  const Operand missing =
      layer.emit("Sub", {rank_of(layer, x), layer.ints({static_cast<int64_t>(repeats.size())})});
  return layer.emit(
      "Tile",
      {x, concatenated(
              layer,
              {cast_to(layer, filled(layer, missing, 1, 1), DType::i64), layer.ints(repeats)}, 0)});
}

Operand repeat(const Layer& layer) {
  const Operand x = layer.settings.has("axis")
                        ? layer.input(0)
                        : reshaped(layer, layer.input(0), layer.ints({-1}), 1);
  const int64_t axis = layer.settings.integer("axis", 0);
  const Operand times = layer.ints({layer.settings.integer("repeats", 1)});
  const Operand count = layer.emit("Mul", {size_at(layer, x, axis), times});
  const Operand positions =
      layer.emit("Range", {layer.whole(0), squeezed(layer, count, {0}), layer.whole(1)});
  return layer.emit("Gather", {x, layer.emit("Div", {positions, times})}, on_axis(axis));
}

// Stretches `axes` of the first input to `sizes`.
Operand stretched(const Layer& layer, const Ints& axes, const Operand& sizes) {
  const Operand x = layer.input(0);
  return layer.emit(
      "Expand", {x, layer.emit("ScatterElements", {shape_of(layer, x), layer.ints(axes), sizes})});
}

Operand broadcast_like(const Layer& layer) {
  const Operand x = layer.input(0);
  const Operand sizes = shape_of(layer, layer.input(1));
  if (!layer.settings.has("lhs_axes")) return layer.emit("Expand", {x, sizes});
  return stretched(layer, layer.settings.tuple("lhs_axes"),
                   layer.emit("Gather", {sizes, layer.ints(layer.settings.tuple("rhs_axes"))}));
}

// A size of 0 is one that MXNet would infer or keep. As 1, it broadcasts.
Ints shape_setting(const Layer& layer) {
  Ints shape = layer.settings.tuple("shape");
  std::replace(shape.begin(), shape.end(), 0, 1);
  return shape;
}

Operand constant_of(const Layer& layer, double value) {
  const Ints shape = shape_setting(layer);
  return filled(layer, layer.ints(shape), value, shape.size());
}

Operand like_input(const Layer& layer, double value) {
  return filled(layer, shape_of(layer, layer.input(0)), value, layer.input(0).rank);
}

Operand arange(const Layer& layer) {
  if (layer.settings.integer("repeat", 1) != 1) layer.lack({"repeat"});
  const bool has_stop = layer.settings.has("stop");
  const double start = layer.settings.real("start");
  return with_rank(layer.emit("Range", {layer.scalar(has_stop ? start : 0),
                                        layer.scalar(layer.settings.real("stop", start)),
                                        layer.scalar(layer.settings.real("step", 1))}),
                   1);
}

}  // namespace

void declare_shapes(Translators& table) {
  table.add("Concat concat _rnn_param_concat", [](const Layer& l) {
    return concatenated(l, all_inputs(l), l.settings.integer("dim", 1));
  });
  table.add("Flatten flatten", [](const Layer& l) { return flattened(l, l.input(0)); });
  table.add("Pad pad", pad);
  table.add("Reshape reshape", reshape);
  table.add("SliceChannel split", split_evenly);
  table.add("SwapAxis swapaxes", [](const Layer& l) {
    return with_axes_swapped(l, l.input(0), l.settings.integer("dim1", 0),
                             l.settings.integer("dim2", 0));
  });
  table.add("broadcast_axis broadcast_axes", [](const Layer& l) {
    return stretched(l, l.settings.tuple("axis"), l.ints(l.settings.tuple("size")));
  });
  table.add("broadcast_like", broadcast_like);
  table.add("broadcast_to", [](const Layer& l) {
    return with_rank(l.emit("Expand", {l.input(0), l.ints(shape_setting(l))}),
                     shape_setting(l).size());
  });
  table.add("depth_to_space space_to_depth", [](const Layer& l) {
    return with_rank(
        l.emit(l.op() == "depth_to_space" ? "DepthToSpace" : "SpaceToDepth", {l.input(0)},
               {{"blocksize", Attribute::of_int(l.settings.integer("block_size", 1))}}),
        4);
  });
  table.add("expand_dims", [](const Layer& l) {
    return unsqueezed(l, l.input(0), {l.settings.integer("axis", 0)});
  });
  table.add("repeat", repeat);
  table.add("reshape_like", reshape_like);
  table.add("reverse flip", [](const Layer& l) {
    const Ints axes = l.settings.tuple("axis");
    return stepped(l, axes, {}, {}, std::vector<std::optional<int64_t>>(axes.size(), -1));
  });
  table.add("slice crop", slice);
  table.add("slice_axis", slice_axis);
  table.add("slice_like", slice_like);
  table.add("squeeze", [](const Layer& l) {
    return l.settings.has("axis") ? squeezed(l, l.input(0), l.settings.tuple("axis"))
                                  : with_rank(l.emit("Squeeze", {l.input(0)}), std::nullopt);
  });
  table.add("stack", stack);
  table.add("tile", tile);
  table.add("transpose", [](const Layer& l) {
    return l.settings.has("axes") ? transposed(l, l.input(0), l.settings.tuple("axes"))
                                  : l.emit("Transpose", {l.input(0)});
  });
  table.add("_arange", arange);
  table.add("_full", [](const Layer& l) { return constant_of(l, l.settings.real("value")); });
  table.add("_ones", [](const Layer& l) { return constant_of(l, 1); });
  table.add("_zeros", [](const Layer& l) { return constant_of(l, 0); });
  table.add("ones_like", [](const Layer& l) { return like_input(l, 1); });
  table.add("zeros_like", [](const Layer& l) { return like_input(l, 0); });
}

}  // namespace ferry::formats::mxnet
