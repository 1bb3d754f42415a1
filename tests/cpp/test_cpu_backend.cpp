// Every fast kernel against the reference, on sizes that leave ragged edges.
#include <algorithm>
#include <cmath>
#include <set>

#include "cpu/cpu_backend.h"
#include "cpu/winograd.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

class Dice {
 public:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(generator_() % (high - low + 1));
  }
  int64_t among(const Ints& values) {
    return values[between(0, static_cast<int64_t>(values.size()) - 1)];
  }

  Attribute ints(size_t count, int64_t low, int64_t high) {
    Ints values(count);
    for (int64_t& value : values) value = between(low, high);
    return Attribute::of_ints(values);
  }

 private:
  std::mt19937 generator_{2};
};

}  // namespace

TEST_CASE("dense layers") {
  for (const Ints& size : {Ints{1, 1, 1},
                           {1, 300, 70},
                           {5, 7, 3},
                           {6, 16, 16},
                           {13, 33, 65},
                           {211, 40, 130},
                           {7, 2500, 81}}) {
    const int64_t m = size[0];
    const int64_t k = size[1];
    const int64_t n = size[2];
    CAPTURE(m, k, n);
    GraphBuilder g;
    const std::string x = g.input({m, k});
    const Attributes scaled{{"transB", Attribute::of_int(1)},
                            {"alpha", Attribute::of_real(0.5)},
                            {"beta", Attribute::of_real(2)}};
    const std::string gemm = g.node("Gemm", {x, g.weight({n, k}), g.weight({n})}, scaled);
    const std::string half =
        g.node("MatMul", {g.input({2, m, k}), g.weight(random_tensor({k, n}, DType::f16))});
    const std::string added =
        g.node("Add", {g.node("Gemm", {x, g.weight({k, n}), g.weight({1})}), g.input({m, n})});
    const std::string turned =
        g.node("Gemm", {g.input({k, m}), g.weight({k, n})}, {{"transA", Attribute::of_int(1)}});
    check_fast_path(g, {turned, g.node("Relu", {g.batch_norm(gemm, n)}),
                        g.node("Add", {g.weight({n}), half}), g.node("LeakyRelu", {added})});
  }
}

TEST_CASE("convolutions of random geometry, with what fuses into them") {
  Dice dice;
  for (int trial = 0; trial < 120; ++trial) {
    const size_t axes = trial % 6 == 0 ? 1 : trial % 20 == 3 ? 3 : 2;
    const bool depthwise = trial % 4 == 1;
    const int64_t groups = depthwise ? dice.among({3, 16, 21, 70}) : dice.among({1, 1, 2, 3});
    const int64_t channels = depthwise ? 1 : dice.among({1, 3, 8, 35});
    const int64_t filters = groups * (depthwise ? 1 : dice.among({1, 5, 16, 23, 67}));
    Shape input{dice.between(1, 2), groups * channels};
    Shape weights{filters, channels};
    for (size_t i = 0; i < axes; ++i) {
      input.push_back(dice.between(7, 10));
      weights.push_back(dice.between(1, 4));
    }
    const Attributes attributes{{"group", Attribute::of_int(groups)},
                                {"strides", dice.ints(axes, 1, 3)},
                                {"dilations", dice.ints(axes, 1, 2)},
                                {"pads", dice.ints(2 * axes, 0, 4)}};
    CAPTURE(trial, format_shape(input), format_shape(weights));
    GraphBuilder g;
    const std::string x = g.input(input);
    const std::string plain = g.node("Conv", {x, g.weight(weights)}, attributes);
    const std::string normed = g.batch_norm(
        g.node("Conv", {x, g.weight(weights), g.weight({filters})}, attributes), filters);
    check_fast_path(
        g, {g.node(trial % 2 == 0 ? "Relu" : "HardSwish", {g.node("Add", {plain, normed})})});
  }
}

