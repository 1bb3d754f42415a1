// The rewrites and kernels for attention, norms and GELU, as exporters write them.
#include <cmath>

#include "fusion_support.h"
#include "passes/simplify.h"
#include "runtime/comparison.h"

using namespace ferry;
using namespace ferry::test;

namespace {

// Two examples of three heads, which lie as a projection leaves them.
struct AttentionGraph : TerseGraph {
  AttentionGraph(int64_t queries, int64_t keys, int64_t depth, int64_t width)
      : q(turned(input({2, queries, 3, depth}), {0, 2, 1, 3})),
        k(turned(input({2, keys, 3, depth}), {0, 2, 3, 1})),
        v(turned(input({2, keys, 3, width}), {0, 2, 1, 3})) {}

  std::string attended(const std::string& scores) {
    return node("MatMul", {node("Softmax", {scores}), v});
  }

  std::string q;
  std::string k;
  std::string v;
};

std::string mean_of_last(TerseGraph& g, const std::string& x, const Ints& axes = {-1}) {
  return g.node("ReduceMean", {x, g.ints(axes)});
}

std::string root_of_mean(TerseGraph& g, const std::string& squares, const Ints& axes = {-1}) {
  return g.node("Sqrt", {g.with("Add", mean_of_last(g, squares, axes), 1e-5)});
}

// The operators that are left once the graph is simplified. Its answers must stay.
std::string simplified_operators(const TerseGraph& g, const std::string& output) {
  const Graph source = g.finish({output});
  const Graph graph = passes::simplify(source);
  CHECK(runtime::largest_error(reference_engine(graph).run(g.inputs),
                               reference_engine(source).run(g.inputs)) < 1e-7);
  std::string names;
  for (const Node& node : graph.nodes) names += node.op;
  return names;
}

}  // namespace

TEST_CASE("rewrites: fuse_attention takes scales and masks, at ragged sizes") {
  for (const Shape& s : {Shape{1, 1, 1, 1}, Shape{5, 24, 32, 17}, Shape{50, 131, 3, 5},
                         Shape{2, 1200, 2, 3}, Shape{7, 9, 70, 66}}) {
    CAPTURE(s);
    AttentionGraph g(s[0], s[1], s[2], s[3]);
    const std::string scores = g.node("MatMul", {g.with("Mul", g.q, 0.5), g.with("Mul", g.k, 3)});
    const std::string masked = g.node("Add", {g.with("Div", scores, 4), g.input({2, 1, 1, s[1]})});
    const std::string joined = g.turned(g.attended(masked), {0, 2, 1, 3});
    CHECK(contains(g.layers({g.reshaped(joined, {2, s[0], -1})}),
                   " Mul+Mul+MatMul+Div+Add+Softmax+MatMul "));
  }
}

TEST_CASE("rewrites: fuse_attention keeps what a query that sees no key gives") {
  AttentionGraph g(3, 4, 8, 8);
  const std::string sees =
      g.given(Tensor::of_reals(DType::boolean, {3, 4}, {0, 0, 0, 0, 1, 0, 0, 0, 1, 1, 0, 1}));
  const std::string scores = g.node("Tanh", {g.node("MatMul", {g.q, g.k})});
  const std::string masked = g.node("Where", {sees, scores, g.number(-HUGE_VAL)});
  CHECK(contains(g.layers({g.attended(masked)}), "MatMul+Tanh+Where+Softmax+MatMul"));
  const std::string weights = g.node("Softmax", {masked});
  const std::string guarded = g.node("Where", {g.node("IsNaN", {weights}), g.number(0), weights});
  CHECK(contains(g.layers({g.node("MatMul", {g.cast(guarded, DType::f32), g.v})}),
                 "Softmax+IsNaN+Where+Cast+MatMul"));
}

