#include <set>

#include "passes/rewrite_table.h"
#include "passes/rewriter.h"
#include "runtime/comparison.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

const passes::Rewrite* rewrite_named(std::string_view name) {
  for (const passes::Rewrite* rewrite : passes::all_rewrites()) {
    if (name == rewrite->name) return rewrite;
  }
  FAIL("No rewrite has this name.");
  return nullptr;
}

// Applies one rewrite, and checks how often it fires and that the reference path's answers stay.
Graph rewritten(const passes::Rewrite* rewrite, int64_t times, const Graph& source,
                const std::vector<Tensor>& inputs) {
  Graph graph = source;
  CHECK(passes::rewrite_graph(graph, {rewrite})[rewrite] == times);
  CHECK(runtime::largest_error(reference_engine(graph).run(inputs),
                               reference_engine(source).run(inputs)) == 0);
  return graph;
}

// Checks the fast path against the reference, and names the rewrites that built its epilogues.
std::string fusions_in(const GraphBuilder& g, const std::vector<std::string>& outputs) {
  check_fast_path(g, outputs);
  runtime::Engine engine = fast_engine(g.finish(outputs), cpu::kPortableKernels, 1);
  std::vector<std::string> names;
  for (const runtime::Layer& layer : engine.plan(runtime::shapes_of(g.inputs))->layers()) {
    for (const passes::Rewrite* rewrite : layer.rewrites) {
      if (rewrite != rewrite_named("fuse_chain")) names.emplace_back(rewrite->name);
    }
  }
  return join(names, " ");
}

std::string dense_layer(GraphBuilder& g) {
  return g.node("MatMul", {g.input({3, 4}), g.weight({4, 5})});
}

// a - b becomes a + (-b), with an Identity between them for another rewrite to find.
std::optional<passes::Patch> subtract_by_adding(const passes::NodeSite& site) {
  const Node& node = site.call.node;
  const std::string negated = node.outputs[0] + "/negated";
  const std::string copy = node.outputs[0] + "/copy";
  return passes::Patch{{{"", "Neg", 24, {node.inputs[1]}, {negated}, {}},
                        {"", "Identity", 24, {negated}, {copy}, {}},
                        {node.name, "Add", 24, {node.inputs[0], copy}, node.outputs, {}}}};
}

}  // namespace

TEST_CASE("rewrites have distinct names, and each suits its stage") {
  std::set<std::string> names;
  for (const passes::Rewrite* rewrite : passes::all_rewrites())
    CHECK(names.insert(rewrite->name).second);
  using Stage = passes::RewriteStage;
  for (const Stage stage : {Stage::upgrade, Stage::simplify, Stage::fuse}) {
    for (const passes::Rewrite* rewrite : passes::rewrites_for(stage)) {
      CHECK(std::holds_alternative<passes::Proposal<passes::FusionSite>>(rewrite->propose) ==
            (stage == Stage::fuse));
    }
  }
}

TEST_CASE("rewrites may replace a node with others, which are rewritten in their turn") {
  const passes::Rewrite expand{"expand", "", "Sub", subtract_by_adding};
  GraphBuilder g;
  const std::string x = g.input({2, 3});
  const Graph source = g.finish({g.node("Sub", {g.node("Sub", {x, g.weight({3})}), x})});
  CHECK(operators_in(rewritten(&expand, 2, source, g.inputs)) ==
        "Neg Identity Add Neg Identity Add");

  passes::Rewrites rewrites = passes::rewrites_for(passes::RewriteStage::simplify);
  rewrites.push_back(&expand);
  Graph graph = source;
  const passes::Tally expected{
      {&expand, 2}, {rewrite_named("skip_identity"), 2}, {rewrite_named("fold_constants"), 1}};
  CHECK((passes::rewrite_graph(graph, rewrites) == expected));
  CHECK(operators_in(graph) == "Add Neg Add");
  CHECK(runtime::largest_error(reference_engine(graph).run(g.inputs),
                               reference_engine(source).run(g.inputs)) == 0);
}

TEST_CASE("rewrites: drop_unused removes a whole chain that no output needs") {
  GraphBuilder g;
  const std::string y = g.node("Tanh", {g.input({2, 3})});
  g.node("Neg", {g.node("Exp", {y})});
  CHECK(operators_in(rewritten(rewrite_named("drop_unused"), 2, g.finish({y}), g.inputs)) ==
        "Tanh");
}

TEST_CASE("rewrites: trim_outputs drops last outputs, unless they are needed or counted") {
  GraphBuilder g;
  const std::string x = g.input({1, 2, 4, 4});
  const Attributes window{{"kernel_shape", Attribute::of_ints({2, 2})}};
  Graph source = g.finish({g.node("MaxPool", {x}, window), g.node("MaxPool", {x}, window),
                           g.node("Split", {x}, {{"axis", Attribute::of_int(1)}})});
  for (Node& node : source.nodes) node.outputs.push_back(node.name + "/second");
  source.outputs.push_back({source.nodes[1].outputs[1], DType::i64, std::nullopt});
  const Graph graph = rewritten(rewrite_named("trim_outputs"), 1, source, g.inputs);
  CHECK(graph.nodes[0].outputs.size() == 1);
  CHECK(graph.nodes[1].outputs.size() == 2);
  CHECK(graph.nodes[2].outputs.size() == 2);
}

