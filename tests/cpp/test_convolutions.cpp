// The kernels that take over from the usual ones for some shapes, each against the reference.
#include <cmath>

#include "cpu/plane_convolution.h"
#include "runtime/shares.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

// Of the graph's first layer.
bool runs_on_planes(const Graph& graph, const Shape& input, const cpu::Kernels& kernels) {
  const passes::Program program = passes::specialize(graph, {input});
  const ops::Call call = program.call(program.operations[0]);
  const ops::Window window = ops::window_of(call);
  cpu::Filters filters;
  filters.count = call.shape(1)[0];
  filters.channels = call.shape(1)[1];
  filters.groups = input[1] / filters.channels;
  filters.taps = window.taps;
  return cpu::prefers_planes(kernels, window, filters, cpu::Layout::plain, 0);
}

runtime::Needs needs_of(const GraphBuilder& g, const std::vector<std::string>& outputs) {
  return fast_engine(g.finish(outputs), cpu::kPortableKernels, 1)
      .plan(runtime::shapes_of(g.inputs))
      ->needs();
}

Tensor floats_of(const std::vector<double>& values) {
  return Tensor::of_reals(DType::f32, {static_cast<int64_t>(values.size())}, values);
}

}  // namespace

TEST_CASE("narrow convolutions on planes, with what fuses into them") {
  struct Layer {
    Shape input;
    Shape weights;
    Ints pads;
    int64_t dilation;
  };
  for (const auto& [input, weights, pads, dilation] :
       std::vector<Layer>{{{2, 3, 9, 31}, {7, 3, 3, 3}, {1, 1, 1, 1}, 1},
                          {{1, 2, 25, 23}, {5, 2, 2, 3}, {0, 2, 1, 0}, 2},
                          {{1, 11, 9, 13}, {2, 11, 1, 1}, {0, 0, 0, 0}, 1},
                          {{2, 6, 131}, {9, 2, 5}, {2, 1}, 1},
                          {{1, 5, 127}, {6, 5, 3}, {0, 0}, 1},
                          {{1, 2, 5, 6, 9}, {2, 1, 3, 3, 3}, Ints(6, 1), 1}}) {
    CAPTURE(format_shape(input), format_shape(weights));
    const Attributes attributes{
        {"group", Attribute::of_int(input[1] / weights[1])},
        {"pads", Attribute::of_ints(pads)},
        {"dilations", Attribute::of_ints(Ints(input.size() - 2, dilation))}};
    GraphBuilder g;
    const std::string x = g.input(input);
    const std::string first = g.node(
        "Relu", {g.node("Conv", {x, g.weight(weights), g.weight({weights[0]})}, attributes)});
    CHECK(runs_on_planes(g.finish({first}), input, kWideKernels));
    const std::string second =
        g.batch_norm(g.node("Conv", {x, g.weight(weights)}, attributes), weights[0]);
    check_fast_path(g, {first, g.node("Tanh", {g.node("Add", {second, first})})});
  }
}

TEST_CASE("on planes, NaN reaches only its own windows") {
  GraphBuilder g;
  const std::string x = g.input({2, 2, 10, 12});
  // At the end of a line, beside the positions that are computed and dropped.
  g.inputs[0].data<float>()[35] = NAN;
  const std::string y = g.node("Conv", {x, g.weight({3, 2, 3, 3})});
  CHECK(runs_on_planes(g.finish({y}), g.inputs[0].shape(), kWideKernels));
  check_fast_path(g, {g.node("Conv", {y, g.weight({2, 3, 1, 1})})});
}

TEST_CASE("a convolution skips the taps that a wide dilation puts in its padding") {
  for (const Ints& size : {Ints{7, 1, 33}, {12, 2, 70}, {40, 1, 5}}) {
    CAPTURE(size);
    GraphBuilder g;
    const std::string x = g.input({2, 64, 9, 13});
    const Attributes wide{{"group", Attribute::of_int(2)},
                          {"dilations", Attribute::of_ints(Ints(2, size[0]))},
                          {"strides", Attribute::of_ints({size[1], 1})},
                          {"pads", Attribute::of_ints(Ints(4, size[0]))}};
    const std::string y =
        g.node("Conv", {x, g.weight({2 * size[2], 32, 3, 3}), g.weight({2 * size[2]})}, wide);
    const std::string other = g.input({2, 2 * size[2], ceil_div(9, size[1]), 13});
    const std::string z = g.node("Relu", {g.node("Add", {y, other})});
    check_fast_path(g, {z});
    const int64_t padded_bytes = (9 + 2 * size[0]) * (13 + 2 * size[0]) * 2 * 64 * 4;
    CHECK(needs_of(g, {z}).workspace < padded_bytes);
  }
}

