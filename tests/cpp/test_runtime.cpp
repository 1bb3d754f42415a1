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
