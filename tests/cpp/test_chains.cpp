// Element-wise operations, alone and in chains, and reductions.
#include <cmath>

#include "fusion_support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

Tensor awkward_numbers(bool as_column) {
  std::vector<double> values{NAN, 0.3, 0.5, 1, 1.5, 2.5, 3, 100, 9000, 8388609, 1e12, HUGE_VAL, 0};
  for (size_t i = values.size(); i-- > 1;) values.push_back(-values[i]);
  const auto count = static_cast<int64_t>(values.size());
  return Tensor::of_reals(DType::f32, as_column ? Shape{count, 1} : Shape{count}, values);
}

// Each element on its own, with the signs of zeros.
bool agrees_with(double actual, double expected, double slack) {
  const double rounded = static_cast<float>(expected);
  if (std::isnan(rounded)) return std::isnan(actual);
  if (std::isinf(rounded) || expected == 0)
    return actual == rounded && std::signbit(actual) == std::signbit(rounded);
  return std::fabs(actual - rounded) <= 5e-7 * std::fabs(rounded) + slack;
}

void check_each_element(const TerseGraph& g, const std::vector<std::string>& outputs,
                        double slack = 1e-44) {
  CHECK(g.avoids_reference(outputs));
  const Graph graph = g.finish(outputs);
  const std::vector<Tensor> expected = reference_engine(graph).run(g.inputs);
  std::vector<const cpu::Kernels*> sets = cpu::usable_kernels();
  sets.push_back(&kWideKernels);
  for (const cpu::Kernels* kernels : sets) {
    const std::vector<Tensor> actual = fast_engine(graph, *kernels, 1).run(g.inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::vector<double> ours = actual[i].to_reals();
      const std::vector<double> theirs = expected[i].to_reals();
      size_t at = 0;
      while (at + 1 < ours.size() && agrees_with(ours[at], theirs[at], slack)) ++at;
      CAPTURE(kernels->name, i, at, ours[at], theirs[at]);
      CHECK(agrees_with(ours[at], theirs[at], slack));
    }
  }
}

}  // namespace

TEST_CASE("chains: each operator treats NaN, infinities and signed zeros as the reference does") {
  TerseGraph g;
  const std::string x = g.given(awkward_numbers(false));
  const std::string y = g.given(awkward_numbers(true));
  std::vector<std::string> outputs;
  for (const char* op : {"Add", "Sub", "Mul", "Div", "Max", "Min", "Mean", "Pow", "Equal", "Less",
                         "LessOrEqual", "Greater", "GreaterOrEqual"})
    outputs.push_back(g.node(op, {x, y}));
  for (const char* op : {"Ceil", "Floor", "Round", "Sign", "IsNaN", "IsInf", "Tanh", "Erf", "Relu"})
    outputs.push_back(g.node(op, {x}));
  for (const double exponent : {1.0, 2.0, 3.0, 4.0, -1.0, -2.0, -3.0, 0.5, -0.5, 0.75, 0.0})
    outputs.push_back(g.with("Pow", x, exponent));
  for (const char* setting : {"detect_negative", "detect_positive"})
    outputs.push_back(g.node("IsInf", {x}, {{setting, Attribute::of_int(0)}}));
  const std::string is_set = g.cast(x, DType::boolean);
  const std::string is_high = g.with("Greater", y, 1);
  for (const char* op : {"And", "Or", "Xor", "Equal"})
    outputs.push_back(g.cast(g.node(op, {is_set, is_high}), DType::f32));
  outputs.push_back(g.cast(g.node("Not", {is_set}), DType::i32));
  outputs.push_back(g.node("Where", {is_high, x, g.node("Neg", {x})}));
  for (const double bound : {0.0, double{NAN}}) {
    const std::string computed = g.given(Tensor::of_reals(DType::f32, {}, {bound}));
    outputs.push_back(g.node("Clip", {x, computed, g.number(2)}));
  }
  check_each_element(g, outputs);
}

TEST_CASE("chains: sines and cosines are accurate at any angle") {
  TerseGraph g;
  std::vector<double> angles = awkward_numbers(false).to_reals();
  for (int i = -1000; i < 1000; ++i) angles.push_back(1e-5 * i * i * i);
  const std::string x = g.given(Tensor::of_reals(DType::f32, {2025}, angles));
  check_each_element(g, {g.node("Sin", {x}), g.node("Cos", {x})}, 2e-10);
}

TEST_CASE("chains: integers compare exactly, and any byte but 0 is true") {
  TerseGraph g;
  const std::string x = g.given(Tensor::of_ints({0, 1, -5, 16'777'216, 16'777'217, INT64_MIN}));
  const Tensor bytes = Tensor::of_reals(DType::u8, {6}, {0, 1, 2, 255, 0, 7});
  const std::string truths = g.weight(bytes.reinterpreted(DType::boolean, {6}));
  std::vector<std::string> outputs{g.node("Xor", {g.cast(x, DType::boolean), truths})};
  for (const int64_t other : {1, 16'777'215, 16'777'216})
    outputs.push_back(g.cast(g.node("Greater", {x, g.ints({other})}), DType::f32));
  outputs.push_back(g.cast(g.node("CumSum", {g.node("Sign", {x}), g.ints({0})}), DType::i8));
  check_each_element(g, outputs);
}

