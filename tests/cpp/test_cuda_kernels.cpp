// Each GPU kernel against the reference, on ragged, non-square and empty shapes.
#include <algorithm>
#include <cmath>

#include "gpu_rules_support.h"
#include "runtime/comparison.h"

using namespace ferry;
using namespace ferry::test;

namespace {

Attribute one(int64_t value) { return Attribute::of_int(value); }
Attribute list(Ints values) { return Attribute::of_ints(std::move(values)); }
Attribute text(const char* value) { return Attribute::of_string(value); }

// The same values, lying with channels last, as they do after a convolution.
std::string channels_last_input(GraphBuilder& b, const Shape& shape) {
  return b.node("Transpose", {b.input({shape[0], shape[2], shape[3], shape[1]})},
                {{"perm", list({0, 3, 1, 2})}});
}

// Runs `build` on each shape, in both layouts.
void check_on_images(const std::vector<Shape>& shapes,
                     const std::function<std::vector<std::string>(GraphBuilder&, const std::string&,
                                                                  const Shape&)>& build) {
  for (const Shape& shape : shapes) {
    for (const bool last : {false, true}) {
      CAPTURE(shape, last);
      GraphBuilder b;
      const std::vector<std::string> outputs =
          build(b, last ? channels_last_input(b, shape) : b.input(shape), shape);
      check_gpu_path(b, outputs);
    }
  }
}

const std::vector<Shape> kImages = {
    {1, 1, 5, 7}, {3, 5, 9, 6}, {2, 12, 11, 13}, {1, 36, 6, 41}, {0, 4, 5, 6}};

}  // namespace

TEST_CASE("GPU products", "[gpu]") {
  NEED_GPU();
  for (const Shape& size : std::vector<Shape>{{1, 1, 1},
                                              {1, 17, 5},
                                              {7, 1, 3},
                                              {5, 9, 1},
                                              {33, 20, 47},
                                              {0, 4, 3},
                                              {3, 0, 2},
                                              {3, 4, 0}}) {
    const int64_t m = size[0], n = size[1], k = size[2];
    for (const int variant : {0, 1, 2, 3}) {
      CAPTURE(size, variant);
      const bool ta = variant % 2 == 1, tb = variant > 1;
      GraphBuilder b;
      const std::string y = b.node("Gemm",
                                   {b.input(ta ? Shape{k, m} : Shape{m, k}),
                                    b.weight(tb ? Shape{n, k} : Shape{k, n}), b.weight({n})},
                                   {{"transA", one(ta)},
                                    {"transB", one(tb)},
                                    {"alpha", Attribute::of_real(0.5)},
                                    {"beta", Attribute::of_real(-2)}});
      check_gpu_path(b, {b.node("Relu", {b.node("Add", {y, b.input({m, n})})})});
    }
  }
  const std::vector<std::pair<Shape, Shape>> batched = {
      {{2, 3, 5, 7}, {2, 3, 7, 4}}, {{2, 1, 5, 7}, {3, 7, 4}}, {{5, 7}, {2, 7, 3}},
      {{2, 3, 7}, {7, 6}},          {{7}, {2, 7, 3}},          {{2, 3, 7}, {7}},
      {{0, 3, 7}, {0, 7, 2}}};
  for (const auto& [left, right] : batched) {
    CAPTURE(left, right);
    GraphBuilder b;
    check_gpu_path(b, {b.node("MatMul", {b.input(left), b.input(right)})});
  }
}

TEST_CASE("GPU products read transposed and sliced operands", "[gpu]") {
  NEED_GPU();
  for (const int64_t batch : {1, 3}) {
    GraphBuilder b;
    const std::string both = b.input({batch, 5, 2, 12});
    const auto heads = [&](int64_t which, const Ints& order) {
      const std::string part =
          b.node("Gather", {both, b.weight(Tensor::of_ints({which}))}, {{"axis", one(2)}});
      return b.node("Transpose",
                    {b.node("Reshape", {part, b.weight(Tensor::of_ints({batch, 5, 4, 3}))})},
                    {{"perm", list(order)}});
    };
    check_gpu_path(b, {b.node("MatMul", {heads(0, {0, 2, 1, 3}), heads(1, {0, 2, 3, 1})})});
  }
}