TEST_CASE("a convolution deep enough to be summed in slices") {
  GraphBuilder g;
  const std::string x = g.input({1, 300, 5, 4});
  const std::string y =
      g.node("Conv", {x, g.weight({300, 300, 3, 3})}, {{"pads", Attribute::of_ints({1, 1, 1, 1})}});
  check_fast_path(g, {g.node("Relu", {g.node("Add", {y, x})})});
}

TEST_CASE("Winograd convolutions, of both patch sizes and with ragged edges") {
  Dice dice;
  std::set<int> sides;
  for (int trial = 0; trial < 30; ++trial) {
    const int64_t channels = dice.among({16, 19, 40});
    const int64_t filters = dice.among({13, 32, 67, 131});
    const Shape input{dice.between(1, 3), channels, dice.among({5, 7, 8, 19}), dice.between(5, 22)};
    CAPTURE(trial, format_shape(input), filters);
    GraphBuilder g;
    const std::string x = g.input(input);
    const Attributes padded{{"pads", dice.ints(4, 0, 2)}};
    const Tensor half = random_tensor({filters, channels, 3, 3}, DType::f16);
    const std::string first = g.node("Conv", {x, g.weight(half)}, padded);
    const std::string second = g.batch_norm(
        g.node("Conv", {x, g.weight(half.shape()), g.weight({filters})}, padded), filters);
    const std::string y =
        g.node(trial % 2 == 0 ? "Relu" : "Gelu", {g.node("Add", {first, second})});
    check_fast_path(g, {y});
    const Graph graph = g.finish({y});
    const passes::Program program = passes::specialize(graph, {input});
    cpu::Filters sizes;
    sizes.count = filters;
    sizes.channels = channels;
    const ops::Window window = ops::window_of(program.call(program.operations[0]));
    sides.insert(cpu::winograd_side(window, sizes, input[0]));
  }
  CHECK(sides.count(4) == 1);
  CHECK(sides.count(6) == 1);
}

TEST_CASE("weights grow only where that is allowed") {
  GraphBuilder g;
  const Graph graph =
      g.finish({g.node("Conv", {g.input({1, 64, 30, 30}), g.weight({64, 64, 3, 3})})});
  const auto weights = [&](cpu::Packing packing) {
    runtime::Engine engine(std::make_shared<Graph>(graph),
                           {std::make_shared<cpu::CpuBackend>(cpu::kPortableKernels, 1, packing)},
                           Precision::float32);
    return engine.plan({g.inputs[0].shape()})->needs().weights;
  };
  // All else that a plan holds is less than one tap's weights.
  constexpr int64_t kTapBytes = int64_t{64} * 64 * 4;
  CHECK(weights(cpu::Packing::roomy) / kTapBytes == 36);
  CHECK(weights(cpu::Packing::compact) / kTapBytes == 9);
  CHECK(weights(cpu::Packing::each_run) / kTapBytes == 0);
}

TEST_CASE("one example's convolutions have work for most of 64 threads") {
  // AVX-512's panels are four times as wide, which leaves the last stage with 24 tasks.
  const cpu::Kernels* kernels = &cpu::kPortableKernels;
  for (const cpu::Kernels* usable : cpu::usable_kernels())
    kernels = usable->panel_columns == 16 ? usable : kernels;
  const auto backend = std::make_shared<cpu::CpuBackend>(*kernels, 64);
  // Channels, filters, the image's side and the kernel's, from each stage of ResNet-50.
  for (const Ints& size : {Ints{3, 64, 112, 7},
                           {64, 64, 56, 3},
                           {64, 256, 56, 1},
                           {128, 128, 28, 3},
                           {256, 256, 14, 3},
                           {1024, 256, 14, 1},
                           {512, 512, 7, 3},
                           {2048, 512, 7, 1}}) {
    CAPTURE(size);
    GraphBuilder g;
    const std::string y = g.node(
        "Conv",
        {g.input({1, size[0], size[2], size[2]}), g.weight({size[1], size[0], size[3], size[3]})},
        {{"pads", Attribute::of_ints(Ints(4, size[3] / 2))}});
    // Channels last, so that no reordering comes after it.
    const Graph graph =
        g.finish({g.node("Transpose", {y}, {{"perm", Attribute::of_ints({0, 2, 3, 1})}})});
    runtime::Engine(std::make_shared<Graph>(graph), {backend}, Precision::float32).run(g.inputs);
    CHECK(backend->pool()->last_shared() >= 48);
  }
}

