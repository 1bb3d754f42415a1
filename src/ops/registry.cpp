#include <algorithm>
#include <unordered_map>

#include "ops/families.h"

namespace ferry::ops {
namespace {

const Operator* find_operator(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> index;
    for (const Operator& op : all_operators()) index.emplace(op.name, &op);
    return index;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

void check_arity(const Node& node, const Arity& arity) {
  const size_t count = node.inputs.size();
  if (count < arity.least || count > arity.most) {
    fail(ErrorKind::format, {"It has the wrong number of inputs, ", count, "."});
  }
  for (size_t i = 0; i < (arity.most == kAnyNumber ? count : arity.least); ++i) {
    if (node.inputs[i].empty()) fail(ErrorKind::format, {"Input ", i + 1, " is missing."});
  }
  if (node.outputs.empty()) fail(ErrorKind::format, {"It has no output."});
}

// What ferry lacks in order to run this node, or "".
std::string gap_for(const Node& node) {
  const Operator* op = find_operator(node.op);
  if (op == nullptr) return node.op;
  if (node.opset < op->first_opset || node.opset > kNewestOpset) {
    return cat({node.op, " in opset ", node.opset});
  }
  const auto known = split(op->attributes, ' ');
  for (const auto& attribute : node.attributes) {
    if (std::find(known.begin(), known.end(), attribute.first) != known.end()) continue;
    return cat({node.op, " with the attribute ", quote(attribute.first)});
  }
  if (node.outputs.size() > op->arity.outputs)
    return cat({node.op, " with ", node.outputs.size(), " outputs"});
  check_arity(node, op->arity);
  const std::string limitation = op->limitation != nullptr ? op->limitation(node) : "";
  return limitation.empty() ? "" : cat({node.op, " with ", limitation});
}

}  // namespace

const std::vector<Operator>& all_operators() {
  static const Table table = [] {
    Table all;
    for (const auto declare : {declare_binary,
                               declare_constants,
                               declare_convolution,
                               declare_einsum,
                               declare_indexing,
                               declare_logic,
                               declare_movement,
                               declare_normalization,
                               declare_ordering,
                               declare_padding,
                               declare_pooling,
                               declare_products,
                               declare_recurrent,
                               declare_reductions,
                               declare_rescaling,
                               declare_resize,
                               declare_standardization,
                               declare_tiling,
                               declare_transposed_convolution,
                               declare_unary,
                               declare_views,
                               declare_classical,
                               declare_composite,
                               declare_control,
                               declare_gradients,
                               declare_quantized,
                               declare_special,
                               declare_strings}) {
      declare(all);
    }
    return all;
  }();
  return table;
}

const Operator& operator_of(const Node& node) {
  const Operator* op = find_operator(node.op);
  if (op == nullptr) fail(ErrorKind::unsupported, {"ferry lacks the operator ", node.op, "."});
  return *op;
}

bool is_one_of(const Node& node, std::string_view operators) {
  for (;;) {
    const size_t space = operators.find(' ');
    if (operators.substr(0, space) == node.op) return true;
    if (space == std::string_view::npos) return false;
    operators.remove_prefix(space + 1);
  }
}

Activation activation_of(const Call& call) {
  const auto& as_activation = operator_of(call.node).as_activation;
  return as_activation && is_float(call.inputs[0].dtype()) ? as_activation(call) : Activation();
}

void check_support(const Graph& graph, std::vector<std::string> known_gaps) {
  for_each_node(graph, [&](const Node& node) {
    std::string gap = in_layer(node.label(), [&] { return gap_for(node); });
    if (!gap.empty()) known_gaps.push_back(std::move(gap));
  });
  if (known_gaps.empty()) return;
  std::sort(known_gaps.begin(), known_gaps.end());
  known_gaps.erase(std::unique(known_gaps.begin(), known_gaps.end()), known_gaps.end());
  fail(ErrorKind::unsupported, {"It uses what ferry lacks: ", join(known_gaps, ", "), "."});
}

}  // namespace ferry::ops
