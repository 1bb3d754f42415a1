#include <cmath>

#include "cpu/trees/wide_backend.h"
#include "ops/classical/forest.h"
#include "passes/exporting.h"
#include "passes/upgrade.h"
#include "support.h"

namespace ferry::test {
namespace trees {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

Attribute tensor_of(DType type, const std::vector<double>& values) {
  return Attribute::of_tensor(
      Tensor::of_reals(type, {static_cast<int64_t>(values.size())}, values));
}

Graph graph_of(const std::string& op, Attributes attributes, DType type = DType::f32) {
  std::vector<std::string> outputs{"scores"};
  if (op == "TreeEnsembleClassifier") outputs.insert(outputs.begin(), "label");
  Graph graph{{{"x", type, Shape{kOpenSize, kOpenSize}}}, {}, {}, {}};
  for (const std::string& name : outputs) graph.outputs.push_back({name, DType::f32, Shape{}});
  graph.nodes.push_back({"trees",
                         "ai.onnx.ml." + op,
                         op == "TreeEnsemble" ? 5 : 3,
                         {"x"},
                         outputs,
                         std::move(attributes)});
  return graph;
}

runtime::Engine mixed_engine(const Graph& graph, int threads) {
  const auto cpu = std::make_shared<cpu::CpuBackend>(cpu::kPortableKernels, threads);
  return {std::make_shared<Graph>(graph),
          {cpu, std::make_shared<cpu::WideTreesBackend>(cpu)},
          Precision::mixed};
}

// Values and thresholds come from one small pool, so that they are often equal or neighbours.
class RandomForest {
 public:
  RandomForest(unsigned seed, int64_t targets) : random_(seed), targets_(targets) {}

  static constexpr int64_t kWidth = 5;

  double value() {
    static const double kPool[] = {
        0.0,  -0.0,  1,         2,          3,        -1,
        0.1,  0.1F,  -0.1,      -0.1F,      1e-45,    1e-320,
        1e39, -1e39, kInfinity, -kInfinity, kMissing, std::nextafter(0.1, 1.0)};
    return kPool[below(std::size(kPool))];
  }

  Tensor rows(int64_t count, DType type) {
    std::vector<double> values(count * kWidth);
    for (double& one : values) one = value();
    return Tensor::of_reals(type, {count, kWidth}, values);
  }

  // For TreeEnsemble. A branch leads to a leaf or to any later split, so some are shared.
  Attributes linked(int64_t trees, int64_t splits) {
    std::map<std::string, Ints> lists;
    std::vector<double> modes, thresholds, members, weights;
    for (int64_t i = 0; i < trees * splits; ++i) {
      const int64_t later = splits - 1 - i % splits;
      if (i % splits == 0) lists["tree_roots"].push_back(i);
      lists["nodes_featureids"].push_back(below(kWidth));
      lists["nodes_missing_value_tracks_true"].push_back(below(2));
      thresholds.push_back(value());
      if (modes.emplace_back(below(7)) == 6) {
        for (int64_t count = below(6); count > 0; --count) {
          if (const double member = value(); !std::isnan(member)) members.push_back(member);
        }
        members.push_back(kMissing);
      }
      for (const std::string side : {"nodes_true", "nodes_false"}) {
        const bool is_leaf = later == 0 || below(8) == 0;
        lists[side + "leafs"].push_back(is_leaf ? 1 : 0);
        lists[side + "nodeids"].push_back(is_leaf ? static_cast<int64_t>(weights.size())
                                                  : i + 1 + below(std::min<int64_t>(later, 4)));
        weights.push_back(weight());
        lists["leaf_targetids"].push_back(below(targets_));
      }
    }
    return with_lists(lists, {{"nodes_modes", tensor_of(DType::u8, modes)},
                              {"nodes_splits", tensor_of(DType::f64, thresholds)},
                              {"membership_values", tensor_of(DType::f64, members)},
                              {"leaf_weights", tensor_of(DType::f64, weights)},
                              {"n_targets", Attribute::of_int(targets_)}});
  }

