// Loops and sequences: how they are planned, proved and bounded. ONNX's cases check their meaning.
#include <algorithm>
#include <cmath>

#include "core/network_builder.h"
#include "formats/ferry/features.h"
#include "formats/onnx/onnx_reader.h"
#include "formats/onnx/onnx_writer.h"
#include "gpu_support.h"
#include "passes/nest.h"
#include "runtime/row_model.h"

using namespace ferry;
using namespace ferry::test;

namespace {

using Names = std::vector<std::string>;

Node plain_node(const char* op, Names inputs, Names outputs, Attributes attributes = {}) {
  return {"", op, 17, std::move(inputs), std::move(outputs), std::move(attributes)};
}

Graph graph_of(const Names& inputs, std::vector<Node> nodes, const Names& outputs) {
  Graph graph;
  for (const std::string& name : inputs) graph.inputs.push_back({name, DType::f32, {}});
  for (const std::string& name : outputs) graph.outputs.push_back({name, DType::f32, {}});
  graph.nodes = std::move(nodes);
  return graph;
}

// The body takes "i", "go" and "state", and may read "x". It gives "more", "next" and "seen".
// The model gives the "last" state, and "all" that was seen.
Graph loop_over(std::vector<Node> body, int64_t count, const Names& outputs = {"last"}) {
  const auto defines = [&](const char* name) {
    return std::any_of(body.begin(), body.end(),
                       [&](const Node& n) { return n.outputs[0] == name; });
  };
  if (!defines("more")) body.push_back(plain_node("Identity", {"go"}, {"more"}));
  if (!defines("seen")) body.push_back(plain_node("Identity", {"next"}, {"seen"}));
  const Graph inner = graph_of({"i", "go", "state"}, std::move(body), {"more", "next", "seen"});
  Names results{"last"};
  if (outputs != results) results.emplace_back("all");
  Graph graph = graph_of(
      {"x"}, {plain_node("Loop", {"n", "", "x"}, results, {{"body", Attribute::of_graph(inner)}})},
      outputs);
  graph.weights = {{"n", Tensor::of_ints({count})},
                   {"one", Tensor::of_reals(DType::f32, {}, {1})},
                   {"ten", Tensor::of_reals(DType::f32, {}, {10})},
                   {"w", random_tensor({4, 4})}};
  return graph;
}

std::vector<Node> dense_step() {
  return {plain_node("MatMul", {"state", "w"}, {"product"}),
          plain_node("Tanh", {"product"}, {"next"})};
}

// It goes on while the largest of the state is below ten.
std::vector<Node> counting_up() {
  return {plain_node("Add", {"state", "one"}, {"next"}),
          plain_node("ReduceMax", {"next"}, {"top"}, {{"keepdims", Attribute::of_int(0)}}),
          plain_node("Less", {"top", "ten"}, {"more"})};
}

Attributes axis_setting(int64_t axis) { return {{"axis", Attribute::of_int(axis)}}; }

runtime::Engine bounded_engine(const Graph& graph, int64_t limit = os::kUnlimited) {
  runtime::MemoryBudget budget;
  budget.limit = limit;
  return fast_engine(graph, *cpu::usable_kernels().front(), 2, budget);
}

passes::Proof::Verdict verdict_of(const Graph& graph) {
  return runtime::study_rows(graph, {{4}}, 1, {}).proof.verdict;
}

}  // namespace

TEST_CASE("a loop whose shapes stay the same is one operation, however long it is") {
  const Graph graph = loop_over(dense_step(), 1'000'000, {"all"});
  const passes::Program program = passes::specialize(graph, {{3, 4}});
  REQUIRE(program.operations.size() == 1);
  CHECK(program.rest == nullptr);
  CHECK(program.tensor(program.outputs[0]).shape() == Shape{1'000'000, 3, 4});
  // Only the fast kernels report what they multiply.
  CHECK(bounded_engine(graph).plan({{3, 4}})->effort().multiply_adds == 3 * 16 * 1e6);
}

