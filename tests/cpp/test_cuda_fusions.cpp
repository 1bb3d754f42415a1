// Epilogues, chains and attention on the GPU: their answers, and how many launches they take.
#include <cmath>

#include "gpu_rules_support.h"
#include "processes.h"

using namespace ferry;
using namespace ferry::test;

namespace {

// Has the emulator act out a fault until the end of its scope.
struct LibraryFault {
  explicit LibraryFault(const char* name) { set_variable("FERRY_EMULATED_FAULT", name); }
  LibraryFault(const LibraryFault&) = delete;
  LibraryFault& operator=(const LibraryFault&) = delete;
  ~LibraryFault() { set_variable("FERRY_EMULATED_FAULT", nullptr); }
};

// Heads that lie as a projection leaves them.
struct GpuHeads : TerseGraph {
  GpuHeads(int64_t rows, int64_t queries, int64_t keys, int64_t depth, int64_t width)
      : q(turned(input({rows, queries, 3, depth}), {0, 2, 1, 3})),
        k(turned(input({rows, keys, 3, depth}), {0, 2, 3, 1})),
        v(turned(input({rows, keys, 3, width}), {0, 2, 1, 3})) {}

  std::string attended(const std::string& scores) {
    return node("MatMul", {node("Softmax", {scores}), v});
  }

  std::string q, k, v;
};

}  // namespace

TEST_CASE("a GPU's product takes its bias, batch norm, residual and ReLU along", "[gpu]") {
  NEED_EMULATOR();
  GraphBuilder g;
  const std::string x = g.input({5, 7});
  const std::string hidden = g.node("Relu", {biased_layer(g, x, 7, 7)});
  const std::string sum = g.node("Add", {g.batch_norm(biased_layer(g, hidden, 7, 7), 7), x});
  const std::string y = g.node("Relu", {sum});
  check_gpu_path(g, {y});
  CHECK(launches_of(g, {y}) == 2);
  CHECK(launches_of(g, {g.node("Tanh", {sum})}) == 3);
}

TEST_CASE("an epilogue that the library lacks, or that would hide NaN, gets a kernel", "[gpu]") {
  NEED_EMULATOR();
  // What the library does is remembered for each shape, so each fault has a shape of its own.
  int64_t width = 61;
  for (const char* name : {"no-epilogues", "refused-epilogues", "relu-drops-nan"}) {
    CAPTURE(name);
    const LibraryFault fault(name);
    GraphBuilder g;
    const std::string y = g.node("Relu", {biased_layer(g, g.input({3, 59}), 59, ++width)});
    g.inputs[0].data<float>()[60] = NAN;
    check_gpu_path(g, {y});
    CHECK(launches_of(g, {y}) == 2);
  }
}

TEST_CASE("a chain on the GPU is one launch, whatever its operands' types and strides", "[gpu]") {
  NEED_GPU();
  for (const int64_t length : {1, 7, 260}) {
    CAPTURE(length);
    TerseGraph g;
    const std::string x = g.input({3, 2, length});
    const std::string turned = g.turned(g.input({2, 3, length}), {1, 0, 2});
    const std::string counts = g.given(Tensor::of_reals(DType::i16, {2, 1}, {-3, 4}));
    const std::string gate = g.node("Sigmoid", {g.node("Mul", {x, turned})});
    const std::string is_low = g.node("Less", {gate, g.input({length})});
    const std::string chosen = g.node("Where", {is_low, g.node("Pow", {gate, counts}), x});
    const std::string y = g.node("Round", {g.with("Mul", g.node("Sign", {chosen}), 2.5)});
    check_gpu_path(g, {y, is_low, gate, chosen});
    // With no last axis to speak of, the results are turned, and each is copied back.
    if (is_emulated() && length > 1) CHECK(launches_of(g, {y, is_low, gate, chosen}) == 1);
    check_gpu_path(g, {g.node("Add", {y, g.turned(g.input({length, 3, 2}), {1, 2, 0})})});
  }
}

