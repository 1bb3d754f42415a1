#include <cmath>

#include "ops/quantized/integer_layers.h"
#include "passes/exporting.h"
#include "passes/quantizing.h"
#include "passes/row_proof.h"
#include "passes/simplify.h"
#include "runtime/comparison.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

namespace {
namespace quantizing_tests {

double movement(const Graph& source, const Graph& changed, const std::vector<Tensor>& inputs) {
  return runtime::largest_error(reference_engine(changed).run(inputs),
                                reference_engine(source).run(inputs));
}

// Each kind of layer that is quantised, side by side.
Graph every_kind(GraphBuilder& g) {
  const std::string rows = g.input({2, 3, 64});
  const std::string image = g.input({2, 15, 4, 4});
  const std::string ids = g.input({2}, DType::i64);
  g.inputs.back() = Tensor::of_ints({7, 63});
  const std::string square = g.weight({64, 64});
  const std::string picked = g.node("Gather", {g.weight({64, 64}), ids});
  return g.finish({g.node("MatMul", {rows, g.node("Transpose", {square})}), picked,
                   g.node("Gemm", {g.input({2, 64}), square, g.weight({64})},
                          {{"transB", Attribute::of_int(1)}}),
                   g.node("Conv", {image, g.weight({32, 15, 3, 3}), g.weight({32})},
                          {{"pads", Attribute::of_ints({1, 1, 1, 1})}}),
                   g.node("ConvTranspose", {image, g.weight({15, 70, 2, 2})})});
}

TEST_CASE("quantising: large layers get int8 weights, and rows are still proved independent") {
  GraphBuilder g;
  const Graph source = every_kind(g);
  const Graph graph = passes::quantize(source).value_or(Graph());
  CHECK(!passes::is_quantized(source));
  REQUIRE(passes::is_quantized(graph));
  for (const auto& [name, weight] : graph.weights)
    CHECK((weight.dtype() == DType::i8 || weight.rank() == 1));
  const double error = movement(source, graph, g.inputs);
  CHECK((error > 1e-4 && error < 3e-2));
  const Graph simple = passes::simplify(graph);
  std::vector<Shape> shapes = runtime::shapes_of(g.inputs);
  const passes::Program two = passes::specialize(simple, shapes);
  for (Shape& shape : shapes) shape[0] = 3;
  const passes::Program three = passes::specialize(simple, shapes);
  CHECK(passes::prove_rows({two, 2}, {three, 3}, std::vector<bool>(4, false)).holds());
  runtime::Engine engine = fast_engine(graph, *cpu::usable_kernels()[0], 2);
  CHECK(engine.plan(runtime::shapes_of(g.inputs))->needs().transient == 0);
  CHECK(runtime::largest_error(engine.run(g.inputs), reference_engine(graph).run(g.inputs)) < 1e-5);
}

TEST_CASE("quantising: an export has only ONNX's operators, in the model's opset") {
  for (const int64_t opset : {9, 13, 18}) {
    GraphBuilder g;
    Model model;
    model.graph = every_kind(g);
    for (Node& node : model.graph.nodes) node.opset = opset;
    model.graph = passes::quantize(model.graph).value_or(Graph());
    const Graph exported = passes::for_export(model, runtime::shapes_of(g.inputs), true).graph;
    ops::check_support(exported);
    for (const Node& node : exported.nodes) CHECK((node.opset == opset && !contains(node.op, ".")));
    // One value may round the other way, which moves an answer by about 1e-3.
    CHECK(movement(model.graph, exported, g.inputs) < 3e-3);
  }
}

TEST_CASE("quantising: no pair of neighbouring terms could overflow an int16") {
  GraphBuilder g;
  const Graph source =
      g.finish({g.node("Conv", {g.input({1, 16, 3, 3}), g.weight({32, 16, 3, 3})})});
  const Graph graph = passes::quantize(source).value_or(source);
  const Ints codes = graph.weights.at(graph.nodes.at(0).inputs[1]).to_ints();
  int64_t largest = 0;
  for (size_t i = 0; i < codes.size(); ++i) {
    if (i / 9 % 2 == 0) largest = std::max(largest, std::abs(codes[i] + codes[i + 9]));
  }
  CHECK((largest > 120 && largest <= ops::quantized::kLargestPair));
}

TEST_CASE("quantising: small, depthwise and non-finite weights stay, and shared ones stay shared") {
  GraphBuilder g;
  const std::string x = g.input({2, 64});
  const Tensor odd = random_tensor({64, 64});
  odd.data<float>()[9] = HUGE_VALF;
  CHECK(!passes::quantize(
      g.finish({g.node("MatMul", {x, g.weight({64, 63})}), g.node("MatMul", {x, g.weight(odd)}),
                g.node("Conv", {g.input({1, 512, 3, 3}), g.weight({512, 1, 3, 3})},
                       {{"group", Attribute::of_int(512)}})})));
  const std::string shared = g.weight({64, 64});
  const Graph twice =
      g.finish({g.node("MatMul", {g.node("MatMul", {x, shared}), g.node("Identity", {shared})})});
  CHECK(passes::quantize(twice).value_or(twice).weights.size() == 2);
}

TEST_CASE("quantising: inputs that are known to be far larger than the rest are balanced") {
  constexpr int64_t kWidth = 128;
  for (const bool has_norm : {true, false}) {
    GraphBuilder g;
    std::string x = g.input({4, kWidth});
    const float size = has_norm ? 8 : 1e4;
    const Tensor weights = random_tensor({kWidth, 32});
    for (int64_t j = 0; j < 32; ++j) weights.data<float>()[j] /= size;
    if (has_norm) {
      std::vector<double> gains(kWidth, 1);
      gains[0] = size;
      x = g.node("LayerNormalization",
                 {x, g.weight(Tensor::of_reals(DType::f32, {kWidth}, gains))});
    }
    for (int64_t row = 0; row < 4; ++row)
      g.inputs[0].data<float>()[row * kWidth] = has_norm ? 1 : size;
    const Graph source = g.finish({g.node("MatMul", {x, g.weight(weights)})});
    const Graph graph = passes::quantize(source).value_or(source);
    CHECK(ends_with(operators_in(graph), "Mul ferry.DynamicMatMul"));
    CHECK(movement(source, graph, g.inputs) < 1.5e-2);
  }
}

}  // namespace quantizing_tests
}  // namespace
