// Layers that make one tensor of several.
#include <algorithm>

#include "formats/keras/translators.h"
#include "ops/operator.h"

namespace ferry::formats::keras {
namespace merging {

Value joint_mask(Network& net, const Flows& inputs) {
  if (net.release().lists_drop_masks()) return "";
  const bool takes_any = net.release().merges_masks_by_any();
  Value joint;
  for (const Flow& x : inputs) {
    if (x.mask.empty() && takes_any) return "";
    if (x.mask.empty()) continue;
    joint = joint.empty() || joint == x.mask ? x.mask
                                             : net.step(takes_any ? "Or" : "And", {joint, x.mask});
  }
  return joint;
}

// Where masks merge by any, a product passes over a factor that is masked, and is zero where all
// are.
Flow masked_product(Network& net, const Flows& factors, const Value& joint) {
  const auto where = [&](const Value& mask, const Flow& x, double otherwise) -> Flow {
    if (mask.empty()) return x;
    return net.apply("Where", {net.unsqueeze(mask, {-1}), x, net.number(otherwise)});
  };
  Flow y = where(factors[0].mask, factors[0], 1);
  for (size_t i = 1; i < factors.size(); ++i)
    y = net.apply("Mul", {y, where(factors[i].mask, factors[i], 1)});
  return where(joint, y, 0);
}

Flows element_wise(const Call& call, std::string_view op) {
  Network& net = call.net;
  Flows inputs = promoted(net, call.inputs());
  int64_t rank = 0;
  for (const Flow& x : inputs) rank = std::max(rank, net.rank_of(x));
  bool has_masks = false;
  for (Flow& x : inputs) {
    has_masks |= !x.mask.empty();
    // An input of lower rank gains axes after its first.
    while (net.rank_of(x) < rank) {
      x.value = net.unsqueeze(net.plain(x), {1});
      x.is_planar = false;
    }
  }
  const Value mask = joint_mask(net, inputs);
  Flow y = inputs[0];
  if (has_masks && net.release().merges_masks_by_any() && op != "Add" && op != "Sub") {
    if (op != "Mul") call.lack({"a mask"});
    y = masked_product(net, inputs, mask);
  } else {
    for (size_t i = 1; i < inputs.size(); ++i)
      y = net.apply(std::string(op).c_str(), {y, inputs[i]});
  }
  if (call.layer.kind == "Average")
    y = net.apply("Div", {net.floats(y), net.number(static_cast<double>(inputs.size()))});
  y.mask = mask;
  return {y};
}

// Masks have every axis but the last. Along any other, an input with none keeps all its steps.
Value concatenated_mask(Network& net, const Flows& inputs, int64_t axis) {
  const int64_t rank = net.rank_of(inputs[0]);
  const bool has_none =
      std::all_of(inputs.begin(), inputs.end(), [](const Flow& x) { return x.mask.empty(); });
  if (has_none || axis == rank - 1 || net.release().lists_drop_masks())
    return joint_mask(net, inputs);
  Values masks;
  for (const Flow& x : inputs) {
    const Value sizes = net.sizes_of(net.plain(x), 0, rank - 1);
    masks.push_back(x.mask.empty() ? net.step("Expand", {net.number(1, DType::boolean), sizes})
                                   : x.mask);
  }
  return net.concat(masks, axis);
}

Flows concatenation(const Call& call) {
  Network& net = call.net;
  const Flows inputs = promoted(net, call.operands(call.first_argument()));
  const int64_t rank = net.rank_of(inputs[0]);
  const int64_t axis = net.axis_of(inputs[0], call.argument("axis", 1).integer_or(-1));
  const bool is_planar =
      std::any_of(inputs.begin(), inputs.end(), [](const Flow& x) { return x.is_planar; });
  Values parts;
  for (const Flow& x : inputs) parts.push_back(is_planar ? net.planar(x) : net.plain(x));
  const int64_t stored_axis = !is_planar || axis == 0 ? axis : axis == rank - 1 ? 1 : axis + 1;
  Flow y(net.concat(parts, stored_axis), is_planar);
  y.mask = concatenated_mask(net, inputs, axis);
  return {y};
}

// A product of matrices for each example, where a vector counts as a matrix of one row.
Flows dot(const Call& call) {
  Network& net = call.net;
  const Flows inputs = call.inputs();
  const Ints axes = list_of(call.layer.config->at("axes"));
  if (inputs.size() != 2 || axes.empty()) call.lack({inputs.size(), " inputs"});
  Values sides;
  for (const Flow& input : inputs) {
    Value x = net.plain(net.floats(input));
    const int64_t axis = net.axis_of(x, sides.empty() ? axes.front() : axes.back());
    if (net.rank_of(x) > 3 || axis == 0) call.lack({"more than 3 axes"});
    if (call.flag("normalize")) x = unit_length(net, x, {axis}, net.version() < 3 ? 1e-12 : 1e-14);
    sides.push_back(net.rank_of(x) == 2 ? net.unsqueeze(x, {1}) : net.swap_axes(x, axis, 2));
  }
  const Value y = net.step("MatMul", {sides[0], net.swap_axes(sides[1], 1, 2)});
  if (net.rank_of(inputs[0]) == 2) return {net.squeeze(y, {1})};
  return {net.rank_of(inputs[1]) == 2 ? net.squeeze(y, {2}) : y};
}

}  // namespace merging

Flows promoted(Network& net, Flows operands) {
  DType type = net.type_of(operands.at(0));
  for (const Flow& x : operands) {
    const DType own = net.type_of(x);
    if (own != type) type = is_float(own) || is_float(type) ? DType::f32 : DType::i64;
  }
  for (Flow& x : operands) x = net.with_type(x, type);
  return operands;
}

void declare_merging(Translators& table) {
  constexpr std::pair<const char*, const char*> kElementWise[] = {{"Add Average", "Add"},
                                                                  {"Subtract", "Sub"},
                                                                  {"Multiply", "Mul"},
                                                                  {"Maximum", "Max"},
                                                                  {"Minimum", "Min"}};
  for (const auto& row : kElementWise)
    table.add(row.first, {"", [op = row.second](const Call& call) {
                            return merging::element_wise(call, op);
                          }});
  table.add("Concatenate concatenate concat", {"axis", merging::concatenation});
  table.add("Dot", {"axes normalize", merging::dot});
}

}  // namespace ferry::formats::keras