TEST_CASE("GPU convolutions", "[gpu]") {
  NEED_GPU();
  const std::vector<std::pair<Ints, Attributes>> windows = {
      {{1, 1}, {}},
      {{1, 1}, {{"strides", list({2, 3})}}},
      {{1, 1}, {{"pads", list({0, 0, 1, 0})}}},
      {{3, 2}, {{"pads", list({1, 0, 2, 1})}}},
      {{2, 3},
       {{"strides", list({2, 1})}, {"dilations", list({3, 2})}, {"auto_pad", text("SAME_LOWER")}}}};
  check_on_images(kImages, [&](GraphBuilder& b, const std::string& x, const Shape& shape) {
    std::vector<std::string> outputs;
    const int64_t channels = shape[1];
    const int64_t some = channels % 3 == 0 ? 3 : 1;
    for (const Ints& split : std::vector<Ints>{
             {1, 7}, {some, 8 * some}, {channels, channels}, {channels, 2 * channels}}) {
      for (auto [kernel, settings] : windows) {
        settings["group"] = one(split[0]);
        const std::string y =
            b.node("Conv",
                   {x, b.weight({split[1], channels / split[0], kernel[0], kernel[1]}),
                    b.weight({split[1]})},
                   settings);
        outputs.push_back(outputs.size() % 2 == 0 ? y
                                                  : b.node("Relu", {b.batch_norm(y, split[1])}));
      }
    }
    return outputs;
  });
  GraphBuilder b;
  check_gpu_path(
      b, {b.node("Conv", {b.input({2, 3, 19}), b.weight({5, 3, 4})}, {{"strides", list({2})}})});
}

TEST_CASE("a GPU convolution unfolds in bounded parts", "[gpu]") {
  NEED_GPU();
  GraphBuilder b;
  const std::string y = b.node("Conv", {b.input({3, 8, 131, 101}), b.weight({2, 8, 9, 7})},
                               {{"pads", list({4, 3, 4, 3})}});
  // Unfolded whole, it would take 80 MB.
  CHECK(GpuEngine(b.finish({y})).engine.plan(runtime::shapes_of(b.inputs))->needs().device() <
        50e6);
  // Each part takes its own share of the residual.
  check_gpu_path(b, {b.node("Add", {y, b.input({3, 2, 131, 101})})});
}

TEST_CASE("GPU transposed convolutions", "[gpu]") {
  NEED_GPU();
  const std::vector<std::pair<Ints, Attributes>> windows = {
      {{1, 1}, {}},
      {{2, 2}, {{"strides", list({2, 2})}}},
      {{1, 3},
       {{"strides", list({3, 2})}, {"pads", list({0, 2, 1, 0})}, {"output_padding", list({2, 1})}}},
      {{3, 2}, {{"dilations", list({2, 3})}, {"auto_pad", text("SAME_LOWER")}}}};
  check_on_images(
      {{1, 1, 5, 7}, {2, 12, 4, 3}, {0, 4, 5, 6}},
      [&](GraphBuilder& b, const std::string& x, const Shape& shape) {
        std::vector<std::string> outputs;
        const int64_t channels = shape[1];
        for (const Ints& split :
             std::vector<Ints>{{1, 7}, {channels % 3 == 0 ? 3 : 1, 4}, {channels, 1}}) {
          const int64_t filters = split[0] * split[1];
          for (auto [kernel, settings] : windows) {
            settings["group"] = one(split[0]);
            const std::string y = b.node(
                "ConvTranspose",
                {x, b.weight({channels, split[1], kernel[0], kernel[1]}), b.weight({filters})},
                settings);
            outputs.push_back(b.node("Relu", {b.batch_norm(y, filters)}));
          }
        }
        return outputs;
      });
}

