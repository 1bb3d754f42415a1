// Products in bfloat16 must give what the reference gives for numbers that were rounded first.
#include <cmath>
#include <cstring>

#include "cpu/cpu_backend.h"
#include "cpu/kernels/pairs.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

namespace ferry::test {
extern const cpu::PairKernels kWidePairKernels;
}

namespace {

using RoundingSet = std::pair<const cpu::Kernels*, const cpu::PairKernels*>;

std::vector<RoundingSet> rounding_sets() {
  std::vector<RoundingSet> sets{{&kWideKernels, nullptr}, {&kWideKernels, &kWidePairKernels}};
  for (const cpu::Kernels* kernels : cpu::usable_kernels()) {
    sets.emplace_back(kernels, nullptr);
    if (const cpu::PairKernels* pairs = cpu::pair_kernels_for(*kernels))
      sets.emplace_back(kernels, pairs);
  }
  return sets;
}

runtime::Engine rounding_engine(const Graph& graph, RoundingSet set, int threads) {
  return {std::make_shared<Graph>(graph),
          {std::make_shared<cpu::CpuBackend>(*set.first, threads, cpu::Packing::roomy,
                                             cpu::Rounding{true, set.second})},
          Precision::float32};
}

Tensor in_bfloat16(const Tensor& x) { return x.converted(DType::bf16).converted(DType::f32); }

// The first input goes into products, and so does each weight of several axes.
void check_rounded(const GraphBuilder& g, const std::string& output, double tolerance = 1e-5) {
  const Graph graph = g.finish({output});
  Graph rounded = graph;
  for (auto& [name, weight] : rounded.weights) {
    if (weight.rank() > 1) weight = in_bfloat16(weight);
  }
  std::vector<Tensor> inputs = g.inputs;
  const Tensor by_floats = reference_engine(rounded).run(inputs)[0];
  inputs[0] = in_bfloat16(inputs[0]);
  const Tensor by_pairs = reference_engine(rounded).run(inputs)[0];
  for (const RoundingSet& set : rounding_sets()) {
    for (const int threads : {1, 3}) {
      const bool has_pairs = set.second != nullptr;
      CAPTURE(set.first->name, has_pairs, threads);
      runtime::Engine engine = rounding_engine(graph, set, threads);
      // The second run finds the first one's leavings in the arena.
      engine.run(g.inputs);
      CHECK(relative_error(engine.run(g.inputs)[0], has_pairs ? by_pairs : by_floats) < tolerance);
    }
  }
}

}  // namespace

TEST_CASE("dense layers in bfloat16") {
  for (const Ints& size :
       {Ints{1, 1, 1}, {1, 301, 70}, {5, 7, 3}, {13, 32, 81}, {211, 9, 35}, {3, 2501, 17}}) {
    CAPTURE(size);
    const int64_t m = size[0];
    const int64_t k = size[1];
    const int64_t n = size[2];
    const bool is_turned = m == 5;
    GraphBuilder g;
    const std::string x = g.input(is_turned ? Shape{k, m} : Shape{m, k});
    const std::string y = g.node("Gemm", {x, g.weight({k, n}), g.weight({n})},
                                 {{"transA", Attribute::of_int(is_turned ? 1 : 0)}});
    check_rounded(g, g.node("LeakyRelu", {g.node("Add", {y, g.input({m, n})})}));
  }
}

TEST_CASE("convolutions in bfloat16") {
  // Groups, a group's channels and filters, the kernel's side, the stride and the dilation.
  for (const Ints& size : {Ints{1, 3, 20, 7, 2, 1},
                           {3, 5, 7, 3, 2, 1},
                           {1, 19, 35, 3, 1, 1},
                           {1, 17, 33, 1, 1, 1},
                           {1, 131, 9, 3, 3, 1},
                           {2, 34, 33, 3, 1, 6}}) {
    CAPTURE(size);
    GraphBuilder g;
    const std::string x = g.input({2, size[0] * size[1], 6, 7});
    const std::string y =
        g.node("Conv", {x, g.weight({size[0] * size[2], size[1], size[3], size[3]})},
               {{"group", Attribute::of_int(size[0])},
                {"strides", Attribute::of_ints(Ints(2, size[4]))},
                {"dilations", Attribute::of_ints(Ints(2, size[5]))},
                {"pads", Attribute::of_ints(Ints(4, size[3] / 2 * size[5]))}});
    check_rounded(g, g.node("Relu", {y}));
  }
}

TEST_CASE("a recurrent layer in bfloat16") {
  GraphBuilder g;
  // With one step from a state of zeros, only the input is rounded.
  const std::string x = g.input({1, 7, 5});
  check_rounded(g, g.node("LSTM", {x, g.weight({2, 84, 5}), g.weight({2, 84, 21})},
                          {{"direction", Attribute::of_string("bidirectional")}}));
}

TEST_CASE("bfloat16 rounds a tie to even, and keeps NaN and infinities") {
  const std::vector<uint32_t> given{0x3F808000, 0x3F818000, 0x3F808001, 0xBF807FFF,
                                    0x7F800001, 0xFFFFFFFF, 0xFF800000, 0x7F7FFFFF};
  const std::vector<double> wanted{1, 1.015625, 1.0078125, -1, NAN, NAN, -HUGE_VAL, HUGE_VAL};
  const Tensor numbers(DType::f32, {8, 1});
  std::memcpy(numbers.data(), given.data(), numbers.bytes());
  const Tensor one = Tensor::of_reals(DType::f32, {1, 1}, {1});
  const auto check_product = [&](const Tensor& x, const Tensor& weights, RoundingSet set) {
    GraphBuilder g;
    const std::string input = g.input(x.shape());
    const Graph graph = g.finish({g.node("MatMul", {input, g.weight(weights)})});
    const std::vector<double> y = rounding_engine(graph, set, 1).run({x})[0].to_reals();
    for (size_t i = 0; i < wanted.size(); ++i) {
      CAPTURE(set.first->name, i);
      CHECK((std::isnan(wanted[i]) ? std::isnan(y[i]) : y[i] == wanted[i]));
    }
  };
  for (const RoundingSet& set : rounding_sets()) {
    check_product(one, numbers.reshaped({1, 8}), set);
    if (set.second != nullptr) check_product(numbers, one, set);
  }
}

TEST_CASE("bfloat16 halves the packed weights") {
  GraphBuilder g;
  const std::string y = g.node("Conv", {g.input({1, 64, 30, 30}), g.weight({64, 64, 3, 3})});
  for (const RoundingSet& set : rounding_sets()) {
    const int64_t bytes =
        rounding_engine(g.finish({y}), set, 1).plan({g.inputs[0].shape()})->needs().weights;
    // All else that a plan holds is less than one tap's weights.
    CHECK(bytes / (int64_t{64} * 64 * 2) == 9);
  }
}