TEST_CASE("a loop gives what its steps give when they are written out") {
  const Graph graph = loop_over(dense_step(), 5);
  Graph written = graph;
  written.nodes.clear();
  NetworkBuilder net(written);
  std::string state = "x";
  for (int step = 0; step < 5; ++step) state = net.step("Tanh", {net.step("MatMul", {state, "w"})});
  written.outputs[0].name = state;
  const Tensor x = random_tensor({3, 4});
  const Tensor expected = reference_engine(written).run({x})[0];
  CHECK(relative_error(reference_engine(graph).run({x})[0], expected) < 1e-12);
  CHECK(relative_error(bounded_engine(graph).run({x})[0], expected) < 1e-4);
  if (test_gpu()) CHECK(relative_error(GpuEngine(graph).engine.run({x})[0], expected) < 1e-4);
}

TEST_CASE("what no iteration changes is computed once, before the loop") {
  const Graph graph =
      loop_over({plain_node("Exp", {"x"}, {"e"}), plain_node("Add", {"state", "e"}, {"next"})}, 9);
  const passes::Program program = passes::specialize(graph, {{3, 4}});
  REQUIRE(program.operations.size() == 2);
  CHECK(program.operations[0].node->op == "Exp");
  CHECK(program.operations[1].nest->bodies[0].program.operations.size() == 1);
}

TEST_CASE("a loop that counts its own iterations has known shapes") {
  std::vector<Node> body = dense_step();
  body.push_back(plain_node("Cast", {"i"}, {"f"}, {{"to", Attribute::of_int(1)}}));
  body.push_back(plain_node("Less", {"f", "ten"}, {"more"}));
  const passes::Program program = passes::specialize(loop_over(body, INT64_MAX, {"all"}), {{3, 4}});
  REQUIRE(program.rest == nullptr);
  CHECK(program.tensor(program.outputs[0]).shape() == Shape{11, 3, 4});
}

TEST_CASE("the data may end a loop, and what it gathers is as long as it ran") {
  const Graph graph = loop_over(counting_up(), INT64_MAX, {"last", "all"});
  runtime::Engine engine = bounded_engine(graph);
  // The second needs more room than it is first given.
  for (const int64_t steps : {3, 100}) {
    const auto start = static_cast<double>(10 - steps);
    const std::vector<Tensor> outputs =
        engine.run({Tensor::of_reals(DType::f32, {4096}, std::vector(4096, start))});
    REQUIRE(outputs[1].shape() == Shape{steps, 4096});
    CHECK(outputs[0].to_reals().back() == 10);
    const std::vector<double> all = outputs[1].to_reals();
    for (int64_t i = 0; i < steps; ++i) CHECK(all[i * 4096] == start + 1 + static_cast<double>(i));
  }
}

TEST_CASE("rows are followed through a loop's body") {
  using Verdict = passes::Proof::Verdict;
  CHECK(verdict_of(loop_over(dense_step(), 50)) == Verdict::independent);
  CHECK(verdict_of(loop_over({plain_node("Softmax", {"state"}, {"next"}, axis_setting(0))}, 50)) ==
        Verdict::mixed);
  // One example would decide how long the others run.
  CHECK(verdict_of(loop_over(counting_up(), 50)) == Verdict::unknown);

  // The second state takes the first, which is mixed only from the second iteration on.
  const Graph body =
      graph_of({"i", "go", "a", "b"}, {plain_node("Softmax", {"a"}, {"c"}, axis_setting(0))},
               {"go", "c", "a"});
  Graph delayed = loop_over(dense_step(), 1);
  delayed.nodes = {plain_node("Loop", {"n", "", "x", "x"}, {"unused", "last"},
                              {{"body", Attribute::of_graph(body)}})};
  CHECK(verdict_of(delayed) == Verdict::independent);
  delayed.weights["n"] = Tensor::of_ints({2});
  CHECK(verdict_of(delayed) == Verdict::mixed);
}

