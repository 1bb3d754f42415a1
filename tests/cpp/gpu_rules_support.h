// For tests of which rules a GPU has, and of what they launch.
#pragma once

#include <set>

#include "fusion_support.h"
#include "gpu_support.h"

namespace ferry::test {

// The operators that a GPU would leave to the CPU, each once.
inline std::string lacking_on_gpu(const Graph& graph, const std::vector<Shape>& shapes) {
  const passes::Program program = passes::specialize(graph, shapes);
  std::set<std::string> names;
  if (program.rest) names.insert("(what depends on the data)");
  for (const passes::Operation& operation : program.operations) {
    if (operation.nest || !cuda::has_kernel_for(program.call(operation)))
      names.insert(operation.node->op);
  }
  return join({names.begin(), names.end()}, " ");
}

// Of kernels and products, in a run that is not the first.
inline int launches_of(GpuEngine& gpu, const std::vector<Tensor>& inputs) {
  gpu.engine.run(inputs);
  emulated_counts();
  gpu.engine.run(inputs);
  return static_cast<int>(emulated_counts().launches);
}

inline int launches_of(const GraphBuilder& g, const std::vector<std::string>& outputs) {
  GpuEngine gpu(g.finish(outputs));
  return launches_of(gpu, g.inputs);
}

inline std::string biased_layer(GraphBuilder& g, const std::string& x, int64_t from, int64_t to) {
  return g.node("Gemm", {x, g.weight({to, from}), g.weight({to})},
                {{"transB", Attribute::of_int(1)}});
}

// A transformer's block over `x`, which is rows x 5 x 12, with three heads and a mask.
inline std::string transformer_block(TerseGraph& g, const std::string& x, int64_t rows) {
  const auto linear = [&](const std::string& input, int64_t from, int64_t to) {
    return g.node("Add", {g.node("MatMul", {input, g.weight({from, to})}), g.weight({to})});
  };
  // A bias of the keys would have no gradient but rounding.
  const auto heads = [&](const Ints& order) {
    return g.turned(g.reshaped(g.node("MatMul", {x, g.weight({12, 12})}), {rows, 5, 3, 4}), order);
  };
  const auto norm = [&](const std::string& a, const std::string& b) {
    return g.node("LayerNormalization", {g.node("Add", {a, b}), g.weight({12}), g.weight({12})});
  };
  const std::string scores =
      g.with("Mul", g.node("MatMul", {heads({0, 2, 1, 3}), heads({0, 2, 3, 1})}), 0.125);
  const std::string weights =
      g.node("Softmax", {g.node("Add", {scores, g.input({rows, 1, 1, 5})})});
  const std::string joined = g.reshaped(
      g.turned(g.node("MatMul", {weights, heads({0, 2, 1, 3})}), {0, 2, 1, 3}), {rows, 5, 12});
  const std::string mixed = norm(linear(joined, 12, 12), x);
  return norm(linear(g.node("Gelu", {linear(mixed, 12, 20)}), 20, 12), mixed);
}

}  // namespace ferry::test