TEST_CASE("the usual depthwise filters, inside the image and at its edges") {
  for (const Ints& size : {Ints{3, 1}, {3, 2}, {5, 1}, {5, 2}, {7, 1}}) {
    for (const int64_t width : {7, 14, 31}) {
      CAPTURE(size, width);
      GraphBuilder g;
      const std::string y =
          g.node("Conv", {g.input({2, 37, 9, width}), g.weight({37, 1, size[0], size[0]})},
                 {{"group", Attribute::of_int(37)},
                  {"strides", Attribute::of_ints(Ints(2, size[1]))},
                  {"pads", Attribute::of_ints(Ints(4, size[0] / 2))}});
      check_fast_path(g, {g.node("Relu", {y})});
    }
  }
}

TEST_CASE("products of two computed operands broadcast their batches") {
  for (const auto& [left, right] :
       std::vector<std::pair<Shape, Shape>>{{{2, 3, 13, 9}, {2, 3, 9, 70}},
                                            {{2, 1, 200, 5}, {3, 5, 17}},
                                            {{2500}, {2, 2500, 3}},
                                            {{2, 7, 4}, {4}}}) {
    CAPTURE(format_shape(left), format_shape(right));
    GraphBuilder g;
    const std::string x = g.input(left);
    check_fast_path(g, {g.node("MatMul", {x, g.input(right)})});
  }
}

TEST_CASE("normalisations and sums over the last axes") {
  for (const int64_t length : {3, 16, 37, 1100}) {
    CAPTURE(length);
    GraphBuilder g;
    const std::string x = g.input({2, 6, 3, length});
    check_fast_path(g, {g.node("LayerNormalization", {x, g.weight({length}), g.weight({length})}),
                        g.node("RMSNormalization", {x, g.weight({3, length})},
                               {{"axis", Attribute::of_int(2)}}),
                        g.node("InstanceNormalization", {x, g.weight({6}), g.weight({6})}),
                        g.node("ReduceMean", {x, g.weight(Tensor::of_ints({-1}))}),
                        g.node("ReduceSum", {x, g.weight(Tensor::of_ints({1, 2, 3}))})});
  }
}

TEST_CASE("layer normalisation keeps its precision far from zero") {
  GraphBuilder g;
  const std::string x = g.input({4, 1000});
  for (int i = 0; i < 4000; ++i) g.inputs[0].data<float>()[i] += 1e5F;
  check_fast_path(g, {g.node("LayerNormalization", {x, g.weight({1000})})});
}

TEST_CASE("every transpose and concatenation, from either layout") {
  Ints order{0, 1, 2, 3};
  for (int trial = 0; trial < 24; ++trial, std::next_permutation(order.begin(), order.end())) {
    CAPTURE(order);
    GraphBuilder g;
    const std::string x = g.input({2, 5, 3, 4});
    const std::string channels_last = g.batch_norm(x, 5);
    const Attributes permuted{{"perm", Attribute::of_ints(order)}};
    check_fast_path(
        g, {g.node("Transpose", {x}, permuted),
            g.node("Relu", {g.node("Transpose", {channels_last}, permuted)}),
            g.node("Transpose", {g.input({7})}), g.node("Transpose", {g.input({7, 2})}),
            g.node("Concat", {x, channels_last, x}, {{"axis", Attribute::of_int(trial % 4)}})});
  }
}

TEST_CASE("x times its sigmoid fuses, unless the sigmoid is wanted too") {
  for (const bool wanted : {false, true}) {
    GraphBuilder g;
    const std::string x = g.node("Conv", {g.input({2, 3, 5, 5}), g.weight({9, 3, 1, 1})});
    const std::string gate = g.node("Sigmoid", {x});
    const std::string y = g.node("Mul", {x, gate});
    check_fast_path(g, {y, wanted ? gate : y});
  }
}