TEST_CASE("a GPU's transposed convolution folds a few images at a time", "[gpu]") {
  NEED_GPU();
  GraphBuilder b;
  // Whole, its windows would take 69 MB.
  const std::string y = b.node("ConvTranspose", {b.input({3, 1, 40, 40}), b.weight({1, 4, 30, 30})},
                               {{"pads", list({30, 30, 30, 30})}});
  const Graph graph = b.finish({b.node("Add", {y, b.input({3, 4, 9, 9})})});
  GpuEngine gpu(graph);
  CHECK(gpu.engine.plan(runtime::shapes_of(b.inputs))->needs().device() < 50e6);
  CHECK(relative_error(gpu.engine.run(b.inputs)[0], reference_engine(graph).run(b.inputs)[0]) <
        1e-5);
}

TEST_CASE("GPU layers whose weights are not constants", "[gpu]") {
  NEED_GPU();
  GraphBuilder b;
  const std::string image = b.input({2, 4, 5, 3});
  std::vector<std::string> outputs;
  for (const int64_t groups : {1, 2, 4}) {
    for (const char* op : {"Conv", "ConvTranspose"}) {
      const std::string y = b.node(op, {image, b.input({4, 4 / groups, 2, 2}), b.input({4})},
                                   {{"group", one(groups)}});
      outputs.push_back(b.node("Relu", {groups == 2 ? y : b.batch_norm(y, 4)}));
    }
  }
  for (const Shape& bias : std::vector<Shape>{{}, {7}, {1, 7}, {3, 1}, {3, 7}}) {
    for (const double beta : {1.0, -2.0}) {
      const std::string y = b.node("Gemm", {b.input({3, 5}), b.input({5, 7}), b.input(bias)},
                                   {{"beta", Attribute::of_real(beta)}});
      outputs.push_back(beta == 1 ? y : b.batch_norm(y, 7));
    }
  }
  outputs.push_back(b.node("BatchNormalization", {image, b.input({4}), b.input({4}), b.weight({4}),
                                                  b.node("Exp", {b.input({4})})}));
  check_gpu_path(b, outputs);
}

TEST_CASE("GPU recurrent layers", "[gpu]") {
  NEED_GPU();
  for (const auto& [op, gates, resets_product] :
       {std::tuple{"LSTM", 4, 0}, {"GRU", 3, 0}, {"GRU", 3, 1}, {"RNN", 1, 0}}) {
    for (const int variant : {0, 1, 2, 3}) {
      CAPTURE(op, resets_product, variant);
      const bool batch_first = variant % 2 == 1, is_full = variant > 1;
      const int64_t directions = is_full ? 2 : 1, hidden = 3 + variant, span = gates * hidden;
      TerseGraph b;
      Attributes settings{{"layout", one(batch_first)},
                          {"direction", text(is_full       ? "bidirectional"
                                             : batch_first ? "reverse"
                                                           : "forward")}};
      if (resets_product != 0) settings["linear_before_reset"] = one(1);
      if (variant == 3) {
        std::vector<std::string> names{"HardSigmoid", "Softsign", "Elu"};
        names.resize(std::max(gates - 1, 1));
        settings["activations"] = Attribute::of_strings(names);
      }
      const std::string x =
          is_full ? b.turned(b.input(batch_first ? Shape{4, 3, 7} : Shape{3, 4, 7}), {1, 0, 2})
                  : b.input(batch_first ? Shape{3, 4, 7} : Shape{4, 3, 7});
      std::vector inputs{x, b.weight({directions, span, 7}), b.weight({directions, span, hidden})};
      const Shape state = batch_first ? Shape{3, directions, hidden} : Shape{directions, 3, hidden};
      if (is_full) {
        inputs.insert(inputs.end(),
                      {b.weight({directions, 2 * span}),
                       b.given(Tensor::of_reals(DType::i32, {3}, {2, 4, 0})), b.input(state)});
        if (gates == 4) inputs.push_back(b.weight(state));
      }
      const std::string y = b.node(op, inputs, settings);
      check_gpu_path(b, {y});

      Graph graph = b.finish({y});
      for (int i = 0; i < (gates == 4 ? 2 : 1); ++i) {
        graph.nodes.back().outputs.push_back(cat({"state", i}));
        graph.outputs.push_back({cat({"state", i}), DType::f32, std::nullopt});
      }
      CHECK(runtime::largest_error(GpuEngine(graph).engine.run(b.inputs),
                                   reference_engine(graph).run(b.inputs)) < 1e-5);
    }
  }
}

