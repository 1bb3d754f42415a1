// Values at the ends of float32's range: no-data marks in convolutions, and subnormal numbers.
#include <algorithm>
#include <cmath>

#include "cpu/winograd.h"
#include "gpu_support.h"
#include "runtime/subnormal_mode.h"

using namespace ferry;
using namespace ferry::test;

namespace {

constexpr float kMarks[] = {-3.4e38F, 1e20F, -9999, 500, HUGE_VALF, -HUGE_VALF, NAN};

// Calls `check` with the outputs of each set of kernels, on one thread and on three.
void on_fast_paths(const Graph& graph, const std::vector<Tensor>& inputs,
                   const std::function<void(const std::vector<Tensor>&)>& check) {
  std::vector<const cpu::Kernels*> sets = cpu::usable_kernels();
  sets.push_back(&kWideKernels);
  for (const cpu::Kernels* kernels : sets) {
    for (const int threads : {1, 3}) {
      CAPTURE(kernels->name, threads);
      check(fast_engine(graph, *kernels, threads).run(inputs));
    }
  }
}

// Cells that a mark reaches are held to the size of the largest of them, and all others to the size
// of an answer without marks.
int spoilt_cells(const Tensor& actual, const Tensor& expected, const Tensor& unmarked) {
  const std::vector<double> a = actual.to_reals();
  const std::vector<double> b = expected.to_reals();
  const std::vector<double> plain = unmarked.to_reals();
  double usual = 0;
  double largest = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    usual = std::max(usual, std::fabs(plain[i]));
    if (std::isfinite(b[i])) largest = std::max(largest, std::fabs(b[i]));
  }
  int count = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const bool is_close = std::fabs(a[i] - b[i]) <= 1e-5 * (b[i] == plain[i] ? usual : largest);
    count += is_close || a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i])) ? 0 : 1;
  }
  return count;
}

// Small enough that no true sum of marks overflows.
Tensor small_filters(int64_t filters, int64_t channels, DType type = DType::f32) {
  std::vector<double> values = random_tensor({filters, channels, 3, 3}).to_reals();
  for (double& value : values) value /= 16;
  return Tensor::of_reals(type, {filters, channels, 3, 3}, values);
}

std::string padded_convolution(GraphBuilder& g, const std::string& x, const Tensor& filters) {
  return g.node("Conv", {x, g.weight(filters), g.weight({filters.shape()[0]})},
                {{"pads", Attribute::of_ints({1, 1, 1, 1})}});
}

int first_patch_side(const Graph& graph, const Shape& input) {
  const passes::Program program = passes::specialize(graph, {input});
  const ops::Call call = program.call(program.operations[0]);
  cpu::Filters sizes;
  sizes.count = call.shape(1)[0];
  sizes.channels = call.shape(1)[1];
  return cpu::winograd_side(ops::window_of(call), sizes, call.shape(0)[0]);
}

// Marks these elements of the first input.
void check_marks(const Graph& graph, const Tensor& image, const Ints& places, float mark) {
  CAPTURE(places, mark);
  const Tensor marked = Tensor::of_reals(DType::f32, image.shape(), image.to_reals());
  for (const int64_t place : places) marked.data<float>()[place] = mark;
  const Tensor unmarked = reference_engine(graph).run({image})[0];
  const Tensor expected = reference_engine(graph).run({marked})[0];
  on_fast_paths(graph, {marked}, [&](const std::vector<Tensor>& actual) {
    CHECK(spoilt_cells(actual[0], expected, unmarked) == 0);
  });
}