  // For TreeEnsembleClassifier. Nodes are numbered as in a heap, so the ids have gaps.
  Attributes numbered(int64_t trees, int depth, int64_t weights_in_leaf) {
    const char* const modes[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                 "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
    std::map<std::string, Ints> lists{{"classlabels_int64s", ops::first_axes(targets_)}};
    std::vector<std::string> tests;
    std::vector<double> thresholds, weights;
    for (int64_t tree = 0; tree < trees; ++tree) {
      for (Ints waiting{1}; !waiting.empty();) {
        const int64_t id = waiting.back();
        waiting.pop_back();
        const bool is_leaf = id >> depth > 0 || below(6) == 0;
        lists["nodes_treeids"].push_back(tree);
        lists["nodes_nodeids"].push_back(id);
        lists["nodes_truenodeids"].push_back(2 * id);
        lists["nodes_falsenodeids"].push_back(2 * id + 1);
        lists["nodes_featureids"].push_back(below(kWidth));
        lists["nodes_missing_value_tracks_true"].push_back(below(2));
        tests.emplace_back(is_leaf ? "LEAF" : modes[below(trees % 2 == 0 ? 4 : 6)]);
        thresholds.push_back(value());
        if (!is_leaf) waiting.insert(waiting.end(), {2 * id, 2 * id + 1});
        for (int64_t i = 0; is_leaf && i < weights_in_leaf; ++i) {
          lists["class_treeids"].push_back(tree);
          lists["class_nodeids"].push_back(id);
          lists["class_ids"].push_back(weights_in_leaf == 1 ? tree % targets_ : below(targets_));
          weights.push_back(weight());
        }
      }
    }
    return with_lists(lists, {{"nodes_modes", Attribute::of_strings(tests)},
                              {"nodes_values_as_tensor", tensor_of(DType::f64, thresholds)},
                              {"class_weights", Attribute::of_reals(weights)}});
  }

 private:
  int64_t below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }

  // Sums of these are exact.
  double weight() { return static_cast<double>(below(2001) - 1000) / 64; }

  static Attributes with_lists(const std::map<std::string, Ints>& lists, Attributes attributes) {
    for (const auto& [name, list] : lists) attributes[name] = Attribute::of_ints(list);
    return attributes;
  }

