// Backward graphs on the GPU. test_gradients.cpp checks each operator's small cases there too;
// these have the sizes at which kernels work in packs or in parts, and must not touch the CPU.
#include <algorithm>

#include "formats/load.h"
#include "gpu_rules_support.h"
#include "gradient_check.h"

using namespace ferry;
using namespace ferry::test;

namespace {

// All the floats that are more than one number, but for running statistics.
std::vector<std::string> trainable_in(const Graph& graph) {
  std::set<std::string> names;
  for (const Node& node : graph.nodes) {
    const size_t count = node.op == "BatchNormalization" ? 3 : node.inputs.size();
    for (size_t i = 0; i < count; ++i) {
      const auto weight = graph.weights.find(node.inputs[i]);
      if (weight != graph.weights.end() && is_float(weight->second.dtype()) &&
          weight->second.count() > 1)
        names.insert(weight->first);
    }
  }
  return {names.begin(), names.end()};
}

void check_training(const GraphBuilder& g, const std::vector<std::string>& outputs) {
  const Graph graph = g.finish(outputs);
  const GradientTrial trial(graph, g.inputs, trainable_in(graph));
  CHECK(lacking_on_gpu(trial.result.graph, trial.result.input_shapes).empty());
  trial.check_gpu();
}

std::string training_norm(GraphBuilder& g, const std::string& x, int64_t channels) {
  const Shape list{channels};
  const Tensor ones = Tensor::of_reals(DType::f32, list, std::vector<double>(channels, 1));
  return g.node("BatchNormalization",
                {x, g.weight(list), g.weight(list), g.weight(list), g.weight(ones)});
}

}  // namespace

TEST_CASE("GPU gradients of convolutions and their transposes", "[gpu]") {
  NEED_GPU();
  struct Case {
    Shape input;
    Shape weights;
    int64_t groups;
    Ints strides, pads;
  };
  for (const Case& c : {Case{{3, 8, 6, 5}, {8, 8, 3, 3}, 1, {1, 1}, {1, 1, 1, 1}},
                        {{2, 5, 4, 7}, {5, 5, 1, 1}, 1, {1, 1}, {0, 0, 0, 0}},
                        {{2, 6, 3, 4}, {6, 2, 1, 1}, 3, {1, 1}, {0, 0, 0, 0}},
                        {{2, 8, 9, 8}, {8, 4, 2, 3}, 2, {3, 2}, {1, 0, 0, 2}},
                        {{3, 12, 19, 21}, {12, 1, 3, 3}, 12, {2, 1}, {1, 1, 1, 1}},
                        {{2, 3, 20}, {3, 1, 4}, 3, {3}, {2, 0}},
                        {{2, 4, 5, 4, 6}, {4, 2, 3, 1, 2}, 2, {2, 1, 3}, {1, 0, 0, 0, 0, 1}},
                        {{2, 3, 4, 3, 2}, {3, 3, 2, 1, 1}, 1, {1, 1, 1}, {0, 0, 0, 0, 0, 0}},
                        {{1, 4, 6, 3, 5}, {4, 1, 2, 3, 2}, 4, {3, 1, 2}, {1, 1, 0, 0, 1, 1}}}) {
    for (const char* op : {"Conv", "ConvTranspose"}) {
      CAPTURE(op, c.input, c.weights);
      GraphBuilder g;
      const std::string y =
          g.node(op, {g.weight(c.input), g.weight(c.weights), g.weight({c.weights[0]})},
                 {{"group", Attribute::of_int(c.groups)},
                  {"strides", Attribute::of_ints(c.strides)},
                  {"pads", Attribute::of_ints(c.pads)}});
      check_training(g, {g.node("Relu", {y})});
    }
  }
}

TEST_CASE("a GPU sums a filter's gradient over the parts that it unfolds", "[gpu]") {
  NEED_GPU();
  GraphBuilder g;
  // Unfolded whole, it would take 71 MB.
  const std::string y = g.node(
      "ferry.ConvWeightGradient", {g.input({2, 64, 46, 46}), g.input({2, 1, 33, 43})},
      {{"kernel_shape", Attribute::of_ints({14, 7})}, {"pads", Attribute::of_ints({0, 1, 0, 2})}});
  const Graph graph = g.finish({y});
  GpuEngine gpu(graph);
  CHECK(gpu.engine.plan(runtime::shapes_of(g.inputs))->needs().device() < 50e6);
  CHECK(relative_error(gpu.engine.run(g.inputs)[0], reference_engine(graph).run(g.inputs)[0]) <
        1e-5);
}

TEST_CASE("GPU gradients of pooling", "[gpu]") {
  NEED_GPU();
  for (const int64_t channels : {3, 8}) {
    GraphBuilder g;
    // Whole numbers, so that maxima tie.
    std::vector<double> values = random_tensor({2, channels, 9, 7}).to_reals();
    for (double& value : values) value = std::floor(2 * value);
    const std::string x = g.weight(Tensor::of_reals(DType::f32, {2, channels, 9, 7}, values));
    Attributes settings{{"kernel_shape", Attribute::of_ints({3, 2})},
                        {"strides", Attribute::of_ints({2, 1})},
                        {"pads", Attribute::of_ints({1, 0, 1, 1})},
                        {"dilations", Attribute::of_ints({1, 2})},
                        {"ceil_mode", Attribute::of_int(1)}};
    std::vector outputs{g.node("MaxPool", {x}, settings), g.node("AveragePool", {x}, settings)};
    settings["count_include_pad"] = Attribute::of_int(1);
    outputs.push_back(g.node("AveragePool", {x}, settings));
    check_training(g, outputs);
  }
}

