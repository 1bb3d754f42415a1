#include "passes/simplify.h"
#include "runtime/batching.h"
#include "runtime/memory_plan.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

Graph wide_network() {
  GraphBuilder g;
  const std::string hidden =
      g.node("Relu", {g.node("MatMul", {g.input({1, 8}), g.weight({8, 4096})})});
  return g.finish({g.node("MatMul", {hidden, g.weight({4096, 2})})});
}

}  // namespace

TEST_CASE("buffers that are alive together never overlap") {
  std::mt19937 generator(3);
  std::vector<runtime::Lifetime> buffers(300);
  for (runtime::Lifetime& buffer : buffers) {
    const size_t first = generator() % 100;
    buffer = {static_cast<int64_t>(generator() % 5000), first, first + generator() % 8};
  }
  const runtime::MemoryPlan plan = runtime::plan_memory(buffers);
  int faults = 0;
  for (size_t i = 0; i < buffers.size(); ++i) {
    faults += plan.offsets[i] % 64 == 0 && plan.offsets[i] + buffers[i].bytes <= plan.bytes ? 0 : 1;
    for (size_t j = 0; j < i; ++j) {
      const bool together = buffers[i].first_step <= buffers[j].last_step &&
                            buffers[j].first_step <= buffers[i].last_step;
      const bool overlap = plan.offsets[i] < plan.offsets[j] + buffers[j].bytes &&
                           plan.offsets[j] < plan.offsets[i] + buffers[i].bytes;
      faults += together && overlap ? 1 : 0;
    }
  }
  CHECK(faults == 0);
}

TEST_CASE("a chain of any length needs two buffers") {
  std::vector<runtime::Lifetime> chain(50);
  for (size_t i = 0; i < chain.size(); ++i) chain[i] = {6400, i, i + 1};
  CHECK(runtime::plan_memory(chain).bytes == 12800);
}

TEST_CASE("simplifying folds constants, and drops identities and dead nodes") {
  GraphBuilder g;
  const std::string x = g.input({2, 3});
  g.node("Exp", {x});
  const std::string weights = g.node("Transpose", {g.node("Identity", {g.weight({4, 3})})});
  const Graph graph = passes::simplify(
      g.finish({g.node("Identity", {g.node("MatMul", {g.node("Dropout", {x}), weights})})}));
  REQUIRE(graph.nodes.size() == 1);
  CHECK(graph.outputs[0].name == graph.nodes[0].outputs[0]);
  CHECK(graph.weights.size() == 1);
  CHECK(graph.weights.at(weights).shape() == Shape{3, 4});
}

TEST_CASE("a constant far larger than its inputs is planned for, not folded") {
  GraphBuilder g;
  const std::string huge =
      g.node("ConstantOfShape", {g.weight(Tensor::of_ints({100'000, 100'000}))});
  const Graph graph = g.finish({g.node("Add", {g.input({1}), huge})});
  CHECK(starts_with(
      error_of([&] { fast_engine(graph, cpu::kPortableKernels, 1, {1 << 30}).run(g.inputs); }),
      "memory: "));
}

TEST_CASE("plans are cached by shape, and allocate nothing until they run") {
  runtime::Engine engine = fast_engine(wide_network(), cpu::kPortableKernels, 1);
  const auto plan = engine.plan({{3, 8}});
  CHECK(engine.memory_held() == 0);
  engine.run({random_tensor({3, 8})});
  CHECK(engine.memory_held() == engine.memory_for(*plan));
  CHECK(engine.plan({{4, 8}}) != plan);
  CHECK(engine.plan({{3, 8}}) == plan);
}