TEST_CASE("a chain that is too large for one launch is divided", "[gpu]") {
  NEED_GPU();
  TerseGraph g;
  std::vector<std::string> terms;
  terms.reserve(19);
  for (int i = 0; i < 19; ++i) terms.push_back(g.node("Sign", {g.input({3, 5})}));
  const std::string wide = g.node("Tanh", {g.node("Mean", terms)});
  std::string deep = g.input({8});
  for (int i = 0; i < 12; ++i) deep = g.node("Add", {g.node("Sign", {deep}), deep});
  check_gpu_path(g, {wide, terms[3], deep});
  if (is_emulated()) CHECK(launches_of(g, {deep}) == 2);
}

TEST_CASE("GPU attention", "[gpu][shared]") {
  NEED_GPU();
  for (const Shape& s : {Shape{1, 1, 1, 1, 1}, Shape{1, 5, 24, 32, 17}, Shape{2, 9, 131, 3, 5},
                         Shape{2, 1, 2100, 2, 3}}) {
    CAPTURE(s);
    GpuHeads g(s[0], s[1], s[2], s[3], s[4]);
    const std::string scores = g.node("MatMul", {g.with("Mul", g.q, 0.5), g.with("Mul", g.k, 3)});
    const std::string masked =
        g.node("Add", {g.with("Div", scores, 4), g.input({s[0], 1, 1, s[2]})});
    check_gpu_path(g, {g.reshaped(g.turned(g.attended(masked), {0, 2, 1, 3}), {s[0], s[1], -1})});
  }
  GpuHeads g(2, 3, 4, 8, 8);
  const std::string sees =
      g.given(Tensor::of_reals(DType::boolean, {3, 4}, {0, 0, 0, 0, 1, 0, 0, 0, 1, 1, 0, 1}));
  const std::string scores = g.node("Tanh", {g.node("MatMul", {g.q, g.k})});
  const std::string masked =
      g.node("Where", {sees, g.reshaped(scores, {6, 3, 4}), g.number(-HUGE_VAL)});
  const std::string weights = g.node("Softmax", {masked});
  const std::string guarded = g.node("Where", {g.node("IsNaN", {weights}), g.number(0), weights});
  check_gpu_path(g, {g.node("MatMul", {guarded, g.input({4, 5})})});
  check_gpu_path(
      g, {g.node("Attention", {g.input({2, 4, 5, 8}), g.input({2, 2, 7, 8}), g.input({2, 2, 7, 8})},
                 {{"is_causal", Attribute::of_int(1)}})});
}

TEST_CASE("a transformer's block takes few launches", "[gpu]") {
  NEED_EMULATOR();
  // Six dense layers, GELU, two norms, and three for attention. Several rows add a copy of the
  // queries, the keys, the values and the result.
  for (const auto& [rows, launches] : {std::pair{1, 12}, {2, 16}}) {
    TerseGraph g;
    const std::string y = transformer_block(g, g.input({rows, 5, 12}), rows);
    check_gpu_path(g, {y});
    CHECK(launches_of(g, {y}) == launches);
  }
}

TEST_CASE("a norm that is written out in steps is one launch, and its tail another",
          "[gpu][shared]") {
  NEED_GPU();
  TerseGraph g;
  const auto mean = [&](const std::string& x) { return g.node("ReduceMean", {x, g.ints({-1})}); };
  const std::string x = g.input({3, 5, 37});
  const std::string centred = g.node("Sub", {x, mean(x)});
  const std::string root = g.node("Sqrt", {g.with("Add", mean(g.with("Pow", centred, 2)), 1e-5)});
  const std::string y = g.node(
      "Add", {g.node("Mul", {g.node("Div", {centred, root}), g.weight({37})}), g.weight({37})});
  check_gpu_path(g, {y});
  if (is_emulated()) CHECK(launches_of(g, {y}) == 2);
}
