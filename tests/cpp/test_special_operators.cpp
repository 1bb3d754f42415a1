// Random numbers, transforms of any length, and Erfc.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/noise.h"
#include "ops/special/fourier.h"
#include "passes/simplify.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

constexpr int64_t kDraws = 10000;

// What the operator gives for a row of these values, repeated.
std::vector<double> drawn_by(const char* op, const std::vector<double>& row,
                             const std::vector<Tensor>& weights = {}, Attributes settings = {}) {
  GraphBuilder b;
  const auto width = static_cast<int64_t>(row.size());
  std::vector<std::string> operands{
      b.node("Expand", {b.weight(Tensor::of_reals(DType::f32, {width}, row)),
                        b.weight(Tensor::of_ints({kDraws, width}))})};
  for (const Tensor& weight : weights) operands.push_back(b.weight(weight));
  b.input({1});
  const Graph graph = b.finish({b.node(op, operands, std::move(settings))});
  runtime::Engine engine = fast_engine(graph, *cpu::usable_kernels().front(), 1);
  const noise::Seeding seeding({1, 2});
  std::vector<double> first = engine.run(b.inputs)[0].to_reals();
  CHECK(engine.run(b.inputs)[0].to_reals() != first);
  return first;
}

double share_below(const std::vector<double>& values, double bound) {
  const auto count =
      std::count_if(values.begin(), values.end(), [&](double x) { return x < bound; });
  return static_cast<double>(count) / static_cast<double>(values.size());
}

}  // namespace

TEST_CASE("random operators have their distributions, and are never folded") {
  const auto is_near = [](double share, double expected) {
    return std::fabs(share - expected) < 0.02;
  };
  const auto normal = drawn_by("RandomNormalLike", {0}, {},
                               {{"mean", Attribute::of_real(3)}, {"scale", Attribute::of_real(2)}});
  CHECK(is_near(share_below(normal, 3), 0.5));
  CHECK(is_near(share_below(normal, 5), 0.8413));
  const auto uniform = drawn_by("RandomUniformLike", {0}, {},
                                {{"low", Attribute::of_real(-1)}, {"high", Attribute::of_real(3)}});
  CHECK(share_below(uniform, -1) == 0);
  CHECK(is_near(share_below(uniform, 0), 0.25));
  CHECK(share_below(uniform, 3) == 1);
  CHECK(is_near(share_below(drawn_by("Bernoulli", {0.3}), 1), 0.7));

  const auto classes = drawn_by("Multinomial", {100, -HUGE_VAL, 100 + std::log(3)});
  CHECK(is_near(share_below(classes, 1), 0.25));
  CHECK(share_below(classes, 2) == share_below(classes, 1));

  const auto kept = drawn_by(
      "Dropout", {3},
      {Tensor::of_reals(DType::f32, {}, {0.25}), Tensor::of_reals(DType::boolean, {}, {1})});
  CHECK(is_near(share_below(kept, 3.999), 0.25));
  CHECK(std::fabs(std::accumulate(kept.begin(), kept.end(), 0.0) / kDraws - 3) < 0.06);
}

TEST_CASE("a Fourier transform of any length is its defining sum") {
  using ops::special::Signal;
  for (const int64_t length : {1, 2, 3, 16, 97, 100}) {
    const std::vector<double> parts = random_tensor({2 * length}).to_reals();
    Signal signal;
    for (int64_t i = 0; i < length; ++i) signal.emplace_back(parts[2 * i], parts[2 * i + 1]);
    const ops::special::Fourier fourier(length);
    Signal spectrum = signal;
    fourier.forward(spectrum);
    Signal restored = spectrum;
    fourier.inverse(restored);
    double error = 0;
    for (int64_t k = 0; k < length; ++k) {
      ops::special::Complex sum = 0;
      for (int64_t i = 0; i < length; ++i)
        sum += signal[i] * std::polar(1.0, -2 * M_PI * static_cast<double>(i * k) /
                                               static_cast<double>(length));
      error += std::abs(sum - spectrum[k]) + std::abs(restored[k] - signal[k]);
    }
    CHECK(error < 1e-9);

    for (ops::special::Complex& x : signal) x.imag(0);
    fourier.forward(signal);
    CHECK(signal[0].imag() == 0);
    CHECK(signal[length % 2 == 0 ? length / 2 : 0].imag() == 0);
  }
}

TEST_CASE("a transform or a region past its limit is refused") {
  const auto outcome = [](const GraphBuilder& b, const std::string& y) {
    return error_of([&] { reference_engine(b.finish({y})).run(b.inputs); });
  };
  GraphBuilder signal;
  const std::string length = signal.weight(Tensor::of_ints({ops::special::kLongestTransform + 1}));
  CHECK(contains(outcome(signal, signal.node("DFT", {signal.input({1, 4, 1}), length})),
                 "length must be from 1 to"));
  GraphBuilder image;
  const std::string region = image.weight(Tensor::of_reals(DType::f32, {1, 4}, {0, 0, 1e30, 1e30}));
  const std::string y = image.node(
      "RoiAlign", {image.input({1, 1, 2, 2}), region, image.weight(Tensor::of_ints({0}))});
  CHECK(contains(outcome(image, y), "past the limit"));
}

TEST_CASE("Keras's steps for GELU become that operator, and no others do") {
  for (const double half : {0.5, 0.6}) {
    GraphBuilder b;
    const auto scalar = [&](double x) { return b.weight(Tensor::of_reals(DType::f32, {}, {x})); };
    const std::string x = b.input({3, 4});
    const std::string tail =
        b.node("Erfc", {b.node("Mul", {b.node("Neg", {x}), scalar(std::sqrt(0.5))})});
    const std::string y = b.node("Mul", {b.node("Mul", {scalar(half), x}), tail});
    check_fast_path(b, {y});
    CHECK(passes::simplify(b.finish({y})).nodes.size() == (half == 0.5 ? 1 : 5));
  }
}