TEST_CASE("recurrent layers in each direction and layout") {
  Dice dice;
  for (int trial = 0; trial < 36; ++trial) {
    const char* op = std::array{"RNN", "GRU", "LSTM"}[trial % 3];
    const int64_t gates = Ints{1, 3, 4}[trial % 3];
    const char* direction = std::array{"forward", "reverse", "bidirectional"}[trial / 3 % 3];
    const int64_t directions = trial / 3 % 3 == 2 ? 2 : 1;
    const bool batch_first = trial / 9 % 2 == 1;
    const int64_t rows = dice.among({1, 7, 53});
    const int64_t hidden = dice.among({3, 16, 21});
    CAPTURE(trial, rows, hidden);
    GraphBuilder g;
    std::vector<std::string> operands{g.input(batch_first ? Shape{rows, 4, 5} : Shape{4, rows, 5}),
                                      g.weight({directions, gates * hidden, 5}),
                                      g.weight({directions, gates * hidden, hidden})};
    if (trial >= 18) {
      const Shape state =
          batch_first ? Shape{rows, directions, hidden} : Shape{directions, rows, hidden};
      operands.insert(
          operands.end(),
          {g.weight({directions, 2 * gates * hidden}),
           trial % 4 == 0 ? ""
                          : g.weight(Tensor::of_ints(dice.ints(rows, 0, 4).integers)
                                         .converted(trial % 2 == 0 ? DType::i64 : DType::i32)),
           g.input(state)});
      if (gates == 4) operands.push_back(g.input(state));
    }
    Attributes attributes{{"direction", Attribute::of_string(direction)},
                          {"layout", Attribute::of_int(batch_first ? 1 : 0)}};
    if (gates == 3) attributes["linear_before_reset"] = Attribute::of_int(trial % 2);
    check_fast_path(g, {g.node(op, operands, attributes)});
  }
}

TEST_CASE("transposed convolutions and resizing of random geometry") {
  Dice dice;
  for (int trial = 0; trial < 40; ++trial) {
    const size_t axes = trial % 5 == 0 ? 1 : 2;
    Shape input{dice.between(1, 2), dice.among({1, 5, 33})};
    Shape weights{input[1], dice.among({1, 7, 70})};
    std::vector<double> scales{1, trial % 7 == 0 ? 2.0 : 1.0};
    for (size_t i = 0; i < axes; ++i) {
      input.push_back(dice.between(5, 9));
      weights.push_back(dice.between(1, 4));
      scales.push_back(static_cast<double>(dice.between(1, 5)) / 2);
    }
    CAPTURE(trial, format_shape(input), format_shape(weights));
    GraphBuilder g;
    const std::string x = g.input(input);
    const std::string spread =
        g.node("ConvTranspose", {x, g.weight(weights), g.weight({weights[1]})},
               {{"strides", dice.ints(axes, 1, 3)},
                {"dilations", dice.ints(axes, 1, 2)},
                {"pads", dice.ints(2 * axes, 0, 1)}});
    const std::string factors =
        g.weight(Tensor::of_reals(DType::f32, {static_cast<int64_t>(scales.size())}, scales));
    const Attributes mode{{"mode", Attribute::of_string(trial % 2 == 0 ? "linear" : "nearest")}};
    check_fast_path(g, {g.node("Resize", {spread, "", factors}, mode),
                        g.node("Resize", {x, "", factors}, mode)});
  }
}

TEST_CASE("a sum of a million like terms keeps its precision") {
  constexpr int64_t kTerms = 1 << 20;
  GraphBuilder g;
  const std::string x = g.input({1, kTerms});
  g.inputs[0] = Tensor::of_reals(DType::f32, {1, kTerms}, std::vector<double>(kTerms, 17));
  check_fast_path(g, {g.node("MatMul", {x, g.weight(g.inputs[0].reshaped({kTerms, 1}))})});
}

