// Which weights train, and what becomes of a model's head.
#include <algorithm>
#include <cmath>

#include "core/graph_check.h"
#include "core/network_builder.h"
#include "training_support.h"

namespace ferry::test {
namespace {

// Names its weights, so that a test can list those that train.
class Sketch : public NetworkBuilder {
 public:
  explicit Sketch(Graph& graph, int64_t opset = kOpset) : NetworkBuilder(graph, opset) {
    begin_part("net");
  }

  Value x(DType type = DType::f32) { return input("x", type, std::nullopt); }
  Value random(const char* name, const Shape& shape) {
    return constant(name, random_tensor(shape));
  }
  Value filled(const char* name, const Shape& shape, double value) {
    return constant(name,
                    Tensor::of_reals(DType::f32, shape, std::vector(element_count(shape), value)));
  }
  Value dense(const char* name, const Value& x, int64_t inputs, int64_t outputs) {
    return step("MatMul", {x, random(name, {inputs, outputs})});
  }
  void finish(const Values& outputs) {
    for (const Value& name : outputs) graph().outputs.push_back({name, DType::f32, std::nullopt});
    sort_and_check(graph());
  }
};

training::Course course_of(const Graph& graph, const training::Aim& aim) {
  return training::make_course(as_onnx_model(graph), aim, 1);
}

std::string trained_in(const Graph& graph, const training::Aim& aim) {
  std::vector<std::string> names = course_of(graph, aim).trained;
  std::sort(names.begin(), names.end());
  return join(names, " ");
}

// For three examples.
Tensor answer_of(const Graph& graph, Shape example) {
  example.insert(example.begin(), 3);
  return reference_engine(graph).run({random_tensor(example)}).at(0);
}

double sum_of(const Tensor& tensor) {
  double sum = 0;
  for (const double value : tensor.to_reals()) sum += value;
  return sum;
}

}  // namespace

TEST_CASE("a transformer's weights train, and its constants do not") {
  Graph graph;
  Sketch s(graph);
  std::vector<double> waves;
  for (const double place : {0, 1, 2, 3}) {
    for (const double rate : {1.0, 0.1, 0.01})
      waves.insert(waves.end(), {std::sin(place * rate), std::cos(place * rate)});
  }
  const std::string x = s.x();
  std::string y = s.step("Mul", {s.step("Add", {x, s.random("mean", {5})}), s.random("sd", {5})});
  y = s.step("Add", {s.random("b", {6}), s.dense("a", y, 5, 6)});
  const std::string tokens = s.concat({s.sizes_of(x, 0, 1), s.integers({1, 6})}, 0);
  y = s.concat({s.step("Expand", {s.filled("class_token", {1, 1, 6}, 0), tokens}), y}, 1);
  y = s.step("Add", {y, s.slice(s.random("positions", {1, 9, 6}), 1, 0, 4)});
  y = s.step("Add", {y, s.constant("waves", Tensor::of_reals(DType::f32, {4, 6}, waves))});
  std::vector<double> mask(16, 0);
  mask[1] = mask[2] = mask[3] = -100;
  std::string scores = s.step("MatMul", {y, s.transpose(y, {0, 2, 1})});
  const std::string hidden = s.constant("mask", Tensor::of_reals(DType::f32, {4, 4}, mask));
  scores = s.step("Add", {scores, s.step("Add", {s.random("distances", {4, 4}), hidden})});
  y = s.step("Mul", {s.step("MatMul", {s.step("Softmax", {scores}), y}), s.number(0.5)});
  y = s.step("Mul", {s.filled("layer_scale", {6}, 1e-5), y});
  y = s.step("MatMul", {y, s.transpose(s.cast(s.random("c", {6, 6}), DType::f32), {1, 0})});
  const std::string variance = s.reduce("ReduceMean", s.step("Mul", {y, y}));
  y = s.step("Div", {y, s.step("Sqrt", {s.step("Add", {variance, s.numbers({1e-5})})})});
  y = s.step("Add", {s.step("Mul", {y, s.filled("gamma", {6}, 1)}), s.filled("beta", {6}, 0)});
  s.finish({s.step("Add", {s.step("Mul", {y, s.random("y_sd", {6})}), s.random("y_mean", {6})})});
  CHECK(trained_in(graph, aim_at_numbers({3, 5}, {4, 6})) ==
        "a b beta c class_token distances gamma layer_scale positions");
}

TEST_CASE("weights in Constant nodes train, but not an exporter's own ones and zeros") {
  Graph graph;
  Sketch s(graph);
  const auto literal = [&](const char* name, const Tensor& value) {
    return s.layer(name, "Constant", {}, {{"value", Attribute::of_tensor(value)}});
  };
  const Tensor ones = Tensor::of_reals(DType::f32, {4}, {1, 1, 1, 1});
  std::string y = s.step("MatMul", {s.x(), literal("a", random_tensor({3, 4}))});
  y = s.step("LayerNormalization", {y, literal("/norm/Constant_output_0", ones)});
  y = s.step("LayerNormalization", {y, s.constant("val_7", ones)});
  s.finish({s.dense("b", y, 4, 2)});
  CHECK(trained_in(graph, aim_at_numbers({3}, {2})) == "a b");
  CHECK(course_of(graph, aim_at_numbers({3}, {2})).graph.weights.count("a") == 1);
}

TEST_CASE("a batch norm that learns nothing still renews its statistics") {
  Graph graph;
  Sketch s(graph);
  const std::string y =
      s.step("BatchNormalization", {s.x(), s.filled("val_1", {1}, 1), s.filled("val_2", {1}, 0),
                                    s.filled("mean", {1}, 0), s.filled("variance", {1}, 1)});
  s.finish({s.dense("a", y, 1, 1)});
  TrainingRun run(graph, aim_at_numbers({1}, {1}), 2);
  run.step({Tensor::of_reals(DType::f32, {2, 1}, {1, 5}), wave({2, 1}, 1)}, 0.1);
  const NamedTensors weights = run.weights();
  CHECK((sum_of(weights.at("val_1")) == 1 && sum_of(weights.at("val_2")) == 0));
  // A tenth of the way to the mean, 3, and to the unbiased variance, 8.
  CHECK(std::fabs(sum_of(weights.at("mean")) - 0.3) < 1e-6);
  CHECK(std::fabs(sum_of(weights.at("variance")) - 1.7) < 1e-6);
}

TEST_CASE("weights that an exporter merged come apart, and tied ones stay tied") {
  Graph graph;
  Sketch s(graph);
  const auto alias = [&](const char* name, const std::string& of, const char* node) {
    const std::string value = s.layer(name, "Identity", {of});
    graph.nodes.back().name = node;
    return value;
  };
  const Tensor table = wave({7, 4}, 0);
  std::vector<double> turned(28);
  for (size_t i = 0; i < 28; ++i) turned[i % 4 * 7 + i / 4] = table.to_reals()[i];
  const std::string ones = s.filled("ones_of_norm", {4}, 1);
  const std::string scale = s.filled("scale", {4}, 1);
  const std::string twice = s.random("onnx::MatMul_1", {4, 4});
  std::string y = s.step("Gather", {s.constant("table", table), s.x(DType::i64)});
  y = s.step("LayerNormalization", {s.step("LayerNormalization", {y, scale}), scale});
  y = s.step("LayerNormalization", {y, alias("other", ones, "Identity_0")});
  y = s.layer("/fc/MatMul", "MatMul", {y, twice});
  y = s.layer("/fc_1/MatMul", "MatMul", {y, alias("onnx::MatMul_2", twice, "Identity_1")});
  y = s.layer("/copy/MatMul", "MatMul", {y, alias("onnx::MatMul_3", twice, "Identity_2")});
  s.finish(
      {s.step("MatMul", {y, s.constant("out", Tensor::of_reals(DType::f32, {4, 7}, turned))})});
  training::Aim aim = aim_at_classes({2}, 7);
  aim.target.shape = {2};
  CHECK(trained_in(graph, aim) == "onnx::MatMul_1 onnx::MatMul_3 other scale scale_1 table");
  const Tensor ids = Tensor::of_ints({3, 6}).reshaped({1, 2});
  CHECK(relative_error(reference_engine(course_of(graph, aim).graph).run({ids})[0],
                       reference_engine(graph).run({ids})[0]) < 1e-12);
}

TEST_CASE("an embedding's row for padding stays zero, and a weight with no gradient stays") {
  Graph graph;
  Sketch s(graph);
  const Tensor table = Tensor::of_reals(DType::f32, {3, 2}, {0.3, 0.7, 0, 0, -2, 0.1});
  const std::string y = s.step("Gather", {s.constant("table", table), s.x(DType::i64)});
  const std::string gate = s.step("Greater", {s.dense("gate", y, 2, 2), s.number(-9)});
  s.finish({s.step("Where", {gate, y, s.number(0)})});
  TrainingRun run(graph, aim_at_numbers({}, {2}), 2);
  run.step({Tensor::of_ints({1, 2}), wave({2, 2}, 1)}, 0.1);
  const std::vector<double> trained = run.weights().at("table").to_reals();
  CHECK((trained[2] == 0 && trained[3] == 0 && trained[4] > -1.95));
  CHECK(relative_error(run.weights().at("gate"), graph.weights.at("gate")) == 0);
  CHECK(run.outlook.parameters == 6);
}

TEST_CASE("fresh weights are drawn as PyTorch draws them") {
  Graph graph;
  Sketch s(graph);
  std::string y =
      s.step("Conv", {s.x(), s.random("filters", {50, 4, 2, 2}), s.random("bias", {50})});
  y = s.step("BatchNormalization", {y, s.random("gamma", {50}), s.random("beta", {50}),
                                    s.random("mean", {50}), s.filled("variance", {50}, 3)});
  s.finish({s.dense("matrix", s.step("Flatten", {y}), 200, 9)});
  training::Aim aim = aim_at_classes({4, 3, 3}, 9);
  aim.resets = true;
  const NamedTensors fresh = course_of(graph, aim).graph.weights;
  for (const auto& [name, fan_in] : {std::pair{"filters", 16}, {"bias", 16}, {"matrix", 200}}) {
    const std::vector<double> values = fresh.at(name).to_reals();
    const double bound = 1 / std::sqrt(fan_in);
    const auto [low, high] = std::minmax_element(values.begin(), values.end());
    CHECK((*low >= -bound && *low<-0.8 * bound&& * high <= bound&& * high> 0.8 * bound));
  }
  CHECK((sum_of(fresh.at("gamma")) == 50 && sum_of(fresh.at("variance")) == 50));
  CHECK((sum_of(fresh.at("beta")) == 0 && sum_of(fresh.at("mean")) == 0));
  CHECK(largest_error(course_of(graph, aim).graph.weights, fresh) == 0);
  aim.seed = {1};
  CHECK(largest_error(course_of(graph, aim).graph.weights, fresh) > 0.5);
}

TEST_CASE("a dense head is made anew for other classes or outcomes") {
  Graph graph;
  Sketch s(graph, GENERATE(9, 20));
  const std::string hidden = s.step("Relu", {s.dense("first", s.x(), 3, 4)});
  const int64_t width = GENERATE(1, 6);
  std::string y = s.step("Add", {s.dense("last", hidden, 4, width), s.random("bias", {width})});
  y = width == 1 ? s.step("Sigmoid", {s.reshape(y, {-1})})
                 : s.step("Softmax", {s.reshape(y, {-1, 6})});
  s.finish({y, s.step("ArgMax", {hidden}, {{"axis", Attribute::of_int(1)}})});
  CHECK_FALSE(course_of(graph, aim_at_classes({3}, width == 1 ? 2 : 6)).has_new_head);

  const training::Course classes = course_of(graph, aim_at_classes({3}, 5));
  CHECK((classes.has_new_head && classes.output == y && classes.graph.outputs.size() == 1));
  CHECK(std::string(classes.loss.link()) == "identity");
  CHECK(answer_of(classes.graph, {3}).shape() == Shape{3, 5});
  CHECK(std::fabs(sum_of(answer_of(classes.graph, {3})) - 3) < 1e-9);
  CHECK(relative_error(classes.graph.weights.at("first"), graph.weights.at("first")) == 0);
  CHECK(classes.graph.weights.count("last") == 0);

  const training::Course numbers = course_of(graph, aim_at_numbers({3}, {2}));
  CHECK(answer_of(numbers.graph, {3}).shape() == Shape{3, 2});
  CHECK(std::fabs(sum_of(answer_of(numbers.graph, {3})) - 3) > 1e-3);
  CHECK(contains(error_of([&] {
                   course_of(graph, aim_at_numbers({3}, {2, 2}));
                 }),
                 "but the outcome has shape 2 x 2"));
}

TEST_CASE("a convolution is a head too, and a model with none gains one") {
  const auto network = [](const std::function<std::string(Sketch&, const std::string&)>& end) {
    Graph graph;
    Sketch s(graph);
    s.finish({end(s, s.step("Conv", {s.x(), s.random("filters", {6, 2, 1, 1})}))});
    return graph;
  };
  training::Aim aim = aim_at_classes({2, 4, 4}, 4);
  aim.scope = training::Aim::Scope::head;
  const auto check = [&](const Graph& graph, const Shape& expected, bool keeps_filters) {
    const training::Course course = course_of(graph, aim);
    CHECK(answer_of(course.graph, {2, 4, 4}).shape() == expected);
    CHECK((course.graph.weights.count("filters") > 0) == keeps_filters);
    CHECK(course.front.has_value() == keeps_filters);
    CHECK(course.trained.size() == 2);
  };
  check(network([](Sketch& s, const std::string& y) {
          return s.reshape(s.step("GlobalAveragePool", {s.step("Relu", {y})}), {-1, 6});
        }),
        {3, 4}, false);
  check(network([](Sketch& s, const std::string& y) { return s.step("Tanh", {y}); }), {3, 4}, true);
  aim.target = {{4, 4}, true, 3};
  check(network([](Sketch&, const std::string& y) { return y; }), {3, 3, 4, 4}, false);
  check(network([](Sketch& s, const std::string& y) {
          return s.step("Softmax", {s.transpose(y, {0, 2, 3, 1})});
        }),
        {3, 4, 4, 3}, false);
}

TEST_CASE("classes for each pixel are compared along the axis of classes") {
  const auto loss_with = [](bool has_classes_last) {
    Graph graph;
    Sketch s(graph);
    const std::string y = s.step("Conv", {s.x(), s.constant("filters", wave({2, 1, 1, 1}, 1))});
    s.finish({has_classes_last ? s.transpose(y, {0, 2, 3, 1}) : y});
    training::Aim aim = aim_at_classes({1, 2, 2}, 2);
    aim.target.shape = {2, 2};
    const Tensor classes = Tensor::of_ints({0, 1, 1, 1}).reshaped({1, 2, 2});
    return TrainingRun(graph, aim, 1).step({wave({1, 1, 2, 2}, 0), classes}, 0).loss;
  };
  double expected = 0;
  for (const int pixel : {0, 1, 2, 3}) {
    const double lead = (std::sin(1) - std::sin(2.7)) * std::sin(1.7 * pixel);
    expected += std::log1p(std::exp(pixel == 0 ? -lead : lead)) / 4;
  }
  CHECK(std::fabs(loss_with(false) - expected) < 1e-6);
  CHECK(std::fabs(loss_with(true) - expected) < 1e-6);
}

TEST_CASE("weights of 16 bits train in 32") {
  Graph graph;
  Sketch s(graph);
  const Tensor one = Tensor::of_reals(DType::f16, {1, 1}, {1});
  s.finish({s.step("MatMul", {s.cast(s.x(), DType::f16), s.constant("w", one)})});
  TrainingRun run(graph, aim_at_numbers({1}, {}), 1, {training::Method::sgd()});
  // Each step is a tenth of the distance between two such numbers.
  for (int i = 0; i < 20; ++i) run.step({one, Tensor::of_reals(DType::f32, {1}, {1.5})}, 1e-4);
  CHECK(run.weights().at("w").dtype() == DType::f16);
  CHECK(run.weights().at("w").to_reals()[0] == 1 + 0x1p-9);
}

TEST_CASE("what cannot train is refused by name") {
  Graph graph;
  Sketch s(graph);
  const std::string codes = s.constant("codes", wave({3, 4}, 0, DType::i8));
  const std::string kernel = s.layer("decode", "DequantizeLinear", {codes, s.number(0.1)});
  const std::string hidden = s.layer("relu", "Relu", {s.step("MatMul", {s.x(), kernel})});
  s.finish({s.dense("last", hidden, 4, 2)});
  training::Aim aim = aim_at_classes({3}, 2);
  const auto error = [&] { return error_of([&] { course_of(graph, aim); }); };
  CHECK(contains(error(), "unsupported: Layer \"decode\" (DequantizeLinear) is quantised"));
  aim.scope = training::Aim::Scope::head;
  CHECK(error() == "no error");
  aim.scope = training::Aim::Scope::named;
  aim.layers = {"relu"};
  CHECK(error() == "input: Those layers have no weights to train.");
  aim.layers = {"other"};
  CHECK(error() == "input: No layer is named \"other\".");
}

}  // namespace ferry::test
