// The fast kernels for layers' gradients, at every vector width, on sizes that leave ragged edges.
#include "gradient_check.h"

using namespace ferry;
using namespace ferry::test;

namespace {

Attributes listed(const std::map<std::string, Ints>& lists, Attributes others = {}) {
  for (const auto& [name, values] : lists) others[name] = Attribute::of_ints(values);
  return others;
}

// One layer, all of whose operands train.
GradientTrial layer_trial(const char* op, const std::vector<Shape>& shapes,
                          const Attributes& settings = {}) {
  GraphBuilder g;
  std::vector<std::string> operands;
  operands.reserve(shapes.size());
  for (const Shape& shape : shapes) operands.push_back(g.weight(shape));
  return {g.finish({g.node(op, operands, settings)}), {}, operands};
}

void check_every_width(const GradientTrial& trial) {
  CHECK(trial.slow_operators().empty());
  for (const cpu::Kernels* kernels : cpu::usable_kernels()) trial.check_kernels(*kernels, 3);
  trial.check_kernels(kWideKernels, 1);
}

std::vector<double> first_output(const GraphBuilder& g, const std::string& output) {
  check_fast_path(g, {output});
  return reference_engine(g.finish({output})).run(g.inputs)[0].to_reals();
}

}  // namespace

TEST_CASE("gradients of convolutions") {
  struct Case {
    Shape input;
    Shape weights;
    int64_t groups;
    std::map<std::string, Ints> lists;
  };
  for (const Case& c : {
           Case{{3, 1, 17, 15}, {20, 1, 5, 5}, 1, {}},
           {{5, 17, 8, 8}, {18, 17, 3, 3}, 1, {{"pads", {1, 1, 1, 1}}}},
           {{1, 131, 4, 3}, {5, 131, 3, 3}, 1, {{"pads", {1, 0, 1, 2}}, {"strides", {2, 2}}}},
           {{2, 3, 5, 6}, {83, 3, 1, 1}, 1, {{"strides", {2, 3}}}},
           {{2, 6, 9, 8}, {4, 3, 2, 3}, 2, {{"dilations", {3, 2}}, {"pads", {4, 0, 0, 5}}}},
           {{2, 19, 7, 9}, {19, 1, 3, 3}, 19, {{"pads", {1, 1, 1, 1}}}},
           {{1, 37, 8, 7}, {37, 1, 3, 2}, 37, {{"strides", {2, 3}}, {"dilations", {2, 1}}}},
           {{2, 3, 20}, {6, 1, 4}, 3, {{"strides", {3}}}},
           {{2, 2, 4, 5, 6}, {3, 2, 2, 3, 2}, 1, {{"strides", {1, 2, 2}}}},
       }) {
    CAPTURE(format_shape(c.input), format_shape(c.weights));
    check_every_width(layer_trial("Conv", {c.input, c.weights, {c.weights[0]}},
                                  listed(c.lists, {{"group", Attribute::of_int(c.groups)}})));
  }
}

TEST_CASE("gradients allow for automatic padding, and for an output that is extended") {
  const std::vector<Shape> shapes{{2, 3, 5, 4}, {3, 3, 2, 3}};
  const Attributes strided = listed({{"strides", {2, 3}}});
  std::vector<GradientTrial> trials;
  for (const char* padding : {"SAME_UPPER", "SAME_LOWER", "VALID"}) {
    Attributes settings = strided;
    settings["auto_pad"] = Attribute::of_string(padding);
    for (const char* op : {"Conv", "ConvTranspose"})
      trials.push_back(layer_trial(op, shapes, settings));
  }
  for (const char* setting : {"output_shape", "output_padding"})
    trials.push_back(layer_trial("ConvTranspose", shapes, listed({{setting, {7, 17}}}, strided)));
  for (const GradientTrial& trial : trials) {
    trial.check_differences();
    trial.check_kernels(kWideKernels, 2);
  }
}

TEST_CASE("gradients of pooling") {
  const Attributes ragged =
      listed({{"kernel_shape", {3, 2}}, {"strides", {2, 3}}, {"pads", {1, 0, 1, 1}}},
             {{"ceil_mode", Attribute::of_int(1)}});
  Attributes with_padding = ragged;
  with_padding["count_include_pad"] = Attribute::of_int(1);
  const Attributes dilated = listed({{"kernel_shape", {3}}, {"dilations", {2}}});
  for (const GradientTrial& trial : {layer_trial("MaxPool", {{1, 37, 8, 7}}, ragged),
                                     layer_trial("MaxPool", {{4, 3, 11}}, dilated),
                                     layer_trial("AveragePool", {{2, 19, 8, 7}}, ragged),
                                     layer_trial("AveragePool", {{2, 5, 8, 7}}, with_padding)}) {
    trial.check_differences();
    check_every_width(trial);
  }
}