TEST_CASE("pooling of random geometry") {
  Dice dice;
  for (int trial = 0; trial < 40; ++trial) {
    CAPTURE(trial);
    GraphBuilder g;
    const std::string x =
        g.input({2, dice.among({1, 5, 16, 83}), dice.between(7, 10), dice.between(7, 10)});
    Attributes attributes{{"kernel_shape", dice.ints(2, 2, 4)},
                          {"strides", dice.ints(2, 1, 3)},
                          {"dilations", dice.ints(2, 1, 2)},
                          {"pads", dice.ints(4, 0, 1)},
                          {"ceil_mode", Attribute::of_int(trial % 2)}};
    const std::string largest = g.node("MaxPool", {x}, attributes);
    attributes["count_include_pad"] = Attribute::of_int(trial / 2 % 2);
    check_fast_path(g, {largest, g.node("AveragePool", {x}, attributes),
                        g.node("GlobalAveragePool", {x}), g.node("GlobalMaxPool", {x}),
                        g.node("ReduceMean", {x, g.weight(Tensor::of_ints({-1, 2}))},
                               {{"keepdims", Attribute::of_int(0)}})});
  }
}

TEST_CASE("arithmetic broadcasts in either layout") {
  for (const Shape& other : {Shape{},
                             {5},
                             {4, 5},
                             {19, 1, 1},
                             {19, 4, 5},
                             {3, 19, 1, 1},
                             {1, 1, 4, 5},
                             {3, 19, 4, 5},
                             {2, 1, 1, 1, 1}}) {
    CAPTURE(format_shape(other));
    GraphBuilder g;
    const std::string x = g.input({3, 19, 4, 5});
    const std::string channels_last = g.batch_norm(x, 19);
    const std::string y = g.node("Exp", {g.input(other)});
    check_fast_path(g, {g.node("Sub", {y, x}), g.node("Div", {channels_last, y}),
                        g.node("Mul", {g.weight(other), channels_last}),
                        g.node("Div", {g.batch_norm(x, 19), g.node("Exp", {g.weight(other)})}),
                        g.node("Sub", {g.weight(other), g.batch_norm(x, 19)}),
                        g.node("Max", {channels_last, y}), g.node("Min", {y, x}),
                        g.node("Where", {g.node("Less", {channels_last, y}), y, x}),
                        g.node("Where", {g.node("GreaterOrEqual", {y, y}), x, y})});
  }
}

TEST_CASE("softmax on each axis, of large scores") {
  for (const int64_t axis : {0, 1, 2, 3}) {
    GraphBuilder g;
    const std::string x =
        g.node("Mul", {g.input({2, 21, 3, 37}), g.weight(Tensor::of_reals(DType::f32, {}, {128}))});
    const Attributes attributes{{"axis", Attribute::of_int(axis)}};
    check_fast_path(g, {g.node("Softmax", {x}, attributes), g.node("LogSoftmax", {x}, attributes)});
  }
}

TEST_CASE("an activation may wait until after a maximum") {
  for (const int64_t pad : {0, 1}) {
    GraphBuilder g;
    const std::string x = g.input({2, 3, 9, 9});
    const auto activated = [&](const char* op) {
      return g.node(op, {g.node("Conv", {x, g.weight({20, 3, 2, 2})})});
    };
    const Attributes window{{"kernel_shape", Attribute::of_ints({2, 2})},
                            {"pads", Attribute::of_ints(Ints(4, pad))}};
    const std::string shared = activated("Tanh");
    check_fast_path(g, {g.node("MaxPool", {shared}, window), shared,
                        g.node("MaxPool", {activated("Sigmoid")}, window),
                        g.node("MaxPool", {activated("Gelu")}, window),
                        g.node("PRelu", {activated("Tanh"), g.weight({20, 1, 1})})});
  }
}