TEST_CASE("rewrites: fuse_attention follows reshapes and shared heads, and leaves other uses") {
  AttentionGraph g(6, 10, 8, 4);
  const std::string scores = g.node("MatMul", {g.q, g.k});
  const std::string biased = g.node("Add", {g.reshaped(scores, {3, 2, 6, 10}), g.input({2, 6, 1})});
  const std::string weights = g.reshaped(g.node("Softmax", {biased}), {6, 6, 10});
  CHECK(g.layers({g.node("MatMul", {weights, g.input({10, 5})})}) ==
        "Transpose Transpose MatMul+Reshape+Add+Softmax+Reshape+MatMul");
  const std::string standard =
      g.node("Attention", {g.input({2, 4, 5, 8}), g.input({2, 2, 7, 8}), g.input({2, 2, 7, 8})},
             {{"is_causal", Attribute::of_int(1)}});
  CHECK(contains(g.layers({standard}), "Softmax+Reshape+MatMul"));

  const auto stays_apart = [&](const std::vector<std::string>& outputs) {
    return !contains(g.layers(outputs), "Softmax+");
  };
  const std::string shown = g.node("Softmax", {scores});
  CHECK(stays_apart({g.node("MatMul", {shown, g.v}), shown}));
  CHECK(stays_apart({g.attended(scores), g.node("Neg", {scores})}));
  CHECK(stays_apart({g.node("MatMul", {shown, g.input({4, 1, 1, 10, 2})})}));
  CHECK(stays_apart({g.node("MatMul", {g.input({4, 6}), shown})}));
  CHECK(stays_apart(
      {g.node("MatMul", {g.node("Softmax", {scores}, {{"axis", Attribute::of_int(2)}}), g.v})}));
}

TEST_CASE("rewrites: fuse_layer_norm takes layer norms and RMS norms over the last axes") {
  TerseGraph g;
  const std::string x = g.input({3, 5, 1100});
  const std::string mean = mean_of_last(g, x);
  const std::string centred = g.node("Sub", {x, mean});
  const std::string root = root_of_mean(g, g.with("Pow", centred, 2));
  const std::string y = g.node("Div", {centred, root});
  CHECK(g.layers({g.node("Add", {g.node("Mul", {y, g.weight({1100})}), g.weight({1100})})}) ==
        "ReduceMean+Sub+Pow+ReduceMean+Add+Sqrt+Div+Mul+Add");
  CHECK(g.layers({y, centred}) == "ReduceMean Sub Pow+ReduceMean+Add+Sqrt+Div");
  CHECK(g.layers({y, root}) == "ReduceMean Sub+Pow ReduceMean Add+Sqrt Div");
  CHECK(g.layers({g.node("Div", {g.node("Sub", {x, mean}), root})}) ==
        "ReduceMean+Sub+Pow+ReduceMean+Add+Sqrt+Sub+Div");

  const std::string squares = g.node("Mul", {x, x});
  const std::string inverse = g.node("Div", {g.number(1), root_of_mean(g, squares, {1, 2})});
  CHECK(g.layers({g.node("Mul", {inverse, x})}) == "Mul+ReduceMean+Add+Sqrt+Div+Mul");
  CHECK(g.layers({g.node("Div", {x, root_of_mean(g, squares, {1})})}) ==
        "Mul ReduceMean Add+Sqrt Div");
  CHECK(g.layers({g.node("Div", {centred, root_of_mean(g, squares)})}) ==
        "ReduceMean Mul ReduceMean Add+Sqrt Sub+Div");
}

TEST_CASE("rewrites: fuse_group_norm takes PyTorch's group norm, from either layout") {
  for (const int64_t groups : {1, 3, 18}) {
    TerseGraph g;
    const Shape shape{2, 18, 7, 11};
    const auto filled = [&](double value) {
      return g.weight(Tensor::of_reals(DType::f32, {groups}, std::vector<double>(groups, value)));
    };
    const auto normalised = [&](const std::string& x, double scale) {
      const std::string grouped = g.reshaped(x, {2, groups, -1});
      return g.reshaped(g.node("InstanceNormalization", {grouped, filled(scale), filled(0)}),
                        shape);
    };
    for (const std::string& x : {g.input(shape), g.image(shape)}) {
      CHECK(contains(g.layers({g.node("Mul", {normalised(x, 1), g.weight({18, 1, 1})})}),
                     "Reshape+InstanceNormalization+Reshape+Mul"));
      CHECK(!contains(g.layers({normalised(x, 2)}), "Reshape+Instance"));
    }
  }
}