TEST_CASE("the gradient of a maximum goes to the first of equals, or to the last NaN") {
  GraphBuilder g;
  const std::string dy = g.input({1, 1, 3});
  const std::string x = g.input({1, 1, 9});
  g.inputs = {Tensor::of_reals(DType::f32, {1, 1, 3}, {1, 2, 3}),
              Tensor::of_reals(DType::f32, {1, 1, 9},
                               {0, 5, 5, NAN, NAN, 9, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL})};
  const std::string dx =
      g.node("ferry.MaxPoolGradient", {dy, x},
             listed({{"kernel_shape", {3}}, {"strides", {3}}, {"image_shape", {1, 1, 9}}}));
  CHECK(first_output(g, dx) == std::vector<double>{0, 1, 0, 0, 2, 0, 3, 0, 0});
}

TEST_CASE("gradients of products") {
  for (const std::vector<Shape>& shapes : {std::vector<Shape>{{2, 3, 19, 7}, {2, 3, 7, 70}},
                                           {{5, 9}, {3, 9, 17}},
                                           {{3, 1, 4, 6}, {2, 6, 1}},
                                           {{6}, {2, 6, 3}},
                                           {{2, 600, 3}, {3, 2}},
                                           {{259, 3}, {3, 130}}}) {
    CAPTURE(format_shape(shapes[0]), format_shape(shapes[1]));
    check_every_width(layer_trial("MatMul", shapes));
  }
}

TEST_CASE("gradients of batch norm, with a residual and an activation") {
  for (const Shape& shape : {Shape{3, 19, 5, 4}, {7, 1030}, {2, 33, 600}}) {
    CAPTURE(format_shape(shape));
    GraphBuilder g;
    const Shape list{shape[1]};
    const std::vector<std::string> trained{g.weight(shape), g.weight(list), g.weight(list)};
    const std::string y = g.node(
        "BatchNormalization", {trained[0], trained[1], trained[2], g.weight(list), g.weight(list)});
    const char* activation = shape.size() == 4 ? "Relu" : shape.size() == 3 ? "Gelu" : "Tanh";
    check_every_width(
        {g.finish({g.node(activation, {g.node("Add", {y, trained[0]})})}), {}, trained});
  }
}

TEST_CASE("running statistics move by the momentum, towards the unbiased variance") {
  const auto trial = [](const std::vector<double>& column) {
    GraphBuilder g;
    const auto one = [&](double x) { return g.weight(Tensor::of_reals(DType::f32, {1}, {x})); };
    const Shape shape{static_cast<int64_t>(column.size()), 1};
    const std::string scale = one(1);
    const std::string y =
        g.node("BatchNormalization", {g.input(shape), scale, one(0), one(8), one(4)},
               {{"momentum", Attribute::of_real(0.75)}});
    return GradientTrial(g.finish({y}), {Tensor::of_reals(DType::f32, shape, column)}, {scale});
  };
  // The mean is far larger than the spread, whose unbiased variance is 4.
  const GradientTrial far = trial({99998, 100000, 100002});
  const std::vector<Tensor> outputs = far.outputs();
  CHECK(std::fabs(outputs[2].to_reals()[0] - (6 + 25000)) < 1e-9);
  CHECK(std::fabs(outputs[3].to_reals()[0] - (3 + 1)) < 1e-9);
  check_every_width(far);
  CHECK(contains(error_of([&] { trial({1}); }), "one value for each channel"));
}

TEST_CASE("a convolution's gradients are the same on every run") {
  const GradientTrial trial = layer_trial("Conv", {{8, 3, 20, 20}, {5, 3, 3, 3}, {5}});
  runtime::Engine engine = fast_engine(trial.result.graph, *cpu::usable_kernels()[0], 4);
  const std::vector<Tensor> first = engine.run(trial.inputs);
  for (int run = 0; run < 5; ++run) {
    const std::vector<Tensor> again = engine.run(trial.inputs);
    for (size_t i = 0; i < first.size(); ++i) CHECK(relative_error(again[i], first[i]) == 0);
  }
}
