// What was gathered has its gradient scattered, and added up where indices repeat; and the reverse.
#include "ops/gradients/rules.h"
#include "ops/gradients/term.h"
#include "ops/movement.h"
#include "ops/normalization.h"

namespace ferry::ops::gradients {
namespace {

Value all_zeros(Gradient& g, const Shape& shape) { return g.stretched_to(g.number(0), {}, shape); }

Value added_at(Gradient& g, const char* op, const Shape& shape, const Value& indices,
               const Value& updates, Attributes settings = {}) {
  settings.emplace("reduction", Attribute::of_string("add"));
  return g.step(op, {all_zeros(g, shape), indices, updates}, std::move(settings));
}

Attributes axis_setting(const Node& node, int64_t fallback) {
  return {{"axis", Attribute::of_int(node.integer("axis", fallback))}};
}

}  // namespace

Values of_gather(const Call& call, Gradient& g) {
  const Strands table = strands_along(call.shape(0), call.node.integer("axis", 0));
  const int64_t count = call.inputs[1].count();
  const Value dy = g.shaped(g.incoming(), {table.outer, count, table.inner});
  if (is_strided(call)) {
    const int64_t index = resolve_index(call.inputs[1].to_ints()[0], table.length);
    return {g.shaped(g.padded(dy, 1, index, table.length - 1 - index), call.shape(0))};
  }
  const Value sums = added_at(g, "ScatterND", {table.length, table.outer, table.inner},
                              g.shaped(g.operand(1), {count, 1}), g.transpose(dy, {1, 0, 2}));
  return {g.shaped(g.transpose(sums, {1, 0, 2}), call.shape(0))};
}

Values of_gather_elements(const Call& call, Gradient& g) {
  return {added_at(g, "ScatterElements", call.shape(0), g.operand(1), g.incoming(),
                   axis_setting(call.node, 0))};
}

// ScatterND has no batch axes, so those become one axis with an index of its own.
Values of_gather_slices(const Call& call, Gradient& g) {
  const int64_t batch_axes = call.node.integer("batch_dims", 0);
  const Shape& shape = call.shape(0);
  if (batch_axes == 0) return {added_at(g, "ScatterND", shape, g.operand(1), g.incoming())};
  const int64_t batches = size_between(shape, 0, batch_axes);
  const int64_t depth = call.shape(1).back();
  const int64_t each = call.inputs[1].count() / depth / batches;
  const Value numbers = g.shaped(g.counting(batches, DType::i64), {batches, 1, 1});
  const Value indices = g.concat({g.stretched_to(numbers, {batches, 1, 1}, {batches, each, 1}),
                                  g.shaped(g.operand(1), {batches, each, depth})},
                                 2);
  Shape data{batches};
  data.insert(data.end(), shape.begin() + batch_axes, shape.end());
  Shape updates{batches, each};
  updates.insert(updates.end(), shape.begin() + batch_axes + depth, shape.end());
  return {
      g.shaped(added_at(g, "ScatterND", data, indices, g.shaped(g.incoming(), updates)), shape)};
}

Values of_scatter(const Call& call, Gradient& g) {
  const std::string reduction = call.node.string("reduction", "none");
  if (reduction != "none" && reduction != "add") return {};
  const bool by_slice = call.node.op == "ScatterND";
  const Attributes settings = by_slice ? Attributes() : axis_setting(call.node, 0);
  const Value kept =
      reduction == "add"
          ? g.incoming()
          : g.step(call.node.op.c_str(), {g.incoming(), g.operand(1), all_zeros(g, call.shape(2))},
                   settings);
  return {kept, "",
          g.step(by_slice ? "GatherND" : "GatherElements", {g.incoming(), g.operand(1)}, settings)};
}

// The node may have lost its second output, so the positions are found again.
Values of_top_k(const Call& call, Gradient& g) {
  const Value positions = g.step_with_outputs(2, "TopK", call.node.inputs, call.node.attributes)[1];
  return {added_at(g, "ScatterElements", call.shape(0), positions, g.incoming(),
                   axis_setting(call.node, -1))};
}

Values features_in_steps(const Call& call, Expansion& e) {
  const Value picked =
      e.step("Gather", {e.operand(0), e.shaped(e.operand(1), {call.inputs[1].count()})},
             {{"axis", Attribute::of_int(-1)}});
  return {e.shaped(picked, infer(call)[0].shape)};
}

}  // namespace ferry::ops::gradients
