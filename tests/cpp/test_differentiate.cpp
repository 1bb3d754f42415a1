// Differentiating whole graphs. test_gradients.cpp has each operator alone.
#include <algorithm>
#include <numeric>

#include "gradient_check.h"

namespace ferry::test::differentiating {
namespace {

using Names = std::vector<std::string>;

int64_t count_of(const GradientTrial& trial, std::string_view operators) {
  const passes::Program program = passes::specialize(trial.result.graph, trial.result.input_shapes);
  return std::count_if(
      program.operations.begin(), program.operations.end(),
      [&](const passes::Operation& one) { return ops::is_one_of(*one.node, operators); });
}

int64_t times_fired(const GradientTrial& trial, std::string_view name) {
  for (const auto& [rewrite, count] : trial.result.rewrites) {
    if (name == rewrite->name) return count;
  }
  return 0;
}

std::string scalar(GraphBuilder& g, double value) {
  return g.weight(Tensor::of_reals(DType::f32, {}, {value}));
}

std::string listed(GraphBuilder& g, const Ints& values) {
  return g.weight(Tensor::of_ints(values));
}

// The gradient of the sum of a graph's output, which is one function of the weight `at`.
std::vector<double> slopes(const std::vector<double>& at,
                           const std::function<std::string(GraphBuilder&, std::string)>& build) {
  GraphBuilder g;
  const Tensor x = Tensor::of_reals(DType::f32, {static_cast<int64_t>(at.size())}, at);
  const std::string w = g.weight(x);
  const Graph graph = g.finish({g.node("ReduceSum", {build(g, w)})});
  return reference_engine(passes::differentiate(graph, {}, {w}).graph).run({x})[1].to_reals();
}

Graph body_of(const Names& inputs, std::vector<Node> nodes, const Names& outputs) {
  Graph body;
  for (const std::string& name : inputs) body.inputs.push_back({name, DType::f32, {}});
  for (const std::string& name : outputs) body.outputs.push_back({name, DType::f32, {}});
  body.nodes = std::move(nodes);
  return body;
}

}  // namespace

TEST_CASE("a weight sums the gradients of all its readers, however it reaches them") {
  GraphBuilder g;
  const std::string table = g.weight({6, 4});
  const std::string rows = g.node("Gather", {g.node("Identity", {table}), listed(g, {5, 1, 5})});
  const std::string hidden = g.node("Tanh", {g.node("Add", {rows, g.input({3, 4})})});
  const std::string halves = g.node("Concat",
                                    {g.node("Slice", {table, listed(g, {3}), listed(g, {6})}),
                                     g.node("Slice", {table, listed(g, {0}), listed(g, {3})})},
                                    {{"axis", Attribute::of_int(0)}});
  const std::string tied =
      g.node("MatMul", {g.node("Mul", {hidden, hidden}), g.node("Transpose", {halves})});
  const GradientTrial trial(g.finish({tied}), g.inputs, {table});
  trial.check_differences();
  trial.check_kernels(kWideKernels, 3);
}

TEST_CASE("the gradients of a value's slices are joined, and only those that overlap are added") {
  for (const int64_t second : {1, 0}) {
    GraphBuilder g;
    const std::string w = g.weight({2, 7, 3});
    const auto part = [&](int64_t first, int64_t end) {
      return g.node("Tanh",
                    {g.node("Slice", {w, listed(g, {first}), listed(g, {end}), listed(g, {1})})});
    };
    const std::string step = g.node("Gather", {w, g.weight(Tensor::of_ints({5}).reshaped({}))},
                                    {{"axis", Attribute::of_int(1)}});
    const GradientTrial trial(g.finish({step, part(0, 1), part(second, 3)}), {}, {w});
    CHECK(count_of(trial, "Concat") == 1);
    CHECK(count_of(trial, "Pad") == 1 - second);
    trial.check_differences();
  }
}

TEST_CASE("frozen layers and the data get no gradient, and unused weights get zeros") {
  GraphBuilder g;
  const std::string frozen = g.node("MatMul", {g.input({3, 4}), g.node("Exp", {g.weight({4, 5})})});
  const std::string head = g.weight({5, 2});
  const std::string unused = g.weight({7});
  const Graph graph = g.finish({g.node("MatMul", {g.node("Identity", {frozen}), head})});
  const GradientTrial trial(graph, g.inputs, {head, unused});
  CHECK(count_of(trial, "MatMul Gemm") == 3);
  CHECK(count_of(trial, "Exp") == 0);
  CHECK(trial.result.is_reached == std::vector{true, false});
  CHECK(trial.outputs()[2].to_reals() == std::vector<double>(7, 0));
  CHECK(times_fired(trial, "add_gradient") > 0);
  trial.check_differences();
}

TEST_CASE("graphs are simplified before they are differentiated") {
  GraphBuilder g;
  const std::string w = g.weight({9});
  const std::string tail =
      g.node("Erfc", {g.node("Mul", {g.node("Neg", {w}), scalar(g, std::sqrt(0.5))})});
  const Graph graph = g.finish({g.node("Mul", {g.node("Mul", {scalar(g, 0.5), w}), tail})});
  const GradientTrial trial(graph, {}, {w});
  CHECK(times_fired(trial, "recognize_gelu") == 1);
  trial.check_differences();
}

TEST_CASE("one error lists every missing gradient between the weights and the loss") {
  GraphBuilder g;
  const std::string early = g.weight({2, 2});
  const std::string late = g.weight({2, 2});
  const std::string codes = g.node("QuantizeLinear", {g.node("Tanh", {early}), scalar(g, 0.1)});
  const std::string rounded = g.node("DequantizeLinear", {codes, scalar(g, 0.1)});
  const Graph graph = g.finish({g.node("Mul", {g.node("Det", {rounded}), late})});
  CHECK(error_of([&] {
          GradientTrial(graph, {}, {early, late});
        }) == "unsupported: ferry cannot train through DequantizeLinear, Det, QuantizeLinear.");
  GradientTrial(graph, {}, {late}).check_differences();
  CHECK(contains(error_of([&] { GradientTrial(graph, {}, {"absent"}); }), "is not a weight"));
  CHECK(contains(error_of([&] { passes::differentiate(graph, {}, {late}); }), "a single float"));
}

TEST_CASE("a shape that depends on the data cannot be trained through") {
  GraphBuilder g;
  const std::string w = g.weight({4});
  const std::string is_high = g.node("Greater", {g.input({4}), scalar(g, 0)});
  const Graph graph = g.finish({g.node("ReduceSum", {g.node("Compress", {w, is_high})})});
  CHECK(contains(error_of([&] { passes::differentiate(graph, {{4}}, {w}); }),
                 "(Compress), where a shape or a branch depends on the data"));
}

TEST_CASE("kinks and ties have PyTorch's gradients") {
  using Slopes = std::vector<double>;
  const auto of = [](const char* op, const Slopes& operands = {}) {
    return [=](GraphBuilder& g, const std::string& x) {
      Names inputs{x};
      for (const double operand : operands) inputs.push_back(scalar(g, operand));
      return g.node(op, inputs);
    };
  };
  CHECK(slopes({-1, 0, 1}, of("Relu")) == Slopes{0, 0, 1});
  CHECK(slopes({-1, 0, 1}, of("Abs")) == Slopes{-1, 0, 1});
  CHECK(slopes({-1, 0, 1}, of("PRelu", {0.25})) == Slopes{0.25, 0.25, 1});
  CHECK(slopes({0, 3, 6}, of("Clip", {0, 6})) == Slopes{0, 1, 0});
  CHECK(slopes({-1, 0, 1}, of("Max", {0})) == Slopes{0, 0.5, 1});
  CHECK(slopes({2, 1, 2}, of("ReduceMax")) == Slopes{0.5, 0, 0.5});
  CHECK(slopes({0, 0}, of("ReduceL2")) == Slopes{0, 0});
  CHECK(slopes({0}, of("Pow", {0})) == Slopes{0});
}

TEST_CASE("dropout keeps its share, scales it, and has a mask for each layer and step") {
  constexpr int64_t kCount = 200 * 50;
  GraphBuilder g;
  const Tensor ones = Tensor::of_reals(DType::f32, {200, 50}, std::vector<double>(kCount, 1));
  const Names weights{g.weight(ones), g.weight(ones)};
  const std::string first = g.node("Dropout", {weights[0], scalar(g, 0.75)});
  const std::string second = g.node("Dropout", {weights[1], scalar(g, 0.75)});
  const Graph graph = g.finish({g.node("ReduceSum", {g.node("Add", {first, second})}), first});
  runtime::Engine engine = reference_engine(passes::differentiate(graph, {}, weights).graph);
  const std::vector<Tensor> step = GradientTrial::run(engine, {ones, ones}, 1);
  const std::vector<double> mask = step[2].to_reals();
  CHECK(step[1].to_reals() == mask);
  const auto kept = std::count(mask.begin(), mask.end(), 4.0);
  CHECK(kept + std::count(mask.begin(), mask.end(), 0.0) == kCount);
  CHECK(std::abs(kept - kCount / 4) < 200);
  // Independent masks both keep a sixteenth, and so their product has a mean of 1.
  const auto overlap = [&](const std::vector<double>& other, int64_t shift) {
    return std::inner_product(mask.begin() + shift, mask.end(), other.begin(), 0.0) / kCount;
  };
  CHECK(std::fabs(overlap(step[3].to_reals(), 0) - 1) < 0.2);
  CHECK(std::fabs(overlap(GradientTrial::run(engine, {ones, ones}, 2)[2].to_reals(), 0) - 1) < 0.2);
  for (const int64_t shift : {1, 2, 50}) CHECK(std::fabs(overlap(mask, shift) - 1) < 0.2);
  CHECK(GradientTrial::run(engine, {ones, ones}, 1)[2].to_reals() == mask);
}

TEST_CASE("only a batch norm that trains renews its statistics, which must be its own") {
  GraphBuilder g;
  const std::string scale = g.weight({2});
  const std::string offset = g.weight({2});
  const std::string mean = g.weight(Tensor::of_reals(DType::f32, {2}, {0, 10}));
  const std::string variance = g.weight(Tensor::of_reals(DType::f32, {2}, {1, 2}));
  const std::string x = g.node("Add", {g.input({2, 2}), offset});
  g.inputs[0] = Tensor::of_reals(DType::f32, {2, 2}, {1, 0, 3, 4});
  const std::string y = g.node("BatchNormalization", {x, scale, g.weight({2}), mean, variance},
                               {{"momentum", Attribute::of_real(0.5)}});
  CHECK(GradientTrial(g.finish({y}), g.inputs, {offset}).result.statistics.empty());
  const GradientTrial trial(g.finish({y}), g.inputs, {scale});
  CHECK(trial.result.statistics == Names{mean, variance});
  // The batch's unbiased variances are 2 and 8.
  CHECK(relative_error(trial.outputs()[3], Tensor::of_reals(DType::f64, {2}, {1.5, 5})) < 1e-6);
  const Graph shared = g.finish({g.node("Add", {y, mean})});
  CHECK(contains(error_of([&] { GradientTrial(shared, g.inputs, {scale}); }), "cannot renew"));
}

TEST_CASE("loops and constant branches are written out, with the dropout in them") {
  GraphBuilder g;
  const std::string w = g.weight({3, 3});
  const std::string start = g.weight({2, 3});
  const Graph branch = body_of({}, {{"", "Dropout", 24, {"sum"}, {"dropped"}, {}}}, {"dropped"});
  const Attributes branches{{"then_branch", Attribute::of_graph(branch)},
                            {"else_branch", Attribute::of_graph(branch)}};
  const std::string yes = g.weight(Tensor::of_reals(DType::boolean, {}, {1}));
  const Graph body = body_of({"state", "item"},
                             {{"", "MatMul", 24, {"state", w}, {"product"}, {}},
                              {"", "Add", 24, {"product", "item"}, {"sum"}, {}},
                              {"", "If", 24, {yes}, {"chosen"}, branches},
                              {"", "Tanh", 24, {"chosen"}, {"next"}, {}}},
                             {"next"});
  const std::string steps = g.weight({5, 2, 3});
  const std::string last =
      g.node("Scan", {start, steps},
             {{"body", Attribute::of_graph(body)}, {"num_scan_inputs", Attribute::of_int(1)}});
  const GradientTrial trial(g.finish({last}), {}, {w, start, steps});
  CHECK(count_of(trial, "ferry.DropoutMask") == 5);
  trial.check_differences();
  trial.check_kernels(kWideKernels, 1);
}

TEST_CASE("recurrent layers train on the fast path, in several blocks and panels") {
  for (const auto& [op, gates] : {std::pair{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}}) {
    CAPTURE(op);
    GraphBuilder g;
    constexpr int64_t kHidden = 67;
    const Names weights{g.weight({1, gates * kHidden, 2}), g.weight({1, gates * kHidden, kHidden}),
                        g.weight({1, 2 * gates * kHidden})};
    const std::string small = g.node("Mul", {weights[1], scalar(g, 0.1)});
    const std::string y = g.node(op, {g.input({2, 4, 2}), weights[0], small, weights[2]});
    const GradientTrial trial(g.finish({y}), g.inputs, weights);
    CHECK(trial.slow_operators().empty());
    trial.check_kernels(*cpu::usable_kernels().front(), 3);
  }
}

TEST_CASE("embeddings, norms, attention and resizing train on the fast path") {
  GraphBuilder g;
  const Names weights{g.weight({4200, 16}), g.weight({16}), g.weight({16})};
  const std::string tokens = g.input({2, 3}, DType::i64);
  g.inputs[0] = Tensor::of_ints({7, 4199, 7, 0, 2100, -1}).reshaped({2, 3});
  std::string x = g.node("Dropout", {g.node("Gather", {weights[0], tokens})});
  x = g.node("Gelu", {g.node("LayerNormalization", {x, weights[1], weights[2]})});
  x = g.node("Unsqueeze", {x, listed(g, {1})});
  x = g.node("Attention", {x, x, x});
  x = g.node("Resize", {x, "", "", listed(g, {2, 1, 6, 32})},
             {{"mode", Attribute::of_string("linear")}});
  const GradientTrial trial(g.finish({g.node("LogSoftmax", {x})}), g.inputs, weights);
  CHECK(trial.slow_operators().empty());
  trial.check_kernels(*cpu::usable_kernels().front(), 3);
}

}  // namespace ferry::test::differentiating