TEST_CASE("GPU pooling over three axes, and its gradients", "[gpu]") {
  NEED_GPU();
  GraphBuilder g;
  const Shape shape{2, 4, 7, 4, 5};
  const std::string x = g.node("Add", {g.input(shape), g.weight(shape)});
  Attributes settings{{"kernel_shape", Attribute::of_ints({3, 2, 2})},
                      {"strides", Attribute::of_ints({2, 1, 3})},
                      {"pads", Attribute::of_ints({1, 0, 1, 0, 1, 0})},
                      {"ceil_mode", Attribute::of_int(1)}};
  std::vector outputs{g.node("MaxPool", {x}, settings), g.node("AveragePool", {x}, settings)};
  settings["count_include_pad"] = Attribute::of_int(1);
  outputs.push_back(g.node("AveragePool", {x}, settings));
  check_gpu_path(g, outputs);
  check_training(g, outputs);
}

TEST_CASE("batch norm trains on the GPU", "[gpu][shared]") {
  NEED_GPU();
  for (const Shape& shape : {Shape{7, 5}, Shape{2, 8, 3, 4}, Shape{3, 3, 29, 31}}) {
    CAPTURE(shape);
    TerseGraph g;
    const std::string x = g.weight(shape);
    const std::string y = training_norm(g, g.with("Add", x, 3), shape[1]);
    check_training(g,
                   {g.node("Relu", {g.node("Add", {g.with("Add", g.with("Mul", y, 2), 0.5), x})}),
                    training_norm(g, g.input(shape), shape[1])});
  }
}

TEST_CASE("the GPU drops what the CPU drops", "[gpu]") {
  NEED_GPU();
  for (const Shape& shape : {Shape{}, Shape{6, 1}, Shape{3, 2, 1029}}) {
    TerseGraph g;
    const auto mask = [&](double ratio) {
      return g.node("ferry.DropoutMask", {g.number(ratio), g.ints(shape)});
    };
    const Graph graph = g.finish({mask(0.25), mask(0.75), mask(0), mask(1)});
    CHECK(lacking_on_gpu(graph, {}).empty());
    for (const Ints& seed : {Ints{}, Ints{7, 8}}) {
      const auto drawn = [&](runtime::Engine& engine) {
        const noise::Seeding seeding(seed);
        noise::begin_batch(40, 3);
        return engine.run({});
      };
      GpuEngine gpu(graph);
      runtime::Engine cpu = fast_engine(graph, cpu::kPortableKernels, 1);
      const std::vector<Tensor> expected = drawn(cpu);
      const std::vector<Tensor> actual = drawn(gpu.engine);
      CAPTURE(shape, seed);
      for (size_t i = 0; i < expected.size(); ++i)
        CHECK(relative_error(actual[i], expected[i]) == 0);
    }
  }
}

TEST_CASE("embeddings, recurrent layers, transformers and U-Nets train on the GPU",
          "[gpu][shared]") {
  NEED_GPU();
  TerseGraph text;
  const std::string ids =
      text.given(Tensor::of_reals(DType::i64, {2, 5}, {3, 0, 3, -1, 8, 3, 3, 1, 0, 8}));
  const std::string words = text.node("Gather", {text.weight({9, 12}), ids});
  const std::string dropped = text.node("Dropout", {words, text.number(0.25)});
  check_training(text, {text.node("LogSoftmax", {transformer_block(text, dropped, 2)})});

  for (const auto& [op, gates, resets_product] :
       {std::tuple{"LSTM", 4, 0}, {"GRU", 3, 0}, {"GRU", 3, 1}, {"RNN", 1, 0}}) {
    CAPTURE(op, resets_product);
    TerseGraph g;
    Attributes settings{{"direction", Attribute::of_string("bidirectional")}};
    if (resets_product != 0) settings["linear_before_reset"] = Attribute::of_int(1);
    check_training(g, {g.node(op,
                              {g.weight({4, 3, 5}), g.weight({2, gates * 6, 5}),
                               g.weight({2, gates * 6, 6}), g.weight({2, gates * 12}),
                               g.given(Tensor::of_reals(DType::i32, {3}, {4, 0, 2}))},
                              settings)});
  }

  TerseGraph g;
  const Attributes halving{{"kernel_shape", Attribute::of_ints({2, 2})},
                           {"strides", Attribute::of_ints({2, 2})}};
  const std::string large =
      g.node("Relu", {g.node("Conv", {g.input({2, 3, 8, 6}), g.weight({4, 3, 1, 1})})});
  const std::string small = g.node("MaxPool", {large}, halving);
  check_training(g, {g.node("Concat",
                            {g.node("ConvTranspose", {small, g.weight({4, 5, 2, 2})}, halving),
                             g.node("Resize", {small, "", "", g.ints({2, 4, 8, 6})},
                                    {{"mode", Attribute::of_string("linear")}}),
                             large},
                            {{"axis", Attribute::of_int(1)}})});
}

TEST_CASE("every Hugging Face family has a backward graph that stays on the GPU") {
  for (const char* name :
       {"bert-old-names", "distilbert-bfloat16", "mpnet-score", "roberta-regression",
        "sentence-every-module", "dinov2-swiglu", "resnet", "vit"}) {
    CAPTURE(name);
    const Graph graph = formats::read_model({cat({FERRY_FIXTURES "/hub/", name})}).graph;
    std::vector<Shape> shapes;
    for (const Port& port : graph.inputs) {
      Shape& shape = shapes.emplace_back(port.shape.value());
      std::replace(shape.begin(), shape.end(), kOpenSize, int64_t{9});
      shape[0] = 3;
    }
    const passes::Differentiated step =
        passes::differentiate(with_loss(graph, shapes), shapes, trainable_in(graph));
    const std::string lacking = lacking_on_gpu(step.graph, step.input_shapes);
    CAPTURE(lacking);
    CHECK(lacking.empty());
  }
}