TEST_CASE("a long loop whose state changes shape is planned a share at a time") {
  Graph graph = loop_over({plain_node("Concat", {"state", "x"}, {"next"}, axis_setting(0))}, 2000);
  const passes::Program first = passes::specialize(graph, {{1}});
  CHECK(first.rest != nullptr);
  CHECK(first.operations.size() < 2000);
  CHECK(bounded_engine(graph).run({Tensor::of_reals(DType::f32, {1}, {7})})[0].to_reals() ==
        std::vector<double>(2001, 7));
}

TEST_CASE("an endless loop that gathers or grows ends at the limit on memory") {
  const Tensor x = Tensor::of_reals(DType::f32, {4096}, std::vector<double>(4096, 0));
  const Graph gathers = loop_over({plain_node("Neg", {"state"}, {"next"})}, INT64_MAX, {"all"});
  CHECK(starts_with(error_of([&] { bounded_engine(gathers, 8 << 20).run({x}); }), "memory: "));

  Graph grows =
      loop_over({plain_node("Concat", {"state", "state"}, {"next"}, axis_setting(0))}, INT64_MAX);
  CHECK(starts_with(error_of([&] { bounded_engine(grows, 8 << 20).run({x}); }), "memory: "));
  // Nor may a constant grow unchecked, as it is folded.
  grows.nodes[0].inputs[2] = "w";
  CHECK(starts_with(error_of([&] { bounded_engine(grows, 8 << 20).run({x}); }), "memory: "));
}

TEST_CASE("a sequence past the limit is refused before anything runs") {
  const Graph graph = graph_of({"x"},
                               {plain_node("SplitToSequence", {"x"}, {"s"}),
                                plain_node("ConcatFromSequence", {"s"}, {"y"}, axis_setting(0))},
                               {"y"});
  CHECK(error_of([&] { passes::specialize(graph, {{100'001}}); }) ==
        "input: \"s\" (SplitToSequence): A sequence is past the limit of 100000 items.");
}

TEST_CASE("a sequence is no tensor, and a body must suit its loop") {
  const Graph mistaken = graph_of(
      {"x"}, {plain_node("SequenceConstruct", {"x"}, {"s"}), plain_node("Relu", {"s"}, {"y"})},
      {"y"});
  CHECK(error_of([&] { passes::specialize(mistaken, {{1}}); }) ==
        "input: \"y\" (Relu): It needs a tensor, but got a sequence.");
  Graph loop = loop_over(dense_step(), 1);
  loop.nodes[0].inputs.emplace_back("x");
  CHECK(error_of([&] { ops::check_support(loop); }) ==
        "format: \"last\" (Loop): Its body has the wrong number of inputs or outputs.");
}

TEST_CASE("sequences, optional values and types survive an export") {
  Attribute type;
  type.type = Attribute::Type::port;
  type.port = std::make_shared<Port>(Port{"", DType::i32, Shape{2, kOpenSize}, true});
  Model model;
  model.graph = graph_of({"x"}, {plain_node("Optional", {}, {"y"}, {{"type", type}})}, {"y"});
  model.graph.inputs[0].is_sequence = true;
  model.graph.outputs[0] = {"y", DType::i32, std::nullopt, true, true};
  CHECK(formats::features_of(model) == Names{"graph.sequences", "operator.Optional"});
  std::string file;
  formats::onnx::write_model(model, "").model.each_piece(
      [&](int64_t /*offset*/, std::string_view bytes) { file += bytes; });
  const Graph read = formats::onnx::read_model(bytes_of(file), ".", ".").graph;
  CHECK((read.inputs[0].is_sequence && !read.inputs[0].is_optional));
  CHECK((read.outputs[0].is_sequence && read.outputs[0].is_optional));
  const Port& declared = *read.nodes[0].attribute("type", Attribute::Type::port).port;
  CHECK(
      (declared.is_sequence && declared.dtype == DType::i32 && declared.shape == type.port->shape));
}
