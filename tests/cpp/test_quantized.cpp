#include <cmath>

#include "core/narrow_types.h"
#include "formats/ferry/ferry_file.h"
#include "ops/ranges.h"
#include "os/memory.h"
#include "passes/row_proof.h"
#include "passes/simplify.h"
#include "runtime/comparison.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

namespace {
namespace quantized_tests {

// Spread over all that the type holds.
Tensor random_codes(const Shape& shape, DType type) {
  std::vector<double> values = random_tensor(shape).to_reals();
  for (double& value : values) value *= is_float(type) ? 6 : 255;
  return Tensor::of_reals(type, shape, values);
}

Tensor random_scales(const Shape& shape) {
  std::vector<double> values = random_tensor(shape).to_reals();
  for (double& value : values) value = 0.02 + value / 100;
  return Tensor::of_reals(DType::f32, shape, values);
}

std::string scalar(GraphBuilder& g, double value, DType type = DType::f32) {
  return g.weight(Tensor::of_reals(type, {}, {value}));
}

std::string coded(GraphBuilder& g, DType type, const Shape& shape, const Shape& tables = {},
                  int64_t axis = 1, int64_t block = 0) {
  return g.node("DequantizeLinear",
                {g.weight(random_codes(shape, type)), g.weight(random_scales(tables)),
                 g.weight(random_codes(tables, type))},
                {{"axis", Attribute::of_int(axis)}, {"block_size", Attribute::of_int(block)}});
}

// Checks the simplified graph on each set of kernels against the source on the reference path, and
// that no layer is left to that path. Gives the simplified graph's operators.
std::string check_simplified(const Graph& source, const std::vector<Tensor>& inputs,
                             double tolerance = 1e-5) {
  const Graph graph = passes::simplify(source);
  const std::vector<Tensor> expected = reference_engine(source).run(inputs);
  CHECK(runtime::largest_error(reference_engine(graph).run(inputs), expected) <= tolerance);
  std::vector<const cpu::Kernels*> sets = cpu::usable_kernels();
  sets.push_back(&kWideKernels);
  for (const cpu::Kernels* kernels : sets) {
    CAPTURE(kernels->name);
    runtime::Engine engine = fast_engine(graph, *kernels, kernels == sets[0] ? 3 : 1);
    CHECK(engine.plan(runtime::shapes_of(inputs))->needs().transient == 0);
    CHECK(runtime::largest_error(engine.run(inputs), expected) <= tolerance);
  }
  return operators_in(graph);
}

std::string check_simplified(const GraphBuilder& g, const std::string& y, double tolerance = 1e-5) {
  return check_simplified(g.finish({y}), g.inputs, tolerance);
}

// What ONNX Runtime's dynamic quantiser makes of a MatMul or a Conv, given x's three parts.
std::string integer_layer(GraphBuilder& g, const char* op, const std::vector<std::string>& x,
                          const Shape& weights) {
  const std::string sums =
      g.node(op, {x[0], g.weight(random_codes(weights, DType::i8)), x[2], scalar(g, 3, DType::i8)});
  return g.node("Mul", {g.node("Cast", {sums}, {{"to", Attribute::of_int(1)}}),
                        g.node("Mul", {x[1], scalar(g, 0.01)})});
}

// As ONNX defines DynamicQuantizeLinear.
std::vector<std::string> spelled_out(GraphBuilder& g, const std::string& x) {
  const Attributes whole{{"keepdims", Attribute::of_int(0)}};
  const std::string zero = scalar(g, 0);
  const std::string top = scalar(g, 255);
  const std::string low = g.node("Min", {g.node("ReduceMin", {x}, whole), zero});
  const std::string high = g.node("Max", {g.node("ReduceMax", {x}, whole), zero});
  const std::string scale = g.node("Div", {g.node("Sub", {high, low}), top});
  const std::string shift = g.node("Sub", {zero, g.node("Div", {low, scale})});
  const std::string point = g.node("Cast", {g.node("Round", {g.node("Clip", {shift, zero, top})})},
                                   {{"to", Attribute::of_int(2)}});
  return {g.node("QuantizeLinear", {x, scale, point}), scale, point};
}

passes::Proof::Verdict verdict_on(const Graph& source, int64_t width) {
  const Graph graph = passes::simplify(source);
  const passes::Program two = passes::specialize(graph, {{2, width}});
  const passes::Program three = passes::specialize(graph, {{3, width}});
  return passes::prove_rows({two, 2}, {three, 3}, {false}).verdict;
}

TEST_CASE("narrow types: each has its published range, and every number keeps its code") {
  const std::tuple<DType, double, double> ranges[] = {
      {DType::f8e4m3fn, 0x1p-9, 448},     {DType::f8e4m3fnuz, 0x1p-10, 240},
      {DType::f8e5m2, 0x1p-16, 57344},    {DType::f8e5m2fnuz, 0x1p-17, 57344},
      {DType::f8e8m0, 0x1p-126, 0x1p127}, {DType::f6e2m3, 0.125, 7.5},
      {DType::f6e3m2, 0.0625, 28},        {DType::f4e2m1, 0.5, 6}};
  for (const auto& [type, second, largest] : ranges) {
    const float* values = narrow_values(type);
    CHECK(values[1] == second);
    CHECK(values[narrow_code(type, HUGE_VAL, {true})] == largest);
    for (int code = 0; code < 1 << bits_of(type); ++code) {
      if (!std::isnan(values[code])) CHECK(narrow_code(type, values[code]) == code);
    }
  }
  const Tensor packed = Tensor::of_reals(DType::i4, {3}, {1, -2, 7});
  CHECK(packed.reinterpreted(DType::u8, {2}).to_ints() == Ints{0xE1, 0x07});
  const Tensor sixes = Tensor::of_reals(DType::f6e2m3, {4}, {0.125, 7.5, 0, -7.5});
  CHECK(sixes.reinterpreted(DType::u8, {3}).to_ints() == Ints{0xC1, 0x07, 0xFC});
}

TEST_CASE("narrow types: they stay packed in a file, and can be moved but not computed on") {
  Model model;
  GraphBuilder g;
  const Tensor codes = random_codes({5, 3}, DType::i2);
  const std::string table = g.weight(codes);
  model.graph = g.finish({g.node("Gather", {table, g.input({2}, DType::i64)})});
  const os::Descriptor file = os::create_memory_file("test");
  formats::FerryLayout(model).write_to(file);
  const Model copy = formats::read_ferry(os::map_whole(file), formats::Verify::everything);
  CHECK(copy.graph.weights.at(table).bytes() == 4);
  const Ints all = codes.to_ints();
  CHECK(fast_engine(copy.graph, cpu::kPortableKernels, 1)
            .run({Tensor::of_ints({1, 2})})[0]
            .to_ints() == Ints(all.begin() + 3, all.begin() + 9));
  const Graph sum = g.finish({g.node("Add", {table, table})});
  CHECK(contains(error_of([&] { passes::simplify(sum); }), "lacks Add on int2"));
}

TEST_CASE("quantised: dense layers read codes of each type, however their scales are spread") {
  const DType type = GENERATE(DType::u8, DType::i8, DType::i4, DType::u2, DType::f8e4m3fn,
                              DType::f6e3m2, DType::f4e2m1, DType::i16);
  const std::tuple<Shape, int64_t, int64_t> spreads[] = {
      {{}, 1, 0}, {{19}, -1, 0}, {{14, 19}, 0, 20}, {{261}, 0, 0}, {{261, 3}, 1, 8}};
  GraphBuilder g;
  const std::string x = g.input({2, 261});
  std::vector<std::string> outputs;
  for (const auto& [tables, axis, block] : spreads) {
    const std::string y = g.node("MatMul", {x, coded(g, type, {261, 19}, tables, axis, block)});
    outputs.push_back(g.node("Relu", {g.node("Add", {y, g.weight({19})})}));
  }
  CHECK(!contains(check_simplified(g.finish(outputs), g.inputs), "DequantizeLinear"));
}

TEST_CASE("quantised: other layers take codes too, or have them decoded once") {
  GraphBuilder g;
  const std::string x = g.input({3, 40});
  const std::string image = g.input({2, 12, 5, 4});
  const std::string turned = coded(g, DType::u4, {70, 40}, {70, 3}, 1, 16);
  CHECK(check_simplified(g, g.node("MatMul", {x, g.node("Transpose", {turned})})) ==
        "ferry.CodedMatMul");
  CHECK(check_simplified(g, g.node("Gemm", {x, turned, coded(g, DType::i32, {70})},
                                   {{"transB", Attribute::of_int(1)},
                                    {"alpha", Attribute::of_real(2)}})) == "ferry.CodedGemm");
  const std::string y =
      g.node("Conv", {image, coded(g, DType::i8, {10, 6, 3, 3}, {10}, 0)},
             {{"group", Attribute::of_int(2)}, {"pads", Attribute::of_ints({1, 0, 1, 2})}});
  CHECK(check_simplified(g, g.batch_norm(y, 10)) == "ferry.CodedConv BatchNormalization");
  CHECK(check_simplified(g, g.node("ConvTranspose", {image, coded(g, DType::i8, {12, 6, 2, 2})})) ==
        "ConvTranspose");
  CHECK(check_simplified(g, g.node("Mul", {turned, g.input({1})})) == "DequantizeLinear Mul");
  const std::string indices = g.input({2}, DType::i64);
  g.inputs.back() = Tensor::of_ints({7, -1});
  for (const int64_t axis : {0, 1}) {
    CHECK(check_simplified(g, g.node("Gather", {turned, indices},
                                     {{"axis", Attribute::of_int(axis)}})) == "ferry.CodedGather");
  }
}

TEST_CASE("quantised: a plan holds little more than the codes") {
  for (const DType type : {DType::i8, DType::i4}) {
    GraphBuilder g;
    const std::string y = g.node("MatMul", {g.input({1, 512}), coded(g, type, {512, 128})});
    const Graph graph = passes::simplify(g.finish({y}));
    const int64_t held =
        fast_engine(graph, cpu::kPortableKernels, 1).plan({{1, 512}})->needs().weights;
    CHECK(held < bytes_for(type, int64_t{512} * 128) + 8192);
  }
}

TEST_CASE("quantised: integer sums past 2^24 are exact") {
  constexpr int64_t kTerms = 1001;
  const auto filled = [](const Shape& shape) {
    return Tensor::of_reals(DType::u8, shape, std::vector<double>(kTerms, 255));
  };
  for (const bool is_matrix : {true, false}) {
    GraphBuilder g;
    const Shape shape = is_matrix ? Shape{1, kTerms} : Shape{1, kTerms, 1};
    const std::string y =
        g.node(is_matrix ? "MatMulInteger" : "ConvInteger",
               {g.input(shape, DType::u8), g.weight(filled(is_matrix ? Shape{kTerms, 1} : shape))});
    g.inputs[0] = filled(shape);
    check_simplified(g, y, 0);
    CHECK(reference_engine(g.finish({y})).run(g.inputs)[0].to_ints() == Ints{kTerms * 255 * 255});
  }
}

TEST_CASE("quantised: fast kernels give the reference's codes, and pool them") {
  for (const DType type : {DType::u8, DType::i8, DType::i4, DType::u16}) {
    GraphBuilder g;
    const std::string x = g.input({2, 3, 5, 7});
    const float odd[] = {NAN, HUGE_VALF, -HUGE_VALF, 0x1p-9F, 0x3p-9F};
    std::copy(std::begin(odd), std::end(odd), g.inputs[0].data<float>());
    const std::string scale = scalar(g, 0x1p-8);
    const std::string zero = scalar(g, 3, type);
    std::string y = g.node("QuantizeLinear", {x, scale, zero});
    if (bits_of(type) == 8)
      y = g.node("MaxPool", {y}, {{"kernel_shape", Attribute::of_ints({2, 2})}});
    check_simplified(g, g.node("DequantizeLinear", {y, scale, zero}), 0);
  }
}

TEST_CASE("quantised: a dynamic layer is joined, and its scale is not taken for mixing") {
  using Verdict = passes::Proof::Verdict;
  GraphBuilder g;
  const std::vector<std::string> parts = spelled_out(g, g.input({3, 30}));
  const std::string y = integer_layer(g, "MatMulInteger", parts, {30, 20});
  CHECK(check_simplified(g, y) == "com.microsoft.DynamicQuantizeMatMul");
  CHECK(verdict_on(g.finish({y}), 30) == Verdict::independent);
  const std::string back = g.node("DequantizeLinear", parts);
  check_simplified(g, back);
  CHECK(verdict_on(g.finish({back}), 30) == Verdict::independent);
  // Without a quantiser, the same steps are a use of the batch's range.
  const std::string x = g.finish({y}).inputs[0].name;
  CHECK(verdict_on(g.finish({g.node("Div", {x, parts[1]})}), 30) == Verdict::mixed);

  GraphBuilder images;
  const std::vector<std::string> image = spelled_out(images, images.input({2, 8, 4, 4}));
  CHECK(check_simplified(images, integer_layer(images, "ConvInteger", image, {5, 8, 3, 3})) ==
        "ferry.DynamicConv");
}

TEST_CASE("quantised: both paths round alike when their layers are compared") {
  GraphBuilder g;
  std::string y = g.input({64, 64});
  for (int layer = 0; layer < 3; ++layer) {
    const std::string scale = scalar(g, 1e-3);
    const std::string zero = scalar(g, 0, DType::i16);
    y = g.node("QuantizeLinear", {g.node("MatMul", {y, g.weight({64, 64})}), scale, zero});
    y = g.node("Sin", {g.node("DequantizeLinear", {y, scalar(g, 1), zero})});
  }
  const Graph graph = g.finish({y});
  runtime::Engine fast = fast_engine(graph, cpu::kPortableKernels, 1);
  runtime::Engine reference = reference_engine(graph);
  CHECK(runtime::largest_error(fast.run(g.inputs), reference.run(g.inputs)) > 1e-2);
  for (const runtime::LayerError& layer : runtime::compare_layers(fast, reference, g.inputs))
    CHECK(layer.error < 1e-5);
}

TEST_CASE("quantised: probabilities are known again once they are dequantised") {
  GraphBuilder g;
  const std::string scale = scalar(g, 1.0 / 256);
  const std::string codes = g.node("QuantizeLinear", {g.node("Softmax", {g.input({2, 3})}), scale});
  const std::string back = g.node("DequantizeLinear", {g.node("Flatten", {codes}), scale});
  const std::vector<ops::Meaning> meanings = ops::output_meanings(g.finish({codes, back}));
  CHECK(meanings[0] == ops::Meaning::scores);
  CHECK(meanings[1] != ops::Meaning::scores);
}

TEST_CASE("quantised: scales that do not suit their codes are refused") {
  const std::tuple<Shape, int64_t, int64_t> spreads[] = {
      {{29}, 1, 0}, {{30}, 2, 0}, {{20, 3}, 1, 8}, {{20, 30}, 1, 0}, {{0}, 1, 0}, {{30}, 1, 4}};
  for (const auto& [tables, axis, block] : spreads) {
    GraphBuilder g;
    const std::string weights = coded(g, DType::i4, {20, 30}, tables, axis, block);
    const Graph graph = passes::simplify(g.finish({g.node("MatMul", {g.input({1, 20}), weights})}));
    CHECK(contains(error_of([&] { passes::specialize(graph, {{1, 20}}); }), "input: "));
  }
}

}  // namespace quantized_tests
}  // namespace