TEST_CASE("a recurrent layer takes two launches a step, and checks its lengths", "[gpu]") {
  NEED_EMULATOR();
  TerseGraph b;
  const std::string y =
      b.node("LSTM", {b.input({10, 2, 3}), b.weight({1, 16, 3}), b.weight({1, 16, 4}), "",
                      b.given(Tensor::of_ints({10, 7}))});
  // The inputs' product and the two first states come before.
  CHECK(launches_of(b, {y}) == 3 + 2 * 10);
  b.inputs[1] = Tensor::of_ints({3, 11});
  CHECK(error_of([&] { GpuEngine(b.finish({y})).engine.run(b.inputs); }) ==
        "input: \"v0\" (LSTM): A sequence cannot have length 11.");
}

TEST_CASE("GPU gathering and scattering by element and by slice", "[gpu]") {
  NEED_GPU();
  TerseGraph b;
  const auto indices = [&](const Shape& shape, int64_t limit) {
    std::vector<double> values = random_tensor(shape).to_reals();
    for (double& value : values) value = std::floor(value * static_cast<double>(limit));
    return b.given(Tensor::of_reals(DType::i64, shape, values));
  };
  const std::string x = b.input({3, 4, 5});
  std::vector outputs{b.node("GatherElements", {x, indices({2, 7, 5}, 4)}, {{"axis", one(1)}}),
                      b.node("GatherND", {x, indices({6, 2}, 3)}),
                      b.node("GatherND", {x, indices({3, 2, 1}, 4)}, {{"batch_dims", one(1)}})};
  for (const char* reduction : {"none", "add"}) {
    outputs.push_back(b.node("ScatterElements", {x, indices({3, 9, 4}, 4), b.input({3, 9, 4})},
                             {{"axis", one(1)}, {"reduction", text(reduction)}}));
    outputs.push_back(b.node("ScatterND", {x, indices({2, 150, 2}, 3), b.input({2, 150, 5})},
                             {{"reduction", text(reduction)}}));
  }
  check_gpu_path(b, outputs);
  TerseGraph bad;
  const std::string y = bad.node(
      "ScatterND",
      {bad.input({3, 4}), bad.given(Tensor::of_ints({0, -4}).reshaped({2, 1})), bad.input({2, 4})});
  CHECK(error_of([&] { GpuEngine(bad.finish({y})).engine.run(bad.inputs); }) ==
        "input: \"v0\" (ScatterND): The index -4 is outside a table of 3 entries.");
}

TEST_CASE("a filling that is too large to fold takes no memory on the GPU", "[gpu]") {
  NEED_GPU();
  TerseGraph b;
  const std::string filled =
      b.node("ConstantOfShape", {b.ints({300, 301})},
             {{"value", Attribute::of_tensor(Tensor::of_reals(DType::f32, {1}, {2.5}))}});
  const std::string y = b.node("Mul", {filled, b.input({301})});
  check_gpu_path(b, {y});
  CHECK(GpuEngine(b.finish({y})).engine.plan({{301}})->needs().device_weights == 0);
}