TEST_CASE("rewrites: skip_identity bypasses layers, but keeps a name that a branch reads") {
  GraphBuilder g;
  const std::string x = g.node("Dropout", {g.node("Identity", {g.input({2, 3})})});
  const std::string captured = g.node("Identity", {g.node("Exp", {x})});
  Attribute branch;
  branch.type = Attribute::Type::graph;
  branch.graph = std::make_shared<Graph>(
      Graph{{}, {{"inner", DType::f32, {}}}, {}, {{"", "Neg", 24, {captured}, {"inner"}, {}}}});
  const std::string y = g.node("If", {g.weight(Tensor::of_reals(DType::boolean, {}, {1}))},
                               {{"then_branch", branch}, {"else_branch", branch}});
  const Graph source = g.finish({g.node("Identity", {y})});
  CHECK(operators_in(rewritten(rewrite_named("skip_identity"), 3, source, g.inputs)) ==
        "Exp Identity If");
}

TEST_CASE("rewrites: fold_constants makes weights of a chain, unless they would be huge") {
  GraphBuilder g;
  const std::string w = g.node("Transpose", {g.node("Neg", {g.weight({4, 3})})});
  const std::string huge = g.node("Expand", {g.weight({1}), g.weight(Tensor::of_ints({100'000}))});
  const Graph source = g.finish({g.node("MatMul", {g.input({2, 3}), w}), huge});
  const Graph graph = rewritten(rewrite_named("fold_constants"), 2, source, g.inputs);
  CHECK(operators_in(graph) == "Expand MatMul");
  CHECK(graph.weights.at(w).shape() == Shape{3, 4});
}

TEST_CASE("rewrites: upgrade_opset_6 lines an operand up at its axis, if ranks are known") {
  GraphBuilder g;
  const std::string x = g.input({2, 3, 3});
  const Tensor shift = random_tensor({3});
  Graph graph = g.finish({g.node("Add", {x, g.weight(shift.reshaped({3, 1}))})});
  const std::vector<Tensor> expected = reference_engine(graph).run(g.inputs);

  graph.weights.begin()->second = shift;
  graph.nodes[0].opset = 6;
  graph.nodes[0].attributes = {{"broadcast", Attribute::of_int(1)}, {"axis", Attribute::of_int(1)}};
  const passes::Rewrite* upgrade = rewrite_named("upgrade_opset_6");
  CHECK(passes::rewrite_graph(graph, {upgrade}).empty());
  graph.inputs[0].shape = {kOpenSize, 3, 3};
  CHECK(passes::rewrite_graph(graph, {upgrade})[upgrade] == 1);
  CHECK(operators_in(graph) == "Unsqueeze Add");
  CHECK(graph.nodes.back().opset == 7);
  CHECK(runtime::largest_error(reference_engine(graph).run(g.inputs), expected) == 0);
}

TEST_CASE("rewrites: fuse_activation takes one activation, of a value that nothing else needs") {
  GraphBuilder g;
  const std::string y = dense_layer(g);
  const std::string activated = g.node("Relu", {y});
  CHECK(fusions_in(g, {g.node("Tanh", {activated})}) == "fuse_activation");
  CHECK(fusions_in(g, {activated, y}).empty());
  CHECK(fusions_in(g, {activated, g.node("Exp", {y})}).empty());
}

TEST_CASE("rewrites: fuse_scaling takes moderate constants that follow the channels") {
  GraphBuilder g;
  const std::string y = dense_layer(g);
  CHECK(fusions_in(g, {g.batch_norm(g.node("Mul", {g.weight({5}), y}), 5)}) ==
        "fuse_scaling fuse_scaling");
  CHECK(fusions_in(g, {g.node("Mul", {y, g.weight({3, 1})})}).empty());
  const std::string vast = g.weight(Tensor::of_reals(DType::f32, {}, {1e31}));
  CHECK(fusions_in(g, {g.node("Mul", {y, vast})}).empty());
}

TEST_CASE("rewrites: fuse_residual takes one sum of equal shapes, and no scaling after it") {
  GraphBuilder g;
  const std::string y = dense_layer(g);
  const std::string skip = g.input({3, 5});
  const std::string sum = g.node("Add", {skip, y});
  CHECK(fusions_in(g, {g.node("Add", {sum, skip})}) == "fuse_residual");
  CHECK(fusions_in(g, {g.node("Mul", {sum, g.weight({5})})}) == "fuse_residual");
  CHECK(fusions_in(g, {g.node("Add", {y, g.input({5})})}).empty());
}

TEST_CASE("rewrites: fuse_swish takes x * sigmoid(x), unless the sigmoid is needed too") {
  GraphBuilder g;
  const std::string y = dense_layer(g);
  const std::string gate = g.node("Sigmoid", {y});
  const std::string product = g.node("Mul", {gate, y});
  CHECK(fusions_in(g, {product}) == "fuse_swish");
  CHECK(fusions_in(g, {product, gate}).empty());
  CHECK(fusions_in(g, {g.node("Add", {gate, y})}).empty());
}