  std::mt19937 random_;
  int64_t targets_;
};

void check_against_reference(const std::string& op, const Attributes& attributes,
                             RandomForest& forest) {
  for (const DType type : {DType::f32, DType::f64}) {
    const Graph graph = graph_of(op, attributes, type);
    runtime::Engine engine = mixed_engine(graph, type == DType::f32 ? 3 : 1);
    for (const int64_t rows : {1, 3, 13, 301}) {
      CAPTURE(name_of(type), rows);
      const Tensor x = forest.rows(rows, type);
      const std::vector<Tensor> expected = reference_engine(graph).run({x});
      const std::vector<Tensor> actual = engine.run({x});
      CHECK(engine.plan({x.shape()})->needs().transient == 0);  // no reference kernel ran
      for (size_t i = 0; i < expected.size(); ++i)
        CHECK(actual[i].to_reals() == expected[i].to_reals());
    }
  }
}

// One split of feature 0, with these weights for a class on its two sides.
Attributes stump(double threshold, const std::vector<double>& weights) {
  return {{"nodes_treeids", Attribute::of_ints({0, 0, 0})},
          {"nodes_nodeids", Attribute::of_ints({0, 1, 2})},
          {"nodes_featureids", Attribute::of_ints({0, 0, 0})},
          {"nodes_truenodeids", Attribute::of_ints({1, 0, 0})},
          {"nodes_falsenodeids", Attribute::of_ints({2, 0, 0})},
          {"nodes_modes", Attribute::of_strings({"BRANCH_LEQ", "LEAF", "LEAF"})},
          {"nodes_values_as_tensor", tensor_of(DType::f64, {threshold, 0, 0})},
          {"class_treeids", Attribute::of_ints({0, 0})},
          {"class_nodeids", Attribute::of_ints({1, 2})},
          {"class_ids", Attribute::of_ints({0, 0})},
          {"class_weights", Attribute::of_reals(weights)},
          {"classlabels_int64s", Attribute::of_ints({5, 9})}};
}

void check_answers(const Graph& graph, const std::vector<double>& column, const Ints& labels,
                   const std::vector<double>& scores = {}) {
  const auto rows = static_cast<int64_t>(column.size());
  const Tensor x = Tensor::of_reals(DType::f64, {rows, 1}, column);
  for (const auto& answers : {reference_engine(graph).run({x}), mixed_engine(graph, 1).run({x})}) {
    CHECK(answers[0].to_ints() == labels);
    if (!scores.empty())
      CHECK(relative_error(answers[1], Tensor::of_reals(DType::f64, {rows, 2}, scores)) < 1e-6);
  }
}

}  // namespace

TEST_CASE("the tree kernel takes the reference path's branches, with sets and shared nodes") {
  for (const int64_t targets : {1, 3, 40}) {
    CAPTURE(targets);
    RandomForest forest(targets, targets);
    check_against_reference("TreeEnsemble", forest.linked(9, 40), forest);
  }
}

TEST_CASE("the tree kernel adds up leaves with one weight, a few, or one for most classes") {
  for (const auto& [classes, weights] : {std::pair{3, 1}, {3, 3}, {50, 2}}) {
    CAPTURE(classes, weights);
    RandomForest forest(classes + weights, classes);
    check_against_reference("TreeEnsembleClassifier", forest.numbered(70, 3, weights), forest);
    check_against_reference("TreeEnsembleClassifier", forest.numbered(5, 13, weights), forest);
  }
}

TEST_CASE("a chain of tests for equality becomes one set, up to a test that is shared") {
  // Each test says yes to leaf 0. The first tree has all six, and the second only the last two.
  const Graph graph = graph_of(
      "TreeEnsemble", {{"tree_roots", Attribute::of_ints({0, 4})},
                       {"nodes_modes", tensor_of(DType::u8, {4, 4, 4, 4, 4, 4})},
                       {"nodes_splits", tensor_of(DType::f64, {7, kMissing, 2, 7, 5, -0.0})},
                       {"nodes_featureids", Attribute::of_ints(Ints(6, 0))},
                       {"nodes_missing_value_tracks_true", Attribute::of_ints({0, 0, 1, 0, 0, 0})},
                       {"nodes_truenodeids", Attribute::of_ints(Ints(6, 0))},
                       {"nodes_trueleafs", Attribute::of_ints(Ints(6, 1))},
                       {"nodes_falsenodeids", Attribute::of_ints({1, 2, 3, 4, 5, 1})},
                       {"nodes_falseleafs", Attribute::of_ints({0, 0, 0, 0, 0, 1})},
                       {"leaf_targetids", Attribute::of_ints({0, 0})},
                       {"leaf_weights", tensor_of(DType::f64, {1, 10})}});
  const ops::classical::Forest forest = ops::classical::read_linked_forest(graph.nodes[0]);
  CHECK(forest.splits.size() == 2);
  CHECK(forest.trees[0].depth == 2);
  const Tensor x = Tensor::of_reals(DType::f32, {7, 1}, {7, 2, kMissing, 5, 0, 3, 8});
  const std::vector<double> expected{11, 11, 11, 2, 2, 20, 20};
  CHECK(reference_engine(graph).run({x})[0].to_reals() == expected);
  CHECK(mixed_engine(graph, 1).run({x})[0].to_reals() == expected);
}

TEST_CASE("a split compares in the type that its input declares, at any precision") {
  const std::vector<double> values{0.1, std::nextafter(0.1, 1.0), 0.1F, 0.099999994F};
  const auto graph = [](double threshold, DType type) {
    return graph_of("TreeEnsembleClassifier", stump(threshold, {0, 1}), type);
  };
  check_answers(graph(0.1, DType::f64), values, {5, 9, 9, 5});
  check_answers(graph(0.1, DType::f32), values, {9, 9, 9, 5});
  check_answers(graph(0.1F, DType::f32), {0.1F + 1e-12, 0.10000001F}, {5, 9});
}

TEST_CASE("a scaler before a tree rounds each of its steps to float32") {
  // 1 - 1e-8 is 1 in float32, and so the product is above the threshold.
  Graph graph = graph_of("TreeEnsembleClassifier", stump(3 - 1e-8, {0, 1}));
  graph.nodes[0].inputs = {"scaled"};
  const Attributes scaling{{"offset", Attribute::of_reals({1e-8F})},
                           {"scale", Attribute::of_reals({3})}};
  graph.nodes.insert(graph.nodes.begin(), {"", "ai.onnx.ml.Scaler", 1, {"x"}, {"scaled"}, scaling});
  check_answers(graph, {1, 0.9}, {9, 5});
}

// The scores are ONNX Runtime's.
TEST_CASE("one score for two classes is a probability, a margin or a logit") {
  const auto graph = [](const std::vector<double>& weights, const char* transform) {
    Attributes attributes = stump(0, weights);
    attributes["post_transform"] = Attribute::of_string(transform);
    attributes["base_values"] = Attribute::of_reals({0.05});
    return graph_of("TreeEnsembleClassifier", attributes);
  };
  check_answers(graph({0.2, 0.7}, "NONE"), {-1, 1}, {5, 9}, {0.75, 0.25, 0.25, 0.75});
  check_answers(graph({-0.2, 0.7}, "SOFTMAX"), {-1, 1}, {5, 9}, {0.15, -0.15, -0.75, 0.75});
  check_answers(graph({-0.2, 0.7}, "LOGISTIC"), {-1, 1}, {5, 9},
                {0.5374298, 0.4625702, 0.3208213, 0.6791787});
}

TEST_CASE("damaged trees are refused when the model is opened") {
  const auto refusal = [](const char* name, const Attribute& value) {
    Attributes attributes = stump(0, {0, 1});
    attributes[name] = value;
    return error_of([&] { ops::check_support(graph_of("TreeEnsembleClassifier", attributes)); });
  };
  const auto lists = [&](const char* name, const Ints& values, const char* complaint) {
    const std::string error = refusal(name, Attribute::of_ints(values));
    CAPTURE(name, error);
    CHECK((starts_with(error, "format") && contains(error, complaint)));
  };
  lists("nodes_truenodeids", {0, 0, 0}, "cycle");
  lists("nodes_falsenodeids", {3, 0, 0}, "does not exist");
  lists("nodes_falsenodeids", {int64_t{1} << 32 | 2, 0, 0}, "out of range");
  lists("nodes_nodeids", {0, 1, 1}, "same id");
  lists("nodes_featureids", {-1, 0, 0}, "out of range");
  lists("nodes_featureids", {1 << 30, 0, 0}, "out of range");
  lists("nodes_treeids", {0, 0}, "needs 3");
  lists("class_ids", {0, 2}, "out of range");
  lists("class_treeids", {0, 1}, "does not exist");
  lists("classlabels_int64s", {}, "no classes");
  CHECK(contains(refusal("nodes_modes", Attribute::of_strings({"UP", "LEAF", "LEAF"})), "mode"));
  CHECK(contains(refusal("post_transform", Attribute::of_string("CUBE")), "unsupported"));
}

TEST_CASE("rows that are too short for a tree are refused") {
  Attributes attributes = stump(0, {0, 1});
  attributes["nodes_featureids"] = Attribute::of_ints({4, 0, 0});
  const Graph graph = graph_of("TreeEnsembleClassifier", attributes);
  CHECK(contains(error_of([&] {
                   reference_engine(graph).run({random_tensor({2, 4})});
                 }),
                 "at least 5 values"));
}

TEST_CASE("a forest's lists are compacted on import, and restored on export") {
  RandomForest forest(1, 3);
  const Graph source = graph_of("TreeEnsembleClassifier", forest.numbered(40, 8, 3));
  Model model;
  model.graph = source;
  passes::upgrade(model.graph);
  CHECK(model.graph.nodes[0].attributes.at("nodes_modes").tensor.dtype() == DType::u8);
  const Tensor x = forest.rows(20, DType::f32);
  CHECK(reference_engine(model.graph).run({x})[1].to_reals() ==
        reference_engine(source).run({x})[1].to_reals());
  const Node restored = passes::for_export(model, std::nullopt, true).graph.nodes[0];
  for (const auto& [name, before] : source.nodes[0].attributes) {
    const Attribute& after = restored.attribute(name, before.type);
    CHECK(std::tie(after.integers, after.reals, after.strings) ==
          std::tie(before.integers, before.reals, before.strings));
  }
}

TEST_CASE("plans share one packed forest, and count it") {
  RandomForest forest(1, 3);
  runtime::Engine engine =
      mixed_engine(graph_of("TreeEnsembleClassifier", forest.numbered(40, 10, 1)), 1);
  const auto few = engine.plan({{1, RandomForest::kWidth}});
  const auto many = engine.plan({{500, RandomForest::kWidth}});
  const auto nodes = static_cast<int64_t>(engine.graph().nodes[0].integers("nodes_nodeids").size());
  CHECK(few->needs().weights == many->needs().weights);
  CHECK(few->needs().weights - few->own_bytes() >= 12 * nodes);
}

}  // namespace trees
}  // namespace ferry::test