TEST_CASE("GPU epilogues", "[gpu]") {
  NEED_GPU();
  check_on_images(kImages, [](GraphBuilder& b, const std::string& x, const Shape& shape) {
    std::vector<std::string> outputs;
    const int64_t c = shape[1];
    for (const char* activation :
         {"Relu", "LeakyRelu", "HardSigmoid", "HardSwish", "Sigmoid", "Tanh"}) {
      for (const std::string& head :
           {b.node("Conv", {x, b.weight({c, c, 1, 1})}), b.batch_norm(x, c),
            b.node("Conv", {x, b.weight({c, 1, 3, 3})},
                   {{"group", one(c)}, {"pads", list({1, 1, 1, 1})}})}) {
        outputs.push_back(
            b.node(activation, {b.node("Add", {b.node("Mul", {head, b.weight({c, 1, 1})}), x})}));
      }
    }
    return outputs;
  });
}

TEST_CASE("GPU pooling", "[gpu]") {
  NEED_GPU();
  check_on_images(kImages, [](GraphBuilder& b, const std::string& x, const Shape&) {
    std::vector<std::string> outputs{b.node("GlobalAveragePool", {x}),
                                     b.node("GlobalMaxPool", {x})};
    for (const int64_t ceil : {0, 1}) {
      Attributes settings{{"kernel_shape", list({3, 2})},
                          {"strides", list({2, 3})},
                          {"pads", list({1, 0, 1, 1})},
                          {"dilations", list({1, 2})},
                          {"ceil_mode", one(ceil)}};
      outputs.push_back(b.node("MaxPool", {x}, settings));
      outputs.push_back(b.node("AveragePool", {x}, settings));
      settings["count_include_pad"] = one(1);
      outputs.push_back(b.node("AveragePool", {x}, settings));
    }
    return outputs;
  });
}

TEST_CASE("GPU epilogues apply the costlier functions too", "[gpu]") {
  NEED_GPU();
  GraphBuilder b;
  const std::string x = b.input({3, 5});
  const auto product = [&] { return b.node("MatMul", {x, b.weight({5, 7})}); };
  const std::string gated = product();
  std::vector<std::string> outputs{
      b.node("Reciprocal",
             {b.node("Add", {product(), b.weight(Tensor::of_reals(DType::f32, {}, {99}))})}),
      b.node("Mul", {gated, b.node("Sigmoid", {gated})}),
      b.node("Gelu", {product()}, {{"approximate", text("tanh")}}),
      b.node("Pow", {product(), b.weight(Tensor::of_reals(DType::f32, {}, {2}))})};
  for (const char* op : {"Abs", "Elu", "Erf", "Exp", "Gelu", "Log", "Mish", "Neg", "Selu",
                         "Softplus", "Softsign", "Sqrt", "Swish"})
    outputs.push_back(b.node(op, {product()}));
  check_gpu_path(b, outputs);
}

TEST_CASE("GPU element-wise functions", "[gpu]") {
  NEED_GPU();
  for (const int64_t length : {0, 1, 259, 1028}) {
    GraphBuilder b;
    const std::string x = b.input({length});
    const double odd[] = {0, NAN, HUGE_VAL, -HUGE_VAL, 3, -3};
    for (int64_t i = 0; i < 6 && length > 6; ++i)
      b.inputs[0].data<float>()[i] = static_cast<float>(odd[i]);
    std::vector<std::string> outputs{
        b.node("Gelu", {x}, {{"approximate", text("tanh")}}),
        b.node("Clip", {x, b.weight(Tensor::of_reals(DType::f32, {}, {-0.25}))})};
    for (const char* op : {"Abs",   "Ceil",     "Cos",         "Elu",       "Erf",       "Exp",
                           "Floor", "Gelu",     "HardSigmoid", "HardSwish", "LeakyRelu", "Log",
                           "Mish",  "Neg",      "Reciprocal",  "Relu",      "Selu",      "Sigmoid",
                           "Sin",   "Softplus", "Softsign",    "Sqrt",      "Swish",     "Tanh"}) {
      outputs.push_back(b.node(op, {x}));
    }
    CAPTURE(length);
    check_gpu_path(b, outputs);
  }
}