TEST_CASE("NaN spreads as in the reference, and to no other example") {
  GraphBuilder g;
  const std::string x = g.input({2, 5, 6, 6});
  g.inputs[0].data<float>()[7] = NAN;
  const std::string conv = g.node("Relu", {g.node("Conv", {x, g.weight({3, 5, 3, 3})})});
  std::vector<std::string> outputs{
      conv, g.node("MaxPool", {x}, {{"kernel_shape", Attribute::of_ints({3, 3})}})};
  for (const char* op :
       {"Relu", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish", "LeakyRelu", "Softmax", "Elu",
        "Selu", "Softplus", "Softsign", "Mish", "Abs", "Neg", "Log", "Reciprocal"})
    outputs.push_back(g.node(op, {x}));
  check_fast_path(g, outputs);
}

TEST_CASE("values cross between back ends, and may be outputs as well as inputs") {
  GraphBuilder g;
  const std::string x = g.input({2, 4, 5, 5});
  const std::string constant = g.weight({3});
  const std::string conv = g.node("Conv", {x, g.weight({4, 4, 1, 1})});
  const std::string relu = g.node("Relu", {conv});
  const std::string flat = g.node("Flatten", {relu});
  const std::string joined =
      g.node("Concat", {g.node("Atan", {relu}), conv}, {{"axis", Attribute::of_int(1)}});
  check_fast_path(g, {conv, relu, flat, flat, x, constant, g.node("Flatten", {x}),
                      g.node("Add", {joined, joined})});
}

TEST_CASE("empty tensors run") {
  GraphBuilder g;
  const std::string conv = g.node("Conv", {g.input({0, 3, 5, 5}), g.weight({4, 3, 3, 3})});
  const std::string nothing = g.node("Slice", {g.input({2, 3}), g.weight(Tensor::of_ints({0, 0})),
                                               g.weight(Tensor::of_ints({2, 0}))});
  check_fast_path(
      g, {g.node("Softmax", {conv}), g.node("Gemm", {nothing, g.weight({0, 4}), g.weight({4})})});
}

TEST_CASE("the layers of common networks have fast kernels") {
  GraphBuilder g;
  std::string x = g.node("Conv", {g.input({1, 3, 8, 8}), g.weight({4, 3, 3, 3})});
  x = g.node("Conv", {g.node("Clip", {x}), g.weight({4, 1, 3, 3})},
             {{"group", Attribute::of_int(4)}});
  x = g.node("MaxPool", {g.node("Add", {x, g.node("Tanh", {x})})},
             {{"kernel_shape", Attribute::of_ints({2, 2})}});
  for (const char* op : {"Elu", "Selu", "Mish", "Softplus", "Abs", "Log", "Neg"})
    x = g.node(op, {x});
  x = g.node("Where", {g.node("Less", {x, g.weight({1})}), g.node("PRelu", {x, g.weight({1})}),
                       g.node("Max", {x, x})});
  x = g.node("Conv",
             {g.node("Unsqueeze", {x, g.weight(Tensor::of_ints({2}))}), g.weight({4, 4, 1, 2, 2})});
  x = g.node("Flatten", {g.node("GlobalAveragePool", {g.batch_norm(x, 4)})});
  const Graph graph = g.finish({g.node("Softmax", {g.node("Gemm", {x, g.weight({4, 2})})})});
  // Only the reference back end allocates while it runs.
  CHECK(
      fast_engine(graph, cpu::kPortableKernels, 1).plan({g.inputs[0].shape()})->needs().transient ==
      0);
  CHECK(reference_engine(graph).plan({g.inputs[0].shape()})->needs().transient > 0);
}

