// Seeded random graphs, on which every path and every stored copy must agree.
#include <algorithm>
#include <cmath>

#include "formats/ferry/ferry_file.h"
#include "formats/onnx/onnx_reader.h"
#include "formats/onnx/onnx_writer.h"
#include "gpu_support.h"
#include "passes/exporting.h"
#include "runtime/comparison.h"

using namespace ferry;
using namespace ferry::test;

namespace {

class RandomGraph {
 public:
  RandomGraph(unsigned seed, bool has_chains) : random_(seed) {
    values_.push_back(
        builder.input({between(1, 3), between(1, 12), between(3, 10), between(3, 10)}));
    builder.inputs[0] = spread(builder.inputs[0].shape(), 1);
    for (int64_t layers = between(3, 12); layers > 0; --layers) {
      // Mostly a chain, so that layers fuse, with some branches, so that they must not.
      const std::string x = between(0, 3) > 0 ? values_.back() : any_value();
      std::string y = add_layer(x, shape_of(x));
      if (has_chains && between(0, 1) > 0) y = add_chain(y, shape_of(y));
      if (element_count(shape_of(y)) < 20'000) values_.push_back(y);
    }
    outputs = {builder.node("Identity", {values_.back()}), builder.node("Neg", {any_value()})};
  }

  GraphBuilder builder;
  std::vector<std::string> outputs;

 private:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  const char* one_of(std::vector<const char*> names) { return names[random_() % names.size()]; }
  std::string any_value() { return values_[random_() % values_.size()]; }
  std::string ints(const Ints& values) { return builder.weight(Tensor::of_ints(values)); }

  Tensor spread(const Shape& shape, double size) {
    std::vector<double> values(element_count(shape));
    for (double& value : values) value = size * static_cast<double>(between(-1000, 1000)) / 1000;
    return Tensor::of_reals(DType::f32, shape, values);
  }

  std::string weight(const Shape& shape, int64_t terms = 1) {
    return builder.weight(spread(shape, 1 / std::sqrt(terms)));
  }

  Shape shape_of(const std::string& name) {
    const Graph graph = builder.finish({name});
    const passes::Program program = passes::specialize(graph, runtime::shapes_of(builder.inputs));
    return program.tensor(program.outputs[0]).shape();
  }

  Attributes window(const Shape& s, Ints& kernel) {
    kernel = {between(1, std::min<int64_t>(s[2], 3)), between(1, std::min<int64_t>(s[3], 3))};
    const Ints pads{between(0, kernel[0] - 1), between(0, kernel[1] - 1), between(0, kernel[0] - 1),
                    between(0, kernel[1] - 1)};
    return {{"kernel_shape", Attribute::of_ints(kernel)},
            {"pads", Attribute::of_ints(pads)},
            {"strides", Attribute::of_ints({between(1, 2), between(1, 2)})}};
  }

  // Steps that are continuous, with operands of any shape that stretches to `s`.
  std::string add_chain(const std::string& x, const Shape& s) {
    GraphBuilder& b = builder;
    std::vector<std::string> made{x};
    for (int64_t steps = between(1, 5); steps > 0; --steps) {
      Shape stretched = s;
      Ints axes;
      for (int64_t axis = 0; axis < 4; ++axis) {
        if (between(0, 1) > 0) stretched[axes.emplace_back(axis)] = 1;
      }
      const std::string a = made.back();
      std::string other = made[random_() % made.size()];
      if (const int64_t kind = between(0, 3); kind < 2)
        other = kind == 0 ? weight(stretched) : b.node("ReduceMean", {other, ints(axes)});
      const int64_t kind = between(0, 2);
      made.push_back(kind == 0   ? b.node(one_of({"Tanh", "Cos", "Relu", "Sigmoid"}), {a})
                     : kind == 1 ? b.node(one_of({"Add", "Mul", "Min", "Mean"}), {other, a})
                                 : b.node("Where", {b.node("Less", {a, other}), other, a}));
    }
    values_.push_back(made[random_() % made.size()]);
    return made.back();
  }

  std::string add_layer(const std::string& x, const Shape& s) {
    GraphBuilder& b = builder;
    const int64_t axis = between(1, 3);
    const Attributes on_axis{{"axis", Attribute::of_int(axis)}};
    const int64_t width = between(1, 20);
    Ints kernel;
    Attributes settings = window(s, kernel);
    switch (between(0, 17)) {
      case 0:
        return b.node("Conv",
                      {x, weight({width, s[1], kernel[0], kernel[1]}, s[1] * 4), weight({width})},
                      settings);
      case 1:
        settings["group"] = Attribute::of_int(s[1]);
        return b.node("Conv", {x, weight({s[1], 1, kernel[0], kernel[1]}, 4)}, settings);
      case 2: return b.node(one_of({"MaxPool", "AveragePool"}), {x}, settings);
      case 3:
        return b.node("BatchNormalization", {x, weight({s[1]}), weight({s[1]}), weight({s[1]}),
                                             b.node("Exp", {weight({s[1]})})});
      case 4:
      case 5:
        return b.node(one_of({"Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSwish", "Gelu",
                              "Softplus", "Elu", "Abs", "Atan"}),
                      {x});
      case 6:
        return b.node(one_of({"Add", "Sub", "Mul", "Max"}), {x, weight(axis == 1 ? Shape{s[1], 1, 1}
                                                                       : axis == 2 ? Shape{}
                                                                                   : Shape{s[3]})});
      case 7: {
        const auto twin =
            std::find_if(values_.begin(), values_.end(),
                         [&](const std::string& other) { return shape_of(other) == s; });
        return b.node(one_of({"Add", "Mul", "Sum"}), {*twin, x});
      }
      case 8: return b.node("MatMul", {x, weight({s[3], width}, s[3])});
      case 9:
        return b.node("MatMul",
                      {x, b.node("Tanh", {b.node("Transpose", {x},
                                                 {{"perm", Attribute::of_ints({0, 1, 3, 2})}})})});
      case 10:
        return b.node(
            "Transpose", {x},
            {{"perm", Attribute::of_ints(axis == 1 ? Ints{0, 2, 3, 1} : Ints{0, 3, 1, 2})}});
      case 11: return b.node("Concat", {x, b.node("Atan", {x})}, on_axis);
      case 12:
        return b.node("Slice", {x, ints({between(0, s[axis] - 1)}), ints({100}), ints({axis}),
                                ints({between(1, 2)})});
      case 13:
        return b.node("Pad", {x, ints({0, 0, between(0, 2), 1, 0, between(0, 1), 0, 2})},
                      {{"mode", Attribute::of_string(one_of({"constant", "edge"}))}});
      case 14: return b.node("Softmax", {x}, on_axis);
      case 15:
        return b.node("Add", {x, b.node(one_of({"ReduceMean", "ReduceMax"}),
                                        {x, ints(axis == 1 ? Ints{2, 3} : Ints{axis})})});
      case 16:
        return b.node("Reshape", {x, b.node("Concat",
                                            {b.node("Shape", {x}, {{"end", Attribute::of_int(1)}}),
                                             ints({s[2], s[1], -1})},
                                            {{"axis", Attribute::of_int(0)}})});
      default:
        return b.node("Resize", {x, "", "", ints({s[0], s[1], between(2, 9), between(2, 9)})},
                      {{"mode", Attribute::of_string(one_of({"nearest", "linear"}))}});
    }
  }

  std::mt19937 random_;
  std::vector<std::string> values_;  // all have four axes
};

std::string joined_bytes(const formats::onnx::Rope& rope) {
  std::string bytes;
  rope.each_piece([&](int64_t, std::string_view piece) { bytes += piece; });
  return bytes;
}

}  // namespace

TEST_CASE("random graphs agree on every path, and after saving and exporting") {
  const ScratchFolder folder;
  for (unsigned seed = 1; seed <= 260; ++seed) {
    CAPTURE(seed);
    const RandomGraph random(seed, seed > 200);
    const std::vector<Tensor>& inputs = random.builder.inputs;
    const Model model{random.builder.finish(random.outputs), "test", Json::object(), {}, {}};
    const std::vector<Tensor> expected = reference_engine(model.graph).run(inputs);
    const auto error_of_engine = [&](auto&& engine) {
      return runtime::largest_error(engine.run(inputs), expected);
    };
    for (const cpu::Kernels* kernels : cpu::usable_kernels())
      CHECK(error_of_engine(fast_engine(model.graph, *kernels, 1 + static_cast<int>(seed % 3))) <
            1e-4);
    if (test_gpu()) CHECK(error_of_engine(GpuEngine(model.graph).engine) < 1e-4);

    const os::Descriptor file = os::create_memory_file("test");
    formats::FerryLayout(model).write_to(file);
    CHECK(error_of_engine(reference_engine(formats::read_ferry(os::map_whole(file)).graph)) == 0);

    // Every other export keeps its larger weights in a second file.
    const formats::onnx::OnnxFiles files =
        formats::onnx::write_model(passes::for_export(model, runtime::shapes_of(inputs), false),
                                   "weights", seed % 2 == 0 ? 0 : INT64_MAX);
    folder.write("weights", joined_bytes(files.weights));
    CHECK(
        error_of_engine(reference_engine(
            formats::onnx::read_model(bytes_of(joined_bytes(files.model)), folder.path()).graph)) ==
        0);
  }
  NEED_GPU();  // without which a path was left out
}