TEST_CASE("GPU broadcasting", "[gpu]") {
  NEED_GPU();
  check_on_images(kImages, [](GraphBuilder& b, const std::string& x, const Shape& shape) {
    std::vector<std::string> outputs;
    for (const Shape& other :
         std::vector<Shape>{{}, shape, {shape[3]}, {shape[1], 1, 1}, {shape[0], 1, shape[2], 1}}) {
      const std::string y = outputs.size() % 2 == 0 ? b.input(other) : b.weight(other);
      for (const char* op : {"Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu"})
        outputs.push_back(b.node(op, {x, y}));
      outputs.push_back(b.node("Pow", {b.node("Exp", {y}), x}));
      outputs.push_back(b.node("Sum", {y, y, x}));
      for (const char* op : {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"})
        outputs.push_back(
            b.node("Where", {b.node(op, {b.node("Floor", {x}), b.node("Floor", {y})}), x, y}));
      outputs.push_back(b.node("Sum", {x}));
    }
    return outputs;
  });
}

TEST_CASE("GPU kernels read slices that begin at any address", "[gpu]") {
  NEED_GPU();
  for (const int64_t start : {1, 2, 4}) {
    GraphBuilder b;
    const auto ints = [&](const Ints& values) { return b.weight(Tensor::of_ints(values)); };
    const std::string x = b.node(
        "Reshape",
        {b.node("Slice", {b.input({20}), ints({start}), ints({start + 16})}), ints({2, 8, 1, 1})});
    check_gpu_path(b, {b.node("Exp", {x}), b.batch_norm(x, 8), b.node("Gather", {x, ints({1, 0})}),
                       b.node("MaxPool", {x}, {{"kernel_shape", list({1, 1})}})});
  }
}

TEST_CASE("GPU integers stay exact", "[gpu]") {
  NEED_GPU();
  GraphBuilder b;
  const std::string x = b.input({5}, DType::i64);
  const int64_t large = (int64_t{1} << 60) + 1;
  b.inputs[0] = Tensor::of_ints({0, 1, -7, large, large - 1});
  const std::string same = b.node("Equal", {x, b.weight(Tensor::of_ints({large}))});
  const std::string nonzero = b.node("Cast", {x}, {{"to", one(9)}});
  check_gpu_path(
      b,
      {same,
       b.node("Sub", {b.node("Add", {x, x}), b.node("Mul", {x, b.weight(Tensor::of_ints({2}))})}),
       b.node("Xor",
              {b.node("And", {same, nonzero}), b.node("Or", {b.node("Not", {nonzero}), same})}),
       b.node("Cast", {x}, {{"to", one(1)}}),
       b.node("Gather", {same, b.weight(Tensor::of_ints({3, 0, -2}))})});
}

TEST_CASE("GPU casts of floats to int64 truncate", "[gpu]") {
  NEED_GPU();
  GraphBuilder b;
  const std::string x = b.input({4});
  for (const std::vector<double>& values : {std::vector{0.9, -2.7, 513.0, std::nan("")},
                                            std::vector{1e30, -1e30, HUGE_VAL, -HUGE_VAL}}) {
    b.inputs[0] = Tensor::of_reals(DType::f32, {4}, values);
    check_gpu_path(b, {b.node("Cast", {x}, {{"to", one(7)}})});
  }
}

TEST_CASE("GPU reductions and softmax", "[gpu][shared]") {
  NEED_GPU();
  std::vector<Shape> shapes = kImages;
  shapes.insert(shapes.end(), {{1, 3, 2, 2501}, {2, 0, 3, 1}});
  check_on_images(shapes, [](GraphBuilder& b, const std::string& x, const Shape&) {
    std::vector<std::string> outputs;
    // Positive terms, so that no sum cancels to nothing but rounding.
    const std::string positive = b.node("Exp", {x});
    for (const Ints& axes : std::vector<Ints>{{3}, {1}, {0, 2}, {1, 2, 3}, {0, 1, 2, 3}}) {
      for (const char* op : {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL1",
                             "ReduceL2", "ReduceSumSquare"})
        outputs.push_back(b.node(
            op, {positive},
            {{"axes", list(axes)}, {"keepdims", one(static_cast<int64_t>(outputs.size() % 2))}}));
    }
    for (const int64_t axis : {0, 1, 2, 3}) {
      for (const char* op : {"Softmax", "LogSoftmax"})
        outputs.push_back(b.node(op, {x}, {{"axis", one(axis)}}));
    }
    return outputs;
  });
}

TEST_CASE("GPU normalisations", "[gpu][shared]") {
  NEED_GPU();
  check_on_images(kImages, [](GraphBuilder& b, const std::string& x, const Shape& shape) {
    const int64_t c = shape[1];
    return std::vector{
        b.node("LayerNormalization", {x, b.weight({shape[3]}), b.weight({shape[3]})}),
        b.node("LayerNormalization", {x, b.weight({shape[2], 1})}, {{"axis", one(2)}}),
        b.node("RMSNormalization", {x, b.input({shape[2], shape[3]})}, {{"axis", one(2)}}),
        b.node("InstanceNormalization", {x, b.weight({c}), b.weight({c})}),
        b.node("GroupNormalization", {x, b.weight({c}), b.weight({c})},
               {{"num_groups", one(c % 3 == 0 ? 3 : 1)}})};
  });
}

TEST_CASE("GPU movement", "[gpu][shared]") {
  NEED_GPU();
  check_on_images(kImages, [](GraphBuilder& b, const std::string& x, const Shape& shape) {
    const auto ints = [&](const Ints& values) { return b.weight(Tensor::of_ints(values)); };
    const std::string nothing = b.node("Slice", {x, ints({0}), ints({0}), ints({2})});
    std::vector outputs{
        b.node("Slice", {x, ints({-1, 1}), ints({-100, 100}), ints({3, 2}), ints({-2, 3})}),
        b.node("Concat", {x, nothing, b.weight(shape), x}, {{"axis", one(2)}}),
        b.node("Concat", {x, b.input(shape)}, {{"axis", one(1)}}),
        b.node("Gather", {x, ints({4, -1, 0, 0})}, {{"axis", one(2)}}),
        b.node("Gather", {x, ints({-2})}, {{"axis", one(3)}}),
        b.node("Expand", {x, ints({2, 1, 1, 1, 1})}),
        b.node("Pad", {nothing, ints({0, 0, 1, 0, 0, 0, 2, 0})}),
        b.node("Flatten", {x}, {{"axis", one(2)}})};
    Ints order{0, 1, 2, 3};
    do {
      outputs.push_back(b.node("Flatten", {b.node("Transpose", {x}, {{"perm", list(order)}})},
                               {{"axis", one(order[0] % 2 + 1)}}));
    } while (std::next_permutation(order.begin(), order.end()));
    for (const char* mode : {"constant", "edge", "reflect", "wrap"}) {
      if (shape[0] > 0)
        outputs.push_back(b.node("Pad", {x, ints({0, 0, 2, -1, 0, 1, 3, 4}), b.weight(Shape{})},
                                 {{"mode", text(mode)}}));
    }
    for (const char* mode : {"nearest", "linear", "cubic"}) {
      const std::string scales = b.weight(Tensor::of_reals(DType::f32, {4}, {1, 1, 2.5, 0.6}));
      for (const int64_t smooth : {0, 1})
        outputs.push_back(
            b.node("Resize", {x, "", scales}, {{"mode", text(mode)}, {"antialias", one(smooth)}}));
    }
    return outputs;
  });
}