TEST_CASE("the batch halves until it fits the limit, or the free memory") {
  const Graph graph = wide_network();
  const runtime::RowModel rows = runtime::study_rows(graph, {{8}}, 1);
  const auto batch_under = [&](int64_t limit, int64_t available) {
    runtime::Engine engine =
        fast_engine(graph, cpu::kPortableKernels, 1, {limit, 0, [=] { return available; }});
    return runtime::fit_batch(engine, rows, 1024);
  };
  // The weights take 0.2 MB, and each row 16 kB.
  CHECK(batch_under(os::kUnlimited, os::kUnlimited) == 1024);
  CHECK(batch_under(2'000'000, os::kUnlimited) == 64);
  CHECK(batch_under(os::kUnlimited, 2'000'000) == 64);
  CHECK(starts_with(error_of([&] { batch_under(100'000, os::kUnlimited); }),
                    "memory: Predicting one example needs"));
}

TEST_CASE("a first axis that is not one of independent rows is noticed") {
  GraphBuilder g;
  const std::string x = g.input({1, 2});
  const auto obstacle = [&](const std::string& output, int64_t batch) {
    Graph graph = passes::simplify(g.finish({x, output}));
    graph.inputs[0].shape = {batch, 2};
    return runtime::study_rows(graph, {{2}}, 1).obstacle;
  };
  const std::string transposed = g.node("Transpose", {x});
  const std::string mean = g.node("ReduceMean", {x, g.weight(Tensor::of_ints({0}))});
  for (const int64_t batch : {kOpenSize, int64_t{2}}) {
    CHECK(contains(obstacle(transposed, batch), "Output 2 does not have one row"));
    CHECK(contains(obstacle(g.node("MatMul", {x, transposed}), batch), "Output 2"));
    CHECK(contains(obstacle(g.node("Sub", {x, mean}), batch), "(ReduceMean) combines"));
    CHECK(contains(obstacle(g.node("Softmax", {x}, {{"axis", Attribute::of_int(0)}}), batch),
                   "(Softmax) combines"));
    CHECK(obstacle(g.node("Transpose", {g.node("Relu", {transposed})}), batch).empty());
  }
}

TEST_CASE("constants folded for a shape count as memory, and cached plans stay within the limit") {
  GraphBuilder g;
  std::string y = g.input({1, 1});
  const std::string shape = g.node("Shape", {y});
  for (int i = 0; i < 100; ++i) y = g.node("Add", {y, g.node("ConstantOfShape", {shape})});
  runtime::Engine engine = fast_engine(g.finish({y}), cpu::kPortableKernels, 1, {2'500'000});
  engine.run({random_tensor({1, 4000})});
  const std::weak_ptr<runtime::Plan> first = engine.plan({{1, 4000}});
  CHECK(engine.memory_held() > 100 * 4000 * 4);
  engine.run({random_tensor({1, 3999})});
  CHECK(first.expired());
}

TEST_CASE("a batch of 1 that is baked into a Reshape is a fixed batch") {
  GraphBuilder g;
  const std::string x = g.input({1, 2, 3});
  const std::string flat = g.node("Reshape", {x, g.weight(Tensor::of_ints({1, -1}))});
  const Graph graph = g.finish({g.node("MatMul", {flat, g.weight({6, 2})})});
  const runtime::RowModel rows = runtime::study_rows(graph, {{2, 3}}, 1);
  CHECK(rows.fixed_batch == 1);
  CHECK(rows.obstacle.empty());
}

TEST_CASE("a layer that reverses the examples, or slides over them, is not run in batches") {
  GraphBuilder g;
  const std::string x = g.input({1, 4, 4});
  const auto ints = [&](const Ints& values) { return g.weight(Tensor::of_ints(values)); };
  const auto swapped = [&](const std::string& value, int64_t axis) {
    Ints order{0, 1, 2};
    std::swap(order[0], order[axis]);
    return g.node("Transpose", {value}, {{"perm", Attribute::of_ints(order)}});
  };
  const Attributes padded{{"kernel_shape", Attribute::of_ints({3})},
                          {"pads", Attribute::of_ints({1, 1})}};
  struct Case {
    const char* op;
    int64_t axis;  // along which it works
    std::vector<std::string> settings;
    Attributes attributes;
  };
  const Case cases[] = {{"Slice", 1, {ints({-1}), ints({-99}), ints({1}), ints({-1})}, {}},
                        {"Conv", 2, {g.weight({4, 4, 3})}, padded},
                        {"ConvTranspose", 2, {g.weight({4, 4, 3})}, padded},
                        {"AveragePool", 2, {}, padded},
                        {"LRN", 1, {}, {{"size", Attribute::of_int(3)}}}};
  for (const Case& one : cases) {
    CAPTURE(one.op);
    const auto obstacle = [&](int64_t examples_axis) {
      std::vector<std::string> operands = one.settings;
      operands.insert(operands.begin(), swapped(x, examples_axis));
      const std::string y = swapped(g.node(one.op, operands, one.attributes), examples_axis);
      return runtime::study_rows(g.finish({y}), {{4, 4}}, 1).obstacle;
    };
    CHECK(obstacle(0).empty());
    CHECK(contains(obstacle(one.axis), "combines examples"));
  }
  const std::string reversed = g.node("ReverseSequence", {x, ints({2, 2, 2, 2})});
  CHECK(contains(runtime::study_rows(g.finish({reversed}), {{4, 4}}, 1).obstacle, "combines"));
}