TEST_CASE("vector functions are accurate element by element") {
  using Kind = passes::Activation::Kind;
  const std::vector<std::pair<Kind, double (*)(double)>> functions{
      {Kind::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {Kind::tanh, [](double x) { return std::tanh(x); }},
      {Kind::log, [](double x) { return std::log(x); }},
      {Kind::elu, [](double x) { return x < 0 ? std::expm1(x) : x; }},
      {Kind::softplus, [](double x) { return x > 40 ? x : std::log1p(std::exp(x)); }},
      {Kind::mish, [](double x) { return x * std::tanh(std::log1p(std::exp(x))); }}};
  std::vector<float> x{0, HUGE_VALF, -HUGE_VALF, 3e38F, -3e38F, 2e-38F, NAN};
  for (int i = -8000; i <= 8000; ++i)
    x.insert(x.end(), {static_cast<float>(i) * 0.01F, static_cast<float>(i) * 1e-7F});
  std::vector<float> y(x.size());
  for (const cpu::Kernels* kernels : cpu::usable_kernels()) {
    for (const auto& [kind, function] : functions) {
      kernels->activate({kind, 1, 1}, x.data(), y.data(), static_cast<int64_t>(x.size()));
      int wrong = 0;
      for (size_t i = 0; i < x.size(); ++i) {
        const double exact = function(x[i]);
        const bool is_right = std::isnan(exact) ? std::isnan(y[i])
                              : std::isinf(exact)
                                  ? y[i] == exact
                                  : std::fabs(y[i] - exact) <= 4e-7 * std::fabs(exact);
        wrong += is_right ? 0 : 1;
      }
      const auto number = static_cast<int>(kind);
      CAPTURE(kernels->name, number);
      CHECK(wrong == 0);
    }
  }
}

TEST_CASE("vector erf and GELU are accurate element by element") {
  using Kind = passes::Activation::Kind;
  std::vector<float> x;
  for (int i = -8000; i <= 8000; ++i)
    x.insert(x.end(), {static_cast<float>(i) * 0.001F, static_cast<float>(i) * 1e-7F});
  std::vector<float> erf(x.size());
  std::vector<float> gelu(x.size());
  for (const cpu::Kernels* kernels : cpu::usable_kernels()) {
    kernels->activate({Kind::erf}, x.data(), erf.data(), static_cast<int64_t>(x.size()));
    kernels->activate({Kind::gelu}, x.data(), gelu.data(), static_cast<int64_t>(x.size()));
    int wrong = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      const double at = x[i];
      wrong += std::fabs(erf[i] - std::erf(at)) <= 1e-6 * std::fabs(std::erf(at)) ? 0 : 1;
      wrong += std::fabs(gelu[i] - at * std::erfc(-at / std::sqrt(2)) / 2) <= 1e-6 * std::fabs(at)
                   ? 0
                   : 1;
    }
    CAPTURE(kernels->name);
    CHECK(wrong == 0);
  }
}

TEST_CASE("the thread pool passes on a task's error, and stays usable") {
  runtime::ThreadPool pool(3);
  std::atomic<int> runs{0};
  const auto task = [&](int64_t index, int /*thread*/) {
    if (index == 17) fail(ErrorKind::input, {"Task 17."});
    ++runs;
  };
  CHECK(error_of([&] { pool.run(40, task); }) == "input: Task 17.");
  pool.run(10, task);
  CHECK(runs == 49);
}

TEST_CASE("the thread pool runs each task once, whether its helpers spin or sleep") {
  runtime::ThreadPool pool(4);
  int wrong = 0;
  for (int round = 0; round < 2000; ++round) {
    std::vector<int> runs(round % 23, 0);
    pool.run(round % 23, [&](int64_t index, int /*thread*/) { ++runs[index]; });
    wrong += runs == std::vector<int>(round % 23, 1) ? 0 : 1;
    if (round % 100 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  CHECK(wrong == 0);
}

TEST_CASE("a convolution's padding takes no memory where its strides skip nearly all of it") {
  GraphBuilder g;
  const Attributes sparse{{"pads", Attribute::of_ints(Ints(4, 100'000))},
                          {"strides", Attribute::of_ints({100'000, 100'000})}};
  check_fast_path(g, {g.node("Conv", {g.input({1, 2, 3, 3}), g.weight({3, 2, 2, 2})}, sparse)});
}