TEST_CASE("norms of a channels-last image keep their precision far from zero") {
  TerseGraph g;
  const std::string x = g.image({2, 20, 9, 9});
  std::vector<double> values = g.inputs[0].to_reals();
  for (double& value : values) value += 3000;
  g.inputs[0] = Tensor::of_reals(DType::f32, g.inputs[0].shape(), values);
  const std::vector<std::string> operands{x, g.weight({20}), g.input({20})};
  check_fast_path(g,
                  {g.node("Relu", {g.node("InstanceNormalization", operands)}),
                   g.node("GroupNormalization", operands, {{"num_groups", Attribute::of_int(4)}})});
}

TEST_CASE("rewrites: recognize_gelu takes each way of writing it, and no other constants") {
  TerseGraph g;
  const std::string x = g.with("Mul", g.input({4, 50}), 4);
  const auto gate = [&](const char* curve, const std::string& argument) {
    return g.with("Add", g.node(curve, {argument}), 1);
  };
  const auto cubic = [&](double factor) {
    return g.with("Mul", g.node("Add", {x, g.with("Mul", g.with("Pow", x, 3), factor)}),
                  std::sqrt(2 / M_PI));
  };
  const std::string half = g.with("Mul", x, 0.5);
  const std::string negated = g.with("Mul", g.node("Neg", {x}), std::sqrt(0.5));
  for (const std::string& twice : {gate("Erf", g.with("Div", x, std::sqrt(2))),
                                   gate("Tanh", cubic(0.044715)), g.node("Erfc", {negated})}) {
    CHECK(simplified_operators(g, g.node("Mul", {half, twice})) == "MulGelu");
    CHECK(simplified_operators(g, g.with("Mul", g.node("Mul", {x, twice}), 0.5)) == "MulGelu");
    CHECK(simplified_operators(g, g.node("Mul", {x, g.with("Mul", twice, 0.5)})) == "MulGelu");
  }
  for (const std::string& other : {gate("Erf", g.with("Div", x, 1.414)), gate("Erf", negated),
                                   gate("Tanh", cubic(0.0447)), gate("Erf", cubic(0.044715))})
    CHECK(!contains(simplified_operators(g, g.node("Mul", {half, other})), "Gelu"));
}

TEST_CASE("an Einsum of two operands is a product, and agrees with the plain sum") {
  const std::vector<std::tuple<std::string, Shape, Shape>> cases{
      {"bqhd,bkhd->bhqk", {2, 5, 3, 4}, {2, 6, 3, 4}},
      {"abc,cde->abde", {2, 3, 4}, {4, 5, 6}},
      {"abcd,edc->eba", {2, 3, 4, 5}, {6, 5, 4}},
      {"hld,bhrd->bhlr", {1, 4, 5}, {2, 3, 6, 5}},
      {"i,j->ji", {3}, {4}},
      {"i,i->", {7}, {7}}};
  for (const auto& [equation, left, right] : cases) {
    CAPTURE(equation);
    TerseGraph g;
    const std::string a = g.input(left);
    const std::string b = g.input(right);
    const std::string y = g.node("Einsum", {a, b}, {{"equation", Attribute::of_string(equation)}});
    CHECK(g.avoids_reference({y}));
    // A third operand leaves it to the operator's own kernel.
    const std::string plain =
        g.node("Einsum", {g.weight(Tensor::of_reals(DType::f32, {1}, {1})), a, b},
               {{"equation", Attribute::of_string("z," + equation)}});
    const std::vector<Tensor> both =
        fast_engine(g.finish({y, plain}), cpu::kPortableKernels, 1).run(g.inputs);
    CHECK(relative_error(both[0], both[1]) < 1e-6);
  }
}