// Each reads a subnormal input or constant, and none has a subnormal result.
Graph subnormal_graph(GraphBuilder& g) {
  const std::vector<double> tiny{1e-38, 5e-39, 3e-41, 1.5e-45, 0, -1e-39};
  const Shape shape{1, 6, 1, 1};
  const std::string x = g.input(shape);
  g.inputs[0] = Tensor::of_reals(DType::f32, shape, tiny);
  const auto number = [&](double value) {
    return g.weight(Tensor::of_reals(DType::f32, {}, {value}));
  };
  const auto log = [&](const std::string& value) { return g.node("Log", {value}); };
  const auto scaled = [&](double factor) {
    return g.node("Conv",
                  {x, g.weight(Tensor::of_reals(DType::f32, {6, 1, 1, 1}, std::vector(6, factor)))},
                  {{"group", Attribute::of_int(6)}});
  };
  const auto times = [&](double factor) {
    return g.node("MatMul", {x, g.weight(Tensor::of_reals(DType::f32, {1, 1}, {factor}))});
  };
  const auto indicator = [&](const std::string& test) {
    return g.node("Where", {test, number(1), number(2)});
  };
  return g.finish(
      {log(x), g.node("Sqrt", {x}), g.node("Sign", {x}), g.node("Pow", {x, number(0.25)}),
       g.node("Div", {x, number(1e-40)}), g.node("Div", {number(1e-30), x}),
       g.node("Mul", {x, number(1e38)}), indicator(g.node("Greater", {x, number(0)})),
       indicator(g.node("Equal", {x, number(0)})), log(g.node("Max", {x, number(1e-42)})),
       log(g.node("Clip", {x, number(1e-42)})), log(g.node("GlobalMaxPool", {x})),
       g.node("Add", {x, log(g.node("Add", {number(1e-40), number(1e-40)}))}), log(times(2)),
       log(scaled(2)), log(g.node("Add", {times(0), number(1e-40)})),
       log(g.node("Flatten", {g.node("Clip", {times(0), number(1e-40)})})),
       indicator(g.node("Less", {times(2), number(0)}))});
}

void check_each_element(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  for (size_t output = 0; output < expected.size(); ++output) {
    const std::vector<double> a = actual[output].to_reals();
    const std::vector<double> b = expected[output].to_reals();
    for (size_t i = 0; i < b.size(); ++i) {
      CAPTURE(output, i, a[i], b[i]);
      CHECK((std::isfinite(b[i]) ? std::fabs(a[i] - b[i]) <= 1e-6 * std::fabs(b[i])
                                 : a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))));
    }
  }
}

}  // namespace

TEST_CASE("a no-data mark reaches only its own windows, wherever it lies in a patch") {
  GraphBuilder g;
  const Shape shape{1, 19, 11, 14};
  const Graph graph = g.finish({padded_convolution(g, g.input(shape), small_filters(37, 19))});
  REQUIRE(first_patch_side(graph, shape) == 6);
  for (int64_t pixel = 0; pixel < 11 * 14; pixel += 5)
    check_marks(graph, g.inputs[0], {pixel % 19 * 11 * 14 + pixel}, kMarks[pixel / 5 % 7]);
}

TEST_CASE("no-data marks spoil nothing more in later layers, or in other examples") {
  for (const int64_t size : {6, 12}) {
    GraphBuilder g;
    const Shape shape{2, 40, size, size};
    const std::string x = g.input(shape);
    const std::string first =
        g.node("Relu", {padded_convolution(g, x, small_filters(40, 40, DType::f16))});
    const std::string second =
        g.node("Mul", {padded_convolution(g, first, small_filters(40, 40)), g.weight({40, 1, 1})});
    const Graph graph = g.finish({g.node("LeakyRelu", {g.node("Add", {second, first})})});
    REQUIRE(first_patch_side(graph, shape) == (size == 6 ? 4 : 6));
    for (const float mark : kMarks)
      check_marks(graph, g.inputs[0], {size + 1, size + 2, 2 * size + 1}, mark);
  }
}

TEST_CASE("a no-data mark is noticed on a blank ground, and beside a band of larger numbers") {
  constexpr int64_t kPixels = 144;
  const Shape shape{1, 16, 12, 12};
  const Tensor filters = small_filters(16, 16);
  for (int64_t i = 0; i < filters.count(); ++i) filters.data<float>()[i] *= i / 9 % 16 ? 1 : 1e-5F;
  GraphBuilder g;
  const Graph graph = g.finish({padded_convolution(g, g.input(shape), filters)});
  REQUIRE(first_patch_side(graph, shape) == 6);
  float* image = g.inputs[0].data<float>();
  for (int64_t i = 0; i < kPixels; ++i) image[i] *= 1e5F;
  check_marks(graph, g.inputs[0], {kPixels + 65}, -9999);
  std::fill_n(image, 16 * kPixels, 0.0F);
  check_marks(graph, g.inputs[0], {kPixels + 65}, -9999);
}

