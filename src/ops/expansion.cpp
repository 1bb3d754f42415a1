#include "ops/expansion.h"

namespace ferry::ops {

Expansion::Expansion(const Call& call, Graph& graph)
    : NetworkBuilder(graph, kNewestOpset), call_(call) {
  for (const std::string& name : call.node.inputs) reserve(name);
  for (const std::string& name : captured_names(call.node)) reserve(name);
  begin_part(call.node.shown_name());
}

const Shape& Expansion::shape_of(size_t i, size_t rank) const {
  if (!call_.has(i)) fail(ErrorKind::format, {"Input ", i + 1, " is missing."});
  if (call_.shape(i).size() != rank) {
    misfit({"Input ", i + 1, " needs ", rank, " axes, but has shape ", format_shape(call_.shape(i)),
            "."});
  }
  return call_.shape(i);
}

std::string Expansion::shaped(const Value& x, const Shape& shape) {
  return step("Reshape", {x, integers(shape)}, {{"allowzero", Attribute::of_int(1)}});
}

std::string Expansion::scaled(const Value& x, double factor) {
  return factor == 1 ? x : step("Mul", {x, real(factor)});
}

std::string Expansion::plus(const Value& x, const Value& addend) {
  return addend.empty() ? x : step("Add", {x, addend});
}

std::string Expansion::zeros(const Shape& shape, DType type) {
  return step("ConstantOfShape", {integers(shape)},
              {{"value", Attribute::of_tensor(Tensor::of_reals(type, {1}, {0}))}});
}

std::string Expansion::counting(int64_t count, DType type) {
  return step("Range",
              {number(0, type), number(static_cast<double>(count), type), number(1, type)});
}

std::string Expansion::padded(const Value& x, int64_t axis, int64_t before, int64_t after,
                              const Value& fill) {
  if (before == 0 && after == 0) return x;
  return step("Pad", {x, integers({before, after}), fill, integers({axis})});
}

Expansion::Values Expansion::parts(const Value& x, int64_t axis, const Ints& sizes) {
  return step_with_outputs(sizes.size(), "Split", {x, integers(sizes)},
                           {{"axis", Attribute::of_int(axis)}});
}

std::shared_ptr<const Graph> expand(const Call& call) {
  const Operator& op = operator_of(call.node);
  if (!op.expand) return nullptr;
  check_strings(call);
  const auto graph = std::make_shared<Graph>();
  Expansion expansion(call, *graph);
  std::vector<std::string> results = op.expand(call, expansion);
  if (results.empty() && op.kind != Kind::expands) return nullptr;
  // Rules pass on inputs and settings from the file, which kernels must not meet unchecked.
  check_support(*graph);
  results.resize(call.node.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].empty() && expansion.wants(i))
      fail(ErrorKind::unsupported, {"ferry lacks its output ", i + 1, " for these inputs."});
    graph->outputs.push_back({std::move(results[i]), DType::f32, std::nullopt});
  }
  return graph;
}

Operator expanded(const char* name, int64_t first_opset, Arity arity, const char* attributes,
                  ExpansionRule rule) {
  Operator op{name, first_opset, arity, attributes, Kind::expands, nullptr};
  op.expand = std::move(rule);
  return op;
}

}  // namespace ferry::ops
