// Each operator's gradient, against finite differences on the reference path.
#include <set>

#include "gradient_check.h"

namespace ferry::test::gradient_cases {
namespace {

struct Operand {
  Tensor value;  // without data if the input is left out
  bool trains = false;
};

struct Case {
  std::string op;
  std::vector<Operand> inputs;
  Attributes settings = {};
  size_t outputs = 1;
  int64_t opset = ops::kNewestOpset;
};
using Cases = std::vector<Case>;

Operand between(double low, double high, const Shape& shape) {
  std::vector<double> values = random_tensor(shape).to_reals();
  for (double& x : values) x = low + (x + 1) / 2 * (high - low);
  return {Tensor::of_reals(DType::f32, shape, values), true};
}
Operand any(const Shape& shape) { return between(-0.9, 0.9, shape); }
Operand positive(const Shape& shape) { return between(1.1, 2, shape); }
Operand frozen(const Operand& x) { return {x.value}; }
Operand list(const Ints& values) { return {Tensor::of_ints(values)}; }
Operand indices(const Shape& shape, const Ints& values) {
  return {Tensor::of_ints(values).reshaped(shape)};
}
Operand floats(const Shape& shape, const std::vector<double>& values, bool trains = false) {
  return {Tensor::of_reals(DType::f32, shape, values), trains};
}
Operand number(double value) { return floats({}, {value}); }

using Setting = Attributes::value_type;
Setting whole(const char* name, int64_t value) { return {name, Attribute::of_int(value)}; }
Setting real(const char* name, double value) { return {name, Attribute::of_real(value)}; }
Setting ints(const char* name, const Ints& values) { return {name, Attribute::of_ints(values)}; }
Setting text(const char* name, std::string_view value) {
  return {name, Attribute::of_string(std::string(value))};
}

// A case for each of the operators, which spaces separate in `common.op`.
void add(Cases& cases, const Case& common) {
  for (const std::string_view op : split(common.op, ' ')) cases.emplace_back(common).op = op;
}

void add_functions(Cases& all) {
  const Operand wide = between(-4, 4, {3, 11});
  add(all, {"Acos Asin Atanh Tan", {any({9})}});
  add(all, {"Acosh Log Log1p Reciprocal Sqrt", {positive({9})}});
  add(all, {"Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Erfc Exp Expm1 Floor Gelu HardSigmoid "
            "HardSwish LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus "
            "Softsign Swish Tanh ThresholdedRelu Clip Hardmax EyeLike RandomNormalLike "
            "RandomUniformLike",
            {wide}});
  add(all,
      {"Celu Elu HardSigmoid LeakyRelu Selu Swish ThresholdedRelu", {wide}, {real("alpha", 0.7)}});
  add(all, {"Elu LeakyRelu", {wide}, {real("alpha", -0.5)}});
  add(all, {"Gelu", {wide}, {text("approximate", "tanh")}});
  add(all, {"Clip", {wide, number(0), number(2)}});
  add(all, {"Clip", {wide, {}, any({1})}});
  add(all, {"Clip", {wide, between(-2, -1, {}), positive({})}});
  add(all, {"Clip", {wide}, {real("min", -1)}, 1, 6});
  add(all, {"Cast", {wide}, {whole("to", onnx_code_of(DType::f64))}});
  add(all, {"CastLike", {wide, {random_tensor({1}, DType::f64), true}}});
  add(all, {"Dropout", {wide}});
  add(all, {"Dropout", {wide, number(0.3)}, {}, 2});
  add(all, {"Dropout", {wide}, {real("ratio", 0.2)}, 1, 10});
}

void add_arithmetic(Cases& all) {
  for (const auto& [left, right] : std::vector<std::pair<Shape, Shape>>{
           {{2, 3}, {2, 3}}, {{2, 1, 4}, {3, 1}}, {{}, {2, 3}}, {{2, 3, 4, 5}, {3, 1, 1}}})
    add(all, {"Add Sub Mul Div Pow Max Min Mod", {positive(left), positive(right)}});
  add(all, {"Sum Mean Max Min", {any({2, 3}), any({3}), any({2, 1})}});
  add(all, {"Sum Mean Max", {any({2, 3})}});
  for (const double exponent : {0, 1, 2, 3}) add(all, {"Pow", {any({7}), number(exponent)}});
  add(all, {"Pow", {positive({7}), number(-0.5)}});
  add(all, {"Pow", {any({2, 3}), list({0, 2, 3})}});
  add(all, {"PRelu", {any({2, 3, 4}), any({3, 1})}});
  const Tensor mask = Tensor::of_reals(DType::boolean, {2, 1, 2}, {1, 0, 0, 1});
  add(all, {"Where", {{mask}, any({3, 2}), any({})}});
}

void add_reductions(Cases& all) {
  const std::string names =
      "ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
      "ReduceSumSquare";
  add(all, {names, {any({2, 3, 4}), list({0, -1})}, {whole("keepdims", 0)}});
  add(all, {names, {any({2, 3})}});
  add(all, {names, {any({2, 3})}, {whole("noop_with_empty_axes", 1)}});
  add(all, {"ReduceLogSum", {positive({2, 3, 4})}, {ints("axes", {1})}, 1, 11});
  add(all, {"ReduceProd", {floats({3, 3}, {0, 2, 3, 0, 0, 2, 1, 2, 3}, true), list({1})}});
  add(all, {"GlobalAveragePool GlobalMaxPool GlobalLpPool", {any({2, 3, 4, 2})}});
  add(all, {"CumSum", {any({2, 5}), list({1})}});
  add(all, {"CumSum", {any({4, 2}), list({0})}, {whole("reverse", 1), whole("exclusive", 1)}});
  add(all, {"TopK", {any({5, 3}), list({2})}, {whole("axis", 0)}, 2});
}

void add_normalizations(Cases& all) {
  const Operand x = any({2, 4, 3, 5});
  add(all, {"Softmax LogSoftmax LpNormalization MeanVarianceNormalization", {x}});
  add(all, {"Softmax LogSoftmax LpNormalization", {x}, {whole("axis", 1)}});
  add(all, {"Softmax LogSoftmax", {x}, {whole("axis", 2)}, 1, 11});
  add(all, {"LpNormalization", {x}, {whole("p", 1)}});
  add(all, {"LayerNormalization", {x, any({5}), any({5})}});
  add(all, {"LayerNormalization RMSNormalization", {x, any({3, 1})}, {whole("axis", -2)}});
  add(all, {"InstanceNormalization", {x, any({4}), any({4})}});
  add(all, {"GroupNormalization", {x, any({4}), any({4})}, {whole("num_groups", 2)}});
  add(all, {"GroupNormalization", {x, any({2}), any({2})}, {whole("num_groups", 2)}, 1, 18});
  for (const int64_t size : {2, 3, 11})
    add(all, {"LRN", {x}, {whole("size", size), real("alpha", 0.5)}});
  for (const char* norm : {"MAX", "L1", "L2"})
    add(all, {"ai.onnx.ml.Normalizer", {positive({3, 4})}, {text("norm", norm)}, 1, 1});
}

void add_movements(Cases& all) {
  const Operand x = any({2, 4, 6});
  add(all, {"Identity Flatten Transpose Trilu", {x}});
  add(all, {"Reshape", {x, list({0, -1, 3})}});
  add(all, {"Squeeze Unsqueeze", {any({2, 1, 3}), list({1})}});
  add(all, {"Transpose", {x}, {ints("perm", {1, 2, 0})}});
  add(all, {"Expand", {any({3, 1}), list({2, 1, 4})}});
  add(all, {"Tile", {x, list({2, 1, 3})}});
  add(all, {"Trilu", {x, indices({}, {1})}, {whole("upper", 0)}});
  add(all, {"ReverseSequence", {x, list({2, 1, 0, 2})}});
  for (const char* mode : {"DCR", "CRD"})
    add(all, {"DepthToSpace SpaceToDepth",
              {any({1, 8, 2, 4})},
              {whole("blocksize", 2), text("mode", mode)}});
  add(all,
      {"Concat", {x, frozen(any({2, 1, 6})), any({2, 0, 6}), any({2, 3, 6})}, {whole("axis", -2)}});
  add(all, {"Split", {x, list({1, 2, 3})}, {whole("axis", 2)}, 3});
  add(all, {"Split", {x, list({1, 2, 3})}, {whole("axis", -1)}, 2});
  add(all, {"Slice", {x, list({1, -4}), list({3, 99}), list({1, 2})}});
  add(all, {"Slice", {x, list({1, -1, 1}), list({2, -99, 6}), list({0, 1, 2}), list({3, -1, 2})}});
  for (const char* mode : {"constant", "edge", "reflect", "wrap"}) {
    add(all, {"Pad", {x, list({0, 2, 1, 1, 5, 0}), any({})}, {text("mode", mode)}});
    add(all, {"Pad", {x, list({0, -1, 2, 0, 2, -3})}, {text("mode", mode)}});
  }
}

void add_resizings(Cases& all) {
  const Operand x = any({1, 2, 4, 5});
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    add(all, {"Resize", {x, {}, floats({4}, {1, 1, 2, 2})}, {text("mode", mode)}});
    add(all, {"Resize",
              {x, {}, {}, list({1, 2, 2, 8})},
              {text("mode", mode), text("coordinate_transformation_mode", "align_corners")}});
    add(all, {"Resize",
              {x, floats({8}, {0, 0, -0.3, 0.2, 1, 1, 0.8, 1.4}), {}, list({1, 2, 5, 4})},
              {text("mode", mode), text("coordinate_transformation_mode", "tf_crop_and_resize")}});
  }
  add(all,
      {"Resize", {x, {}, {}, list({1, 2, 3, 2})}, {text("mode", "linear"), whole("antialias", 1)}});
  add(all, {"Upsample", {x, floats({4}, {1, 1, 2, 3})}, {}, 1, 9});
}

void add_indexing(Cases& all) {
  const Operand x = any({3, 4, 2});
  const Operand picks = indices({3, 3, 1}, {0, 3, 3, 1, -1, 2, 2, 2, 0});
  const Operand places = indices({2, 2, 1}, {3, 0, 1, 2});
  for (const int64_t axis : {0, 1, -1}) {
    add(all, {"Gather", {x, indices({2, 2}, {1, 0, -1, 1})}, {whole("axis", axis)}});
    add(all, {"Gather", {x, indices({}, {-2})}, {whole("axis", axis)}});
  }
  add(all, {"GatherElements", {x, picks}, {whole("axis", 1)}});
  add(all, {"GatherND", {x, indices({3, 2}, {0, 1, 2, 3, 0, 1})}});
  add(all, {"GatherND", {x, picks}, {whole("batch_dims", 1)}});
  add(all, {"Scatter ScatterElements", {x, places, any({2, 2, 1})}, {whole("axis", 1)}});
  add(all, {"ScatterElements",
            {x, picks, any({3, 3, 1})},
            {whole("axis", 1), text("reduction", "add")}});
  add(all, {"ScatterND", {x, indices({2, 1}, {2, 0}), any({2, 4, 2})}});
  add(all, {"ScatterND", {x, indices({2, 1}, {2, 2}), any({2, 4, 2})}, {text("reduction", "add")}});
  add(all, {"ai.onnx.ml.ArrayFeatureExtractor", {any({2, 5}), list({4, 1, 4})}, {}, 1, 1});
}

// Four steps of two rows, with three inputs and five hidden units.
Case recurrent(const char* op, int64_t gates, int64_t directions, bool is_full,
               Attributes settings) {
  const bool batch_first = settings.count("layout") > 0;
  const Shape state = batch_first ? Shape{2, directions, 5} : Shape{directions, 2, 5};
  Case layer{op,
             {any(batch_first ? Shape{2, 4, 3} : Shape{4, 2, 3}), any({directions, gates * 5, 3}),
              any({directions, gates * 5, 5})},
             std::move(settings)};
  if (directions == 2) layer.settings.insert(text("direction", "bidirectional"));
  if (!is_full) return layer;
  layer.inputs.insert(layer.inputs.end(),
                      {any({directions, gates * 10}), list({2, 4}), any(state)});
  if (gates == 4) layer.inputs.push_back(any(state));
  layer.outputs = gates == 4 ? 3 : 2;
  return layer;
}

void add_recurrent(Cases& all) {
  for (const auto& [op, gates] : {std::pair{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}}) {
    all.push_back(recurrent(op, gates, 1, false, {}));
    all.push_back(recurrent(op, gates, 1, true, {text("direction", "reverse")}));
    all.push_back(recurrent(op, gates, 2, true, {whole("layout", 1)}));
    std::vector<std::string> functions{"HardSigmoid", "Relu", "Sigmoid"};
    functions.resize(std::max(gates - 1, 1));
    all.push_back(
        recurrent(op, gates, 1, false, {{"activations", Attribute::of_strings(functions)}}));
  }
  all.push_back(recurrent("GRU", 3, 1, false, {whole("linear_before_reset", 1)}));
  all.push_back(recurrent("GRU", 3, 2, true, {whole("linear_before_reset", 1)}));
}

void add_layers(Cases& all) {
  add(all, {"Gemm", {any({3, 4}), any({4, 5}), any({5})}});
  add(all, {"Gemm",
            {any({4, 3}), any({5, 4}), any({3, 1})},
            {whole("transA", 1), whole("transB", 1), real("alpha", 0.5), real("beta", 2)}});
  for (const auto& [left, right] : std::vector<std::pair<Shape, Shape>>{{{2, 3, 4}, {4, 5}},
                                                                        {{2, 1, 3, 4}, {3, 4, 2}},
                                                                        {{3, 4}, {2, 4, 2}},
                                                                        {{4}, {2, 4, 3}},
                                                                        {{2, 3, 4}, {4}},
                                                                        {{4}, {4}}})
    add(all, {"MatMul", {any(left), any(right)}});
  const Operand x = any({2, 4, 6, 5});
  const Attributes uneven{ints("strides", {2, 3}), ints("dilations", {2, 1}),
                          ints("pads", {1, 0, 2, 1}), whole("group", 2)};
  add(all, {"Conv ConvTranspose", {x, any({4, 4, 3, 3}), any({4})}, {ints("pads", {1, 1, 1, 1})}});
  add(all, {"Conv ConvTranspose", {x, any({4, 2, 3, 2}), any({4})}, uneven});
  add(all, {"Conv ConvTranspose",
            {x, any({4, 1, 3, 3})},
            {whole("group", 4), ints("strides", {2, 2}), text("auto_pad", "SAME_UPPER")}});
  add(all, {"ConvTranspose",
            {x, any({4, 3, 2, 2})},
            {ints("strides", {2, 2}), ints("output_padding", {1, 0})}});
  add(all, {"Conv ConvTranspose", {any({2, 3, 7}), any({3, 3, 2})}, {ints("strides", {2})}});
  add(all, {"Conv ConvTranspose", {any({1, 2, 3, 4, 3}), any({2, 2, 2, 3, 2})}});
  const std::string pools = "MaxPool AveragePool LpPool";
  add(all, {pools, {x}, {ints("kernel_shape", {2, 2}), ints("strides", {2, 2})}});
  add(all, {pools,
            {x},
            {ints("kernel_shape", {3, 3}), ints("strides", {2, 2}), ints("pads", {1, 1, 1, 1}),
             whole("ceil_mode", 1)}});
  add(all, {pools, {any({2, 2, 7})}, {ints("kernel_shape", {2}), ints("dilations", {2})}});
  add(all,
      {"AveragePool",
       {x},
       {ints("kernel_shape", {3, 2}), ints("pads", {1, 0, 1, 1}), whole("count_include_pad", 1)}});
  for (const Operand& input : {x, any({5, 4})}) {
    const Operand mean = frozen(any({4}));
    const Operand variance = frozen(positive({4}));
    add(all, {"BatchNormalization", {input, any({4}), any({4}), mean, variance}});
    add(all, {"BatchNormalization", {input, frozen(any({4})), frozen(any({4})), mean, variance}});
  }
}

// These train through their expansions.
void add_composites(Cases& all) {
  const Operand heads = any({2, 2, 3, 4});
  const Operand tokens = any({2, 3, 4});
  add(all, {"Attention", {any({2, 4, 3, 4}), heads, heads, any({3, 3})}, {whole("is_causal", 1)}});
  add(all, {"RotaryEmbedding", {heads, any({2, 3, 2}), any({2, 3, 2})}, {whole("interleaved", 1)}});
  add(all, {"SoftmaxCrossEntropyLoss", {any({3, 4}), list({1, 3, 1})}});
  add(all, {"com.microsoft.Attention",
            {tokens, any({4, 12}), any({12})},
            {whole("num_heads", 2)},
            1,
            1});
  add(all,
      {"com.microsoft.SkipLayerNormalization", {tokens, tokens, any({4}), any({4})}, {}, 1, 1});
  add(all, {"ai.onnx.ml.Scaler", {tokens}, {{"scale", Attribute::of_reals({2})}}, 1, 1});
  for (const auto& [equation, right] : std::vector<std::pair<const char*, Shape>>{
           {"abc,cde->abde", {4, 2, 3}}, {"...c,...c->...", {1, 4}}, {"abc,d->db", {5}}})
    add(all, {"Einsum", {tokens, any(right)}, {text("equation", equation)}});
  add(all, {"Einsum", {tokens}, {text("equation", "abc->ca")}});
  add(all, {"Einsum", {tokens, any({4, 2}), any({3})}, {text("equation", "abc,cd,b")}});
}

Cases all_cases() {
  Cases all;
  for (const auto family :
       {add_functions, add_arithmetic, add_reductions, add_normalizations, add_movements,
        add_resizings, add_indexing, add_recurrent, add_layers, add_composites})
    family(all);
  return all;
}

GradientTrial trial_of(const Case& one) {
  Graph graph;
  NetworkBuilder net(graph, one.opset);
  std::vector<std::string> inputs;
  std::vector<std::string> trained;
  for (const Operand& operand : one.inputs) {
    inputs.push_back(operand.value.has_data() ? net.constant(operand.value) : "");
    if (operand.trains) trained.push_back(inputs.back());
  }
  for (const std::string& name :
       net.step_with_outputs(one.outputs, one.op.c_str(), inputs, one.settings))
    graph.outputs.push_back({name, DType::f32, std::nullopt});
  ops::check_support(graph);
  return {graph, {}, trained};
}

}  // namespace

TEST_CASE("each gradient agrees with finite differences, on both paths") {
  int number = 0;
  for (const Case& one : all_cases()) {
    CAPTURE(one.op, number);
    const auto check = [&] {
      const GradientTrial trial = trial_of(one);
      trial.check_differences();
      trial.check_kernels(kWideKernels, number++ % 2 == 0 ? 1 : 3);
      if (test_gpu()) trial.check_gpu();
      // Another form must give the same answer.
      if (!ops::operator_of(trial.source.nodes[0]).differentiable_form) return;
      CHECK(relative_error(trial.outputs()[0], reference_engine(trial.source).run({})[0]) < 1e-6);
    };
    CHECK(error_of(check) == "no error");
  }
}

TEST_CASE("each operator that has a gradient has a case") {
  std::set<std::string> tried;
  for (const Case& one : all_cases()) tried.insert(one.op);
  for (const ops::Operator& op : ops::all_operators()) {
    // ferry's own are tried through those that they stand in for.
    if (starts_with(op.name, "ferry.")) continue;
    CAPTURE(op.name);
    if (op.gradient || op.differentiable_form || op.while_training != nullptr)
      CHECK(tried.count(op.name) == 1);
  }
}

}  // namespace ferry::test::gradient_cases
