#include <cmath>

#include "integer_support.h"
#include "passes/simplify.h"
#include "runtime/comparison.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

namespace {
namespace integer_product_tests {

// From `low` to `high`, both included.
Tensor whole_numbers(const Shape& shape, DType type, double low, double high) {
  std::vector<double> values = random_tensor(shape).to_reals();
  for (double& value : values)
    value = std::min(std::floor(low + (value + 1) / 2 * (high - low + 1)), high);
  return Tensor::of_reals(type, shape, values);
}

Tensor any_bytes(const Shape& shape, DType type) {
  return type == DType::u8 ? whole_numbers(shape, type, 0, 255)
                           : whole_numbers(shape, type, -128, 127);
}

std::string byte_input(GraphBuilder& g, const Tensor& codes) {
  std::string name = g.input(codes.shape(), codes.dtype());
  g.inputs.back() = codes;
  return name;
}

std::string scales(GraphBuilder& g, const Shape& shape) {
  std::vector<double> values = random_tensor(shape).to_reals();
  for (double& value : values) value = 0.02 + value / 100;
  return g.weight(Tensor::of_reals(DType::f32, shape, values));
}

// Checks each set of kernels against `expected`, and that no layer is left to the reference path.
void check_sets(const Graph& graph, const std::vector<Tensor>& inputs,
                const std::vector<Tensor>& expected, double tolerance) {
  int threads = 1;
  for (const cpu::Kernels& kernels : kernels_with_each_integer_set()) {
    threads = 4 - threads;
    CAPTURE(kernels.integers->name, threads);
    runtime::Engine engine = fast_engine(graph, kernels, threads);
    CHECK(engine.plan(runtime::shapes_of(inputs))->needs().transient == 0);
    CHECK(runtime::largest_error(engine.run(inputs), expected) <= tolerance);
  }
}

void check_sets(const GraphBuilder& g, const std::vector<std::string>& outputs, double tolerance) {
  const Graph graph = g.finish(outputs);
  check_sets(graph, g.inputs, reference_engine(graph).run(g.inputs), tolerance);
}

TEST_CASE("integer products: sums are exact, for any signs, zero points and sizes") {
  const std::tuple<int64_t, int64_t, int64_t> sizes[] = {
      {1, 1, 1}, {2, 7, 17}, {9, 66, 131}, {13, 5, 48}, {250, 3, 33}};
  for (const auto& [rows, terms, columns] : sizes) {
    GraphBuilder g;
    std::vector<std::string> outputs;
    std::vector<Tensor> expected;
    for (int variant = 0; variant < 4; ++variant) {
      const Tensor a = any_bytes({rows, terms}, variant % 2 == 0 ? DType::u8 : DType::i8);
      const Tensor b = any_bytes({terms, columns}, variant < 2 ? DType::u8 : DType::i8);
      const Tensor a_zero = any_bytes({}, a.dtype());
      const Tensor b_zero = variant == 2 ? whole_numbers({columns}, DType::i8, 0, 0)
                                         : any_bytes({columns}, b.dtype());
      outputs.push_back(g.node("MatMulInteger", {byte_input(g, a), g.weight(b),
                                                 byte_input(g, a_zero), g.weight(b_zero)}));
      const Ints x = a.to_ints();
      const Ints w = b.to_ints();
      const Ints zeros = b_zero.to_ints();
      const int64_t zero = a_zero.to_ints()[0];
      Ints sums(rows * columns, 0);
      for (int64_t i = 0; i < rows * columns * terms; ++i) {
        const int64_t column = i / terms % columns;
        sums[i / terms] += (x[i / terms / columns * terms + i % terms] - zero) *
                           (w[i % terms * columns + column] - zeros[column]);
      }
      expected.push_back(Tensor::of_ints(sums).reshaped({rows, columns}));
    }
    check_sets(g.finish(outputs), g.inputs, expected, 0);
  }
}

TEST_CASE("integer products: pairs at the edge of an int16 do not saturate") {
  const std::pair<double, double> pairs[] = {{64, 64},    {64, 65},     {-64, -64}, {-65, -64},
                                             {127, -128}, {-128, -128}, {127, 127}};
  GraphBuilder g;
  const std::string x = byte_input(g, whole_numbers({1, 4}, DType::u8, 255, 255));
  std::vector<std::string> outputs;
  std::vector<Tensor> expected;
  for (const auto& [a, b] : pairs) {
    for (const auto& quad : {std::vector<double>{a, b, 0, 0}, {0, 0, a, b}}) {
      outputs.push_back(
          g.node("MatMulInteger", {x, g.weight(Tensor::of_reals(DType::i8, {4, 1}, quad))}));
      expected.push_back(Tensor::of_reals(DType::i32, {1, 1}, {255 * (a + b)}));
    }
  }
  check_sets(g.finish(outputs), g.inputs, expected, 0);
}

struct ConvolutionCase {
  Shape image;
  Shape filters;
  Attributes settings;
};

std::vector<ConvolutionCase> convolution_cases() {
  const auto ints = Attribute::of_ints;
  return {{{2, 3, 9, 8}, {20, 3, 3, 3}, {{"pads", ints({1, 2, 0, 1})}, {"strides", ints({2, 1})}}},
          {{1, 12, 5, 6},
           {18, 6, 2, 3},
           {{"group", Attribute::of_int(2)}, {"pads", ints({3, 1, 1, 3})}}},
          {{2, 5, 11}, {17, 5, 4}, {{"dilations", ints({2})}, {"pads", ints({2, 1})}}},
          {{2, 32, 12, 11}, {32, 32, 3, 3}, {{"pads", ints({1, 1, 1, 1})}}},  // suits Winograd
          {{9, 16, 3, 3}, {17, 16, 1, 1}, {{"strides", ints({2, 2})}}},
          {{1, 4, 3, 4, 3}, {6, 4, 2, 3, 2}, {{"auto_pad", Attribute::of_string("SAME_LOWER")}}}};
}

TEST_CASE("integer products: a convolution of codes pads with its zero point") {
  GraphBuilder g;
  std::vector<std::string> exact;
  std::vector<std::string> scaled;
  for (const auto& [image, filters, settings] : convolution_cases()) {
    const DType type = exact.size() % 2 == 0 ? DType::u8 : DType::i8;
    const std::string x = byte_input(g, any_bytes(image, type));
    const std::string x_zero = g.weight(any_bytes({}, type));
    const std::string w = g.weight(any_bytes(filters, DType::i8));
    const double spread = filters[1] < 32 ? 127 : 0;
    const std::string w_zero = g.weight(whole_numbers({filters[0]}, DType::i8, -spread, spread));
    exact.push_back(g.node("ConvInteger", {x, w, x_zero, w_zero}, settings));
    const std::string y = g.node("Conv",
                                 {g.node("DequantizeLinear", {x, scales(g, {}), x_zero}),
                                  g.node("DequantizeLinear", {w, scales(g, {filters[0]}), w_zero},
                                         {{"axis", Attribute::of_int(0)}}),
                                  g.weight({filters[0]})},
                                 settings);
    scaled.push_back(g.node("Relu", {g.batch_norm(y, filters[0])}));
  }
  check_sets(g, exact, 0);
  check_sets(g, scaled, 1e-5);
  for (const Node& node : passes::simplify(g.finish(scaled)).nodes)
    CHECK(ops::is_one_of(node, "ferry.IntegerConv BatchNormalization Relu"));
}

TEST_CASE("integer products: a dynamic layer rounds as the reference does, and spoils odd rows") {
  const int64_t by_row = GENERATE(0, 1);
  GraphBuilder g;
  std::vector<std::string> outputs;
  const auto layer = [&](const char* op, const Shape& input, const Shape& weights,
                         Attributes settings) {
    settings["by_row"] = Attribute::of_int(by_row);
    settings["coded_axis"] = Attribute::of_int(0);
    const std::string x = g.input(input);
    if (input[0] > 1) *g.inputs.back().data<float>() = outputs.size() % 2 == 0 ? NAN : HUGE_VALF;
    return g.node(op,
                  {x, g.weight(whole_numbers(weights, DType::i8, -64, 64)), g.weight({weights[0]}),
                   scales(g, {weights[0]})},
                  settings);
  };
  for (const auto& [image, filters, settings] : convolution_cases())
    outputs.push_back(layer("ferry.DynamicConv", image, filters, settings));
  const std::string y = layer("ferry.DynamicGemm", {7, 35}, {70, 35},
                              {{"transB", Attribute::of_int(1)}, {"alpha", Attribute::of_real(2)}});
  std::fill_n(g.inputs.back().data<float>() + 35, 35, 0.0F);
  outputs.push_back(g.node("Softsign", {g.node("Add", {y, g.input({7, 70})})}));
  check_sets(g, outputs, 1e-5);
  const std::vector<double> answers = reference_engine(g.finish({y})).run(g.inputs)[0].to_reals();
  for (size_t i = 0; i < answers.size(); ++i) CHECK(std::isnan(answers[i]) == (i < 70));
}

TEST_CASE("integer products: threads divide a large layer by rows and by panels") {
  for (const int64_t rows : {2, 70}) {
    GraphBuilder g;
    const int64_t columns = rows == 2 ? 2100 : 70;
    const std::string y =
        g.node("ferry.DynamicMatMul",
               {g.input({rows, 512}), g.weight(any_bytes({512, columns}, DType::u8)), "",
                scales(g, {}), g.weight(any_bytes({}, DType::u8))});
    const Graph graph = g.finish({g.node("Neg", {y})});
    runtime::Engine engine = fast_engine(graph, *cpu::usable_kernels()[0], 3);
    CHECK(runtime::largest_error(engine.run(g.inputs), reference_engine(graph).run(g.inputs)) <
          1e-5);
    CHECK(engine.plan({{rows, 512}})->needs().weights < 2 * int64_t{512} * columns);
  }
}

}  // namespace integer_product_tests
}  // namespace