TEST_CASE("ordinary patches of any scale are left to Winograd's method") {
  constexpr int64_t kChannels = 19;
  const std::vector<float> importance(kChannels, 1);
  std::vector<float> points(36 * kChannels);
  for (const cpu::Kernels* kernels : cpu::usable_kernels()) {
    for (const float scale : {0.0F, 1e-6F, 1.0F, 1e6F}) {
      const Tensor image = random_tensor({36, kChannels});
      float* values = image.data<float>();
      for (int64_t i = 0; i < image.count(); ++i) values[i] = scale * std::max(values[i], 0.0F);
      std::vector<const float*> pixels(36);
      for (int64_t i = 0; i < 36; ++i) pixels[i] = values + i * kChannels;
      for (const int side : {4, 6}) {
        CAPTURE(kernels->name, scale, side);
        const cpu::PatchInput patch{pixels.data(),     kChannels, points.data(), kChannels,
                                    importance.data(), side - 2,  side - 2};
        kernels->spread_patch(side, patch);
        CHECK(kernels->is_even_patch(side, patch));
      }
    }
  }
}

TEST_CASE("subnormal inputs and constants keep their meaning") {
  GraphBuilder g;
  const Graph graph = subnormal_graph(g);
  const std::vector<Tensor> expected = reference_engine(graph).run(g.inputs);
  CHECK(expected[0].to_reals()[0] == std::log(double{1e-38F}));
  on_fast_paths(graph, g.inputs,
                [&](const std::vector<Tensor>& actual) { check_each_element(actual, expected); });
}

TEST_CASE("the GPU keeps subnormal numbers, and no-data marks within their windows") {
  NEED_GPU();
  GraphBuilder tiny;
  const Graph graph = subnormal_graph(tiny);
  check_each_element(GpuEngine(graph).engine.run(tiny.inputs),
                     reference_engine(graph).run(tiny.inputs));
  GraphBuilder g;
  const Graph layer =
      g.finish({padded_convolution(g, g.input({1, 16, 8, 8}), small_filters(16, 16))});
  const Tensor unmarked = reference_engine(layer).run(g.inputs)[0];
  for (const float mark : kMarks) {
    g.inputs[0].data<float>()[27] = mark;
    CHECK(spoilt_cells(GpuEngine(layer).engine.run(g.inputs)[0],
                       reference_engine(layer).run(g.inputs)[0], unmarked) == 0);
  }
}

#ifdef __x86_64__
TEST_CASE("a product flushes subnormal numbers where that does not show") {
  GraphBuilder g;
  const std::string x = g.input({600, 64});
  g.inputs[0] = Tensor::of_reals(DType::f32, {600, 64}, std::vector<double>(600 * 64, 1e-39));
  const std::string hidden = g.node("Relu", {g.node("MatMul", {x, g.weight({64, 64})})});
  const std::string logarithm = g.node("Log", {g.node("MatMul", {hidden, g.weight({64, 1})})});
  on_fast_paths(g.finish({hidden, logarithm}), g.inputs, [](const std::vector<Tensor>& actual) {
    CHECK((actual[0].to_reals() == std::vector<double>(600 * 64, 0)));
  });
  CHECK(!runtime::SubnormalMode::is_flushing());
}

TEST_CASE("a pool's helpers treat subnormal numbers as their caller does") {
  runtime::ThreadPool pool(3);
  for (const bool flushes : {true, false, true}) {
    const runtime::SubnormalMode mode(flushes);
    std::atomic<int> alike{0};
    pool.run(30, [&](int64_t /*index*/, int /*thread*/) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      alike += runtime::SubnormalMode::is_flushing() == flushes ? 1 : 0;
    });
    CHECK(alike == 30);
  }
}
#endif