TEST_CASE("rewrites: fuse_chain takes connected operations of one shape, with any outputs") {
  TerseGraph g;
  const std::string x = g.input({7, 301});
  const std::string y = g.node("Tanh", {x});
  const std::string slope = g.node("Sub", {g.number(1), g.node("Mul", {y, y})});
  const std::string row = g.node("Exp", {g.input({301})});
  const std::string z = g.node("Sum", {slope, row, g.input({7, 1})});
  CHECK(g.layers({z}) == "Exp Tanh+Mul+Sub+Sum");
  CHECK(g.layers({z, y, slope}) == "Exp Tanh+Mul+Sub+Sum");
  // The softmax needs its operand before the chain's end.
  CHECK(g.layers({g.node("Add", {slope, g.node("Softmax", {y})})}) == "Tanh Softmax Mul+Sub+Add");
  const std::string same = g.cast(g.reshaped(y, {7, 301}), DType::f32);
  CHECK(g.layers({y, same}) == "Tanh+Reshape+Cast");
}

TEST_CASE("rewrites: fuse_chain divides what is too long or too wide for one chain") {
  TerseGraph g;
  std::string x = g.input({3, 700});
  std::vector<std::string> all(60);
  for (size_t i = 0; i < all.size(); ++i) all[i] = x = g.with(i % 2 == 0 ? "Add" : "Mul", x, 0.7);
  CHECK(split(g.layers(all), ' ').size() == 3);
  all.resize(48);
  check_fast_path(g, {g.node("Sum", all)});
}

TEST_CASE("rewrites: fuse_chain makes a chain the tail of the kernel before it") {
  // With few rows, threads divide the columns.
  for (const int64_t rows : {1, 7, 210}) {
    TerseGraph g;
    const int64_t columns = rows == 7 ? 1100 : 70;
    const std::string y = g.node("MatMul", {g.input({rows, 80}), g.weight({80, columns})});
    const std::string is_on = g.with("Greater", g.input({rows, columns}), 0);
    const std::string masked = g.node("Where", {is_on, y, g.input({rows, 1})});
    const std::string z = g.node("Mul", {g.node("Add", {masked, y}), g.input({columns})});
    CHECK(g.layers({z}) == "MatMul+Greater+Where+Add+Mul");
    CHECK(g.layers({z, y, masked, is_on}) == "MatMul+Greater+Where+Add+Mul");
    CHECK(g.layers({g.node("Less", {y, g.number(100)})}) == "MatMul+Less");
    CHECK(g.layers({g.node("Mul", {g.node("Softmax", {y}), y})}) == "MatMul Softmax Mul");
  }
  for (const int64_t side : {1, 3}) {
    TerseGraph g;
    const std::string y = g.node(
        "Gelu", {g.node("Conv", {g.input({2, 32, 14, 14}), g.weight({33, 32, side, side})})});
    const std::string gated = g.node("Mul", {y, g.input({2, 33, 1, 1})});
    CHECK(g.layers({g.node("Max", {gated, g.input({2, 33, 15 - side, 15 - side})})}) ==
          "Conv+Gelu+Mul+Max");
  }
}

TEST_CASE("chains read operands that are turned, sliced or stretched") {
  TerseGraph g;
  const Shape shape{2, 19, 5, 33};
  const std::string plain = g.input(shape);
  const std::vector<std::string> operands{
      g.image(shape),
      g.turned(g.input({5, 2, 19, 33}), {1, 2, 0, 3}),
      g.turned(g.input({33, 5}), {1, 0}),
      g.node("Slice", {g.input({66}), g.ints({65}), g.ints({0}), g.ints({0}), g.ints({-2})}),
      g.node("Expand", {g.input({19, 1, 1}), g.ints(shape)}),
      g.node("Expand", {g.cast(g.with("Less", g.input({5, 1}), 0), DType::i64), g.ints(shape)}),
      g.weight({19, 5, 1})};
  std::vector<std::string> outputs;
  for (const std::string& a : operands) {
    for (const std::string& b : {plain, operands[0]})
      outputs.push_back(g.node("Sub", {g.node("Tanh", {g.cast(a, DType::f32)}), b}));
  }
  check_fast_path(g, outputs);
}

TEST_CASE("reductions take any axes, from either layout") {
  const std::vector<const char*> ops{"ReduceSum", "ReduceMax", "ReduceMean",     "ReduceMin",
                                     "ReduceL2",  "ReduceL1",  "ReduceSumSquare"};
  TerseGraph g;
  const std::vector<std::string> values{g.input({3, 5, 1, 140}), g.image({2, 17, 3, 45})};
  std::vector<std::string> outputs;
  for (int mask = 1; mask < 16; ++mask) {
    Ints axes;
    for (int axis = 0; axis < 4; ++axis) {
      if ((mask >> axis & 1) != 0) axes.push_back(axis);
    }
    for (const std::string& x : values) {
      outputs.push_back(g.node(ops[outputs.size() % ops.size()],
                               {g.with("Add", x, 0.25), g.ints(axes)},
                               {{"keepdims", Attribute::of_int(mask % 2)}}));
    }
  }
  outputs.push_back(g.node("ReduceMean", {g.input({3, 2100}), g.ints({0})}));
  CHECK(g.avoids_reference(outputs));
  check_fast_path(g, outputs);
}

TEST_CASE("extremes and sums let NaN and infinities through") {
  TerseGraph g;
  const std::string x =
      g.given(Tensor::of_reals(DType::f32, {3, 3}, {-1, NAN, -2, -HUGE_VAL, -3, -4, -5, -6, -7}));
  std::vector<std::string> outputs;
  for (const char* op : {"ReduceMax", "ReduceMin", "ReduceSum"}) {
    for (const int64_t axis : {0, 1}) outputs.push_back(g.node(op, {x, g.ints({axis})}));
  }
  check_each_element(g, outputs);
}
