// Reductions, rankings and lookups. MXNet gives indices as floats, and clips those that it takes.
#include "formats/mxnet/translators.h"

namespace ferry::formats::mxnet {
namespace {

Operand axes_other_than(const Layer& layer, const Operand& x, const Ints& excluded) {
  const Operand all = all_axes(layer, x);
  const Operand listed = layer.emit("Mod", {layer.ints(excluded), rank_of(layer, x)});
  const Operand matches =
      cast_to(layer, layer.emit("Equal", {unsqueezed(layer, all, {1}), listed}), DType::i64);
  return layer.emit(
      "Compress",
      {all, layer.emit("Equal", {reduced(layer, "ReduceSum", matches, layer.ints({1}), false),
                                 layer.ints({0})})});
}

// MXNet has no scalars: what would be one has a single axis.
Operand at_least_a_vector(const Layer& layer, const Operand& y) {
  if (y.rank > 0) return y;
  const Operand count = layer.emit("Max", {rank_of(layer, y), layer.ints({1})});
  const Operand shape = sliced(layer, concatenated(layer, {shape_of(layer, y), layer.ints({1})}, 0),
                               layer.ints({0}), count, {0});
  return reshaped(layer, y, shape, y.rank ? std::optional<int64_t>(1) : std::nullopt);
}

std::optional<int64_t> rank_without(const Operand& x, size_t count) {
  return x.rank ? std::optional<int64_t>(*x.rank - count) : std::nullopt;
}

Operand reduction(const Layer& layer, const char* op, const Operand& x) {
  Ints axes = layer.settings.tuple("axis");
  if (layer.version() == 0 && axes == Ints{-1}) axes.clear();  // which then meant all
  const bool excludes = !axes.empty() && layer.settings.flag("exclude", false);
  const bool keep = layer.settings.flag("keepdims", false);
  const Operand y = reduced(layer, op, x,
                            axes.empty() ? all_axes(layer, x)
                            : excludes   ? axes_other_than(layer, x, axes)
                                         : layer.ints(axes),
                            keep);
  return keep ? y
              : at_least_a_vector(layer, with_rank(y, axes.empty() || excludes
                                                          ? std::optional<int64_t>(axes.size())
                                                          : rank_without(x, axes.size())));
}

Operand without_nan(const Layer& layer, double replacement) {
  const Operand x = layer.input(0);
  return layer.emit("Where", {layer.emit("IsNaN", {x}), layer.scalar(replacement), x});
}

Operand position_of_extreme(const Layer& layer, const char* op, std::optional<int64_t> axis,
                            bool keep) {
  const Operand x = axis ? layer.input(0) : reshaped(layer, layer.input(0), layer.ints({-1}), 1);
  const Operand y = layer.emit(op, {x},
                               {{"axis", Attribute::of_int(axis.value_or(0))},
                                {"keepdims", Attribute::of_int(keep ? 1 : 0)}});
  return at_least_a_vector(layer,
                           with_rank(cast_to(layer, y, DType::f32), rank_without(x, keep ? 0 : 1)));
}

Operand arg_extreme(const Layer& layer, const char* op) {
  // Before 0.9.5, -1 meant no axis.
  const int64_t axis = layer.settings.integer("axis", -1);
  const bool has_axis = layer.settings.has("axis") && (axis != -1 || layer.version() >= 905);
  return position_of_extreme(layer, op, has_axis ? std::optional(axis) : std::nullopt,
                             layer.settings.flag("keepdims", false));
}

// `result` is "value", "indices" or "both".
Operand ranking(const Layer& layer, int64_t count, bool ascending, const std::string& result) {
  if (result != "value" && result != "indices" && result != "both")
    layer.lack({"the result ", quote(result)});
  const bool is_flat = layer.settings.is_none("axis");
  const Operand x = is_flat ? reshaped(layer, layer.input(0), layer.ints({-1}), 1) : layer.input(0);
  const int64_t axis = layer.settings.integer("axis", -1);
  const Operands best = layer.emit_several(
      "TopK", {x, count > 0 ? layer.ints({count}) : size_at(layer, x, axis)}, 2,
      {{"axis", Attribute::of_int(axis)}, {"largest", Attribute::of_int(ascending ? 0 : 1)}});
  const Operand positions = cast_to(layer, best[1], DType::f32);
  if (result == "both") layer.add_output(positions);
  return result == "indices" ? positions : best[0];
}

Operand index_into(const Layer& layer, const Operand& indices, const Operand& x, int64_t axis) {
  const Operand whole = cast_to(layer, indices, DType::i64);
  const Operand size = squeezed(layer, size_at(layer, x, axis), {0});
  const std::string mode = layer.settings.text("mode", "clip");
  if (mode == "wrap") return layer.emit("Mod", {whole, size});
  return mode == "raise" ? whole
                         : layer.emit("Min", {layer.emit("Max", {whole, layer.whole(0)}),
                                              layer.emit("Sub", {size, layer.whole(1)})});
}

Operand lookup(const Layer& layer, const Operand& table, const Operand& indices, int64_t axis) {
  const Operand y =
      layer.emit("Gather", {table, index_into(layer, indices, table, axis)}, on_axis(axis));
  return with_rank(y, table.rank && indices.rank ? std::optional(*table.rank + *indices.rank - 1)
                                                 : std::nullopt);
}

Operand pick(const Layer& layer, int64_t axis) {
  const Operand x = layer.input(0);
  const Operand shape = concatenated(layer,
                                     {shape_of(layer, x, 0, axis), layer.ints({1}),
                                      shape_of(layer, x, axis == -1 ? INT32_MAX : axis + 1)},
                                     0);
  const Operand y =
      layer.emit("GatherElements",
                 {x, reshaped(layer, index_into(layer, layer.input(1), x, axis), shape, x.rank)},
                 on_axis(axis));
  return layer.settings.flag("keepdims", false)
             ? y
             : at_least_a_vector(layer, squeezed(layer, y, {axis}));
}

// An index out of range gives a row with nothing on.
Operand one_hot(const Layer& layer) {
  const Operand positions = layer.emit(
      "Range", {layer.scalar(0), layer.scalar(layer.settings.real("depth")), layer.scalar(1)});
  const Operand indices = unsqueezed(
      layer, cast_to(layer, cast_to(layer, layer.input(0), DType::i64), DType::f32), {-1});
  return layer.emit("Where", {layer.emit("Equal", {indices, positions}),
                              layer.scalar(layer.settings.real("on_value", 1)),
                              layer.scalar(layer.settings.real("off_value", 0))});
}

}  // namespace

void declare_selections(Translators& table) {
  constexpr std::pair<const char*, const char*> kReductions[] = {{"max max_axis", "ReduceMax"},
                                                                 {"mean", "ReduceMean"},
                                                                 {"min min_axis", "ReduceMin"},
                                                                 {"prod", "ReduceProd"},
                                                                 {"sum sum_axis", "ReduceSum"}};
  for (const auto& [names, op] : kReductions)
    table.add(names, [op = op](const Layer& l) { return reduction(l, op, l.input(0)); });
  table.add("nanprod",
            [](const Layer& l) { return reduction(l, "ReduceProd", without_nan(l, 1)); });
  table.add("nansum", [](const Layer& l) { return reduction(l, "ReduceSum", without_nan(l, 0)); });
  table.add("norm", [](const Layer& l) {
    return reduction(l, l.settings.integer("ord", 2) == 1 ? "ReduceL1" : "ReduceL2", l.input(0));
  });
  table.add("argmax", [](const Layer& l) { return arg_extreme(l, "ArgMax"); });
  table.add("argmin", [](const Layer& l) { return arg_extreme(l, "ArgMin"); });
  table.add("argmax_channel",
            [](const Layer& l) { return position_of_extreme(l, "ArgMax", 1, false); });
  table.add("argsort", [](const Layer& l) {
    return ranking(l, 0, l.settings.flag("is_ascend", true), "indices");
  });
  table.add("sort", [](const Layer& l) {
    return ranking(l, 0, l.settings.flag("is_ascend", true), "value");
  });
  table.add("topk", [](const Layer& l) {
    return ranking(l, l.settings.integer("k", 1), l.settings.flag("is_ascend", false),
                   l.settings.text("ret_typ", "indices"));
  });
  table.add("Embedding _contrib_SparseEmbedding", [](const Layer& l) {
    l.check_outputs("input_dim");
    const Operand indices = l.input(0);
    return lookup(l, l.parameter(1), indices, 0);
  });
  table.add("take", [](const Layer& l) {
    const Operand x = l.input(0);
    return lookup(l, x, l.input(1), l.settings.integer("axis", 0));
  });
  table.add("pick", [](const Layer& l) { return pick(l, l.settings.integer("axis", -1)); });
  table.add("batch_take", [](const Layer& l) { return pick(l, 1); });
  table.add("one_hot", one_hot);
}

}  // namespace ferry::formats::mxnet
