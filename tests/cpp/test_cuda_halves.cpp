// Products on 16-bit factors: their error, their launches, and numbers that do not fit.
#include <cmath>

#include "gpu_rules_support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

double error_in_halves(const GraphBuilder& g, const std::string& output) {
  const Graph graph = g.finish({output});
  GpuEngine gpu(graph);
  gpu.backend->use_half();
  gpu.backend->separate_buffers();
  CHECK(is_wholly_on_gpu(*gpu.engine.plan(runtime::shapes_of(g.inputs))));
  return relative_error(gpu.engine.run(g.inputs)[0], reference_engine(graph).run(g.inputs)[0]);
}

// The lower bound shows that halves were used.
void check_halves(const GraphBuilder& g, const std::string& output) {
  const double error = error_in_halves(g, output);
  CHECK(error < 2e-3);
  CHECK(error > 1e-5);
}

Tensor random_times(const Shape& shape, double factor) {
  std::vector<double> values = random_tensor(shape).to_reals();
  for (double& value : values) value *= factor;
  return Tensor::of_reals(DType::f32, shape, values);
}

}  // namespace

TEST_CASE("products in half precision", "[gpu]") {
  NEED_GPU();
  for (const auto& [left, right] : std::vector<std::pair<Shape, Shape>>{{{5, 37}, {37, 9}},
                                                                        {{2, 3, 64}, {64, 8}},
                                                                        {{2, 1, 5, 7}, {3, 7, 4}},
                                                                        {{7}, {2, 7, 3}},
                                                                        {{4, 3, 7}, {7}}}) {
    CAPTURE(left, right);
    GraphBuilder g;
    check_halves(g, g.node("MatMul", {g.input(left), g.weight(right)}));
    check_halves(g, g.node("MatMul", {g.weight(left), g.input(right)}));
  }
  TerseGraph g;
  const std::string hidden =
      g.batch_norm(biased_layer(g, g.turned(g.input({11, 9}), {1, 0}), 11, 6), 6);
  for (const char* activation : {"Relu", "Gelu", "Tanh"})
    check_halves(g, g.node(activation, {hidden}));
}

TEST_CASE("convolutions and their transposes in half precision", "[gpu]") {
  NEED_GPU();
  // Channels that unfold singly, in pairs and in eights; no unfolding; and a filter that is small.
  for (const auto& [channels, filters, groups, side] : {std::tuple{3, 641, 1, 3},
                                                        {46, 43, 1, 3},
                                                        {64, 66, 2, 3},
                                                        {129, 128, 1, 1},
                                                        {128, 128, 1, 1}}) {
    for (const bool spreads : {false, true}) {
      CAPTURE(channels, spreads);
      GraphBuilder g;
      const Shape shape = spreads ? Shape{channels, filters / groups, side, side}
                                  : Shape{filters, channels / groups, side, side};
      const std::string y =
          g.node(spreads ? "ConvTranspose" : "Conv",
                 {g.input({2, channels, 4, 3}), g.weight(shape), g.weight({filters})},
                 {{"group", Attribute::of_int(groups)},
                  {"strides", Attribute::of_ints({side, 1})},
                  {"pads", Attribute::of_ints({side / 2, 0, 0, side / 2})}});
      const double error = error_in_halves(g, g.node("Relu", {g.batch_norm(y, filters)}));
      CHECK(error < 2e-3);
      CHECK((error > 1e-5) == (channels != 128));
    }
  }
}

TEST_CASE("a transformer's block and a recurrent layer in half precision", "[gpu][shared]") {
  NEED_GPU();
  TerseGraph g;
  const std::string y = transformer_block(g, g.input({2, 5, 12}), 2);
  check_halves(g, y);
  check_halves(g, g.node("LSTM", {g.input({4, 3, 5}), g.weight({1, 24, 5}), g.weight({1, 24, 6})}));
  if (!is_emulated()) return;
  GpuEngine gpu(g.finish({y}));
  gpu.backend->use_half();
  // The library applies GELU. Four values are rounded for dense layers, and two launches watch
  // that.
  CHECK(launches_of(gpu, g.inputs) == 16 - 1 + 4 + 2);
}

TEST_CASE("weights as halves take half the memory, and may have any size", "[gpu]") {
  NEED_GPU();
  for (const double size : {1e-12, 1e12}) {
    GraphBuilder g;
    check_halves(g, g.node("MatMul", {g.input({3, 40}), g.weight(random_times({40, 7}, size))}));
  }
  GraphBuilder g;
  GpuEngine gpu(g.finish({g.node("MatMul", {g.input({1, 256}), g.weight({256, 256})})}));
  gpu.backend->use_half();
  CHECK(gpu.engine.plan({{1, 256}})->needs().device_weights == 2 * 256 * 256);
}

TEST_CASE("numbers that halves cannot hold are an error that names the layer", "[gpu]") {
  NEED_GPU();
  TerseGraph g;
  const std::string first =
      g.node("MatMul", {g.input({2, 4}), g.weight(random_times({4, 8}, 100))});
  const Graph graph = g.finish({g.node("MatMul", {first, g.weight({8, 3})})});
  GpuEngine gpu(graph);
  gpu.backend->use_half();
  const auto outcome = [&](const std::vector<double>& values) {
    const std::vector<Tensor> inputs{Tensor::of_reals(DType::f32, {2, 4}, values)};
    Tensor answer;
    std::string error = error_of([&] { answer = gpu.engine.run(inputs)[0]; });
    if (answer.has_data())
      CHECK(relative_error(answer, reference_engine(graph).run(inputs)[0]) < 2e-3);
    return error;
  };
  CHECK(outcome({1, 2, 3, 4, 5, -65520, 7, 8}) ==
        "input: \"v0\" (MatMul): It got -65520, and half precision ends at 65504.");
  CHECK(contains(outcome({1, 2, 3, 4, 5, 65519, 7, 8}), "input: \"v1\" (MatMul): It got"));
  CHECK(outcome({1e-7, 0, 0, 0, 0, -3e-9, 0, 0}) ==
        "input: \"v0\" (MatMul): It got only numbers that are too small for half precision.");
  CHECK(outcome({1e-7, 1, 0, 0, 0, -3e-9, 0, 0}) == "no error");
  CHECK(outcome({0, 0, 0, 0, 0, 0, 0, 0}) == "no error");
  CHECK(outcome({1, 2, 3, 4, NAN, HUGE_VAL, 7, 8}) == "no error");
}