TEST_CASE("a product overwrites its residual only if nothing else needs that") {
  GraphBuilder g;
  const auto product = [&](const std::string& x, int64_t terms) {
    return g.node("MatMul", {x, g.weight({terms, 20})});
  };
  // The long sum is made in slices.
  const std::string x = g.input({7, 1300});
  const std::string spent = g.node("Add", {product(x, 1300), product(x, 1300)});
  const std::string own_input = g.node("Add", {product(spent, 20), spent});
  const std::string wanted_later = g.node("Relu", {g.node("Add", {product(x, 1300), own_input})});
  check_fast_path(
      g,
      {product(g.node("Concat", {wanted_later, own_input}, {{"axis", Attribute::of_int(0)}}), 20)});
}

TEST_CASE("resizing by every method, in either layout and with few channels or many") {
  for (const int64_t channels : {1, 3, 21}) {
    CAPTURE(channels);
    GraphBuilder g;
    const std::string x = g.input({2, channels, 5, 19});
    const std::string region = g.weight(floats_of({0, 0, -0.3, 0.1, 1, 1, 0.9, 1.4}));
    std::vector<std::string> outputs;
    for (const std::string& image : {x, g.batch_norm(x, channels)}) {
      const auto resize = [&](const char* mode, double down, double across, Attributes more = {}) {
        more["mode"] = Attribute::of_string(mode);
        outputs.push_back(
            g.node("Resize", {image, region, g.weight(floats_of({1, 1, down, across}))}, more));
      };
      resize("nearest", 2, 3);
      resize("linear", 2, 2);
      resize("cubic", 0.6, 1.7);
      resize("linear", 1.5, 0.2, {{"antialias", Attribute::of_int(1)}});
      resize("linear", 2, 0.9,
             {{"coordinate_transformation_mode", Attribute::of_string("tf_crop_and_resize")},
              {"extrapolation_value", Attribute::of_real(3)}});
    }
    check_fast_path(g, outputs);
  }
}

TEST_CASE("resizing does not read a value whose weight is zero") {
  GraphBuilder g;
  const std::string x = g.input({1, 5, 4, 9});
  g.inputs[0].data<float>()[13] = NAN;
  const std::string twice = g.weight(floats_of({1, 1, 2, 2}));
  const Attributes linear{{"mode", Attribute::of_string("linear")},
                          {"coordinate_transformation_mode", Attribute::of_string("asymmetric")}};
  check_fast_path(g, {g.node("Resize", {x, "", twice}, linear),
                      g.node("Resize", {g.batch_norm(x, 5), "", twice}, linear)});
}

TEST_CASE("pooling over three axes, and along lines long enough to share their windows") {
  for (const auto& [input, kernel] :
       std::vector<std::pair<Shape, Ints>>{{{2, 5, 5, 6, 7}, {2, 3, 2}},
                                           {{1, 1, 9, 3, 7}, {5, 1, 1}},
                                           {{1, 70, 3, 21}, {2, 3}},
                                           {{2, 3, 4, 5}, {3, 1}}}) {
    CAPTURE(format_shape(input), kernel);
    Ints pads;
    for (size_t i = 0; i < 2 * kernel.size(); ++i) pads.push_back(kernel[i % kernel.size()] / 2);
    Ints strides = kernel;
    for (int64_t& stride : strides) stride = std::min<int64_t>(stride, 2);
    Attributes window{{"kernel_shape", Attribute::of_ints(kernel)},
                      {"pads", Attribute::of_ints(pads)},
                      {"strides", Attribute::of_ints(strides)},
                      {"ceil_mode", Attribute::of_int(1)}};
    GraphBuilder g;
    const std::string x = g.input(input);
    std::vector<std::string> outputs{g.node("MaxPool", {x}, window),
                                     g.node("AveragePool", {x}, window)};
    window["count_include_pad"] = Attribute::of_int(1);
    outputs.push_back(g.node("AveragePool", {x}, window));
    check_fast_path(g, outputs);
    CHECK(needs_of(g, outputs).transient == 0);
  }
}

TEST_CASE("local response normalisation, with windows odd, even and wider than the channels") {
  GraphBuilder g;
  const std::string x = g.input({2, 6, 19, 29});
  std::vector<std::string> outputs;
  for (const int64_t size : {1, 4, 5, 15}) {
    outputs.push_back(g.node("LRN", {x},
                             {{"size", Attribute::of_int(size)},
                              {"alpha", Attribute::of_real(2)},
                              {"bias", Attribute::of_real(0.5)}}));
  }
  check_fast_path(g, outputs);
  CHECK(needs_of(g, outputs).transient == 0);
}

TEST_CASE("threads that work in shares run each task once") {
  runtime::ThreadPool pool(4);
  for (int count = 0; count < 40; ++count) {
    std::vector<int> runs(count, 0);
    runtime::run_in_shares(pool, count, [&](int64_t index, int /*thread*/) { ++runs[index]; });
    CHECK(runs == std::vector<int>(count, 1));
  }
}
