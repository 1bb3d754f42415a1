// Modules without weights that keep their input's shape.
#include "core/error.h"
#include "formats/torch7/translation.h"

namespace ferry::formats::torch7 {
namespace {

using Value = NetworkBuilder::Value;

// Makes a translator of a function from one value to another.
template <Value (*Function)(Translation&, const Module&, const Value&)>
Flow pointwise(Translation& net, const Module& module, const Flow& x) {
  return result_of(module, x, Function(net, module, net.value_of(x)));
}

Attributes with_alpha(double alpha) { return {{"alpha", Attribute::of_real(alpha)}}; }

Value same_name(Translation& net, const Module& module, const Value& x) {
  const std::string op = module.kind() == "SoftSign" ? "Softsign" : std::string(module.kind());
  return net.layer(module.name(), op.c_str(), {x});
}

Value threshold(Translation& net, const Module& module, const Value& x) {
  const double limit = module.real("threshold", 0);
  const double fill = module.real("val", 0);
  if (limit == 0 && fill == 0) return net.layer(module.name(), "Relu", {x});
  return net.step("Where", {net.step("LessOrEqual", {x, net.scalar(limit)}), net.scalar(fill), x});
}

Value clamp(Translation& net, const Module& module, const Value& x) {
  std::pair<double, double> bounds{module.real("min_val", -1), module.real("max_val", 1)};
  if (module.kind() == "ReLU6") bounds = {0, 6};
  if (module.kind() == "ClippedReLU") bounds = {0, module.real("ceiling")};
  if (module.kind() == "w2nn.InplaceClip01") bounds = {0, 1};
  return net.layer(module.name(), "Clip", {x, net.scalar(bounds.first), net.scalar(bounds.second)});
}

Value leaky(Translation& net, const Module& module, const Value& x) {
  const double slope = module.kind() == "RReLU" ? (module.real("lower") + module.real("upper")) / 2
                                                : module.real("negval");
  return net.layer(module.name(), "LeakyRelu", {x}, with_alpha(slope));
}

Value elu(Translation& net, const Module& module, const Value& x) {
  return net.layer(module.name(), "Elu", {x}, with_alpha(module.real("alpha", 1)));
}

Value softplus(Translation& net, const Module& module, const Value& x) {
  if (module.real("beta", 1) == 1) return net.layer(module.name(), "Softplus", {x});
  const Value beta = net.scalar(module.real("beta"));
  return net.step("Div", {net.step("Softplus", {net.step("Mul", {x, beta})}), beta});
}

Value log_sigmoid(Translation& net, const Module& /*module*/, const Value& x) {
  return net.step("Neg", {net.step("Softplus", {net.step("Neg", {x})})});
}

Value shrink(Translation& net, const Module& module, const Value& x) {
  if (module.kind() == "TanhShrink") return net.step("Sub", {x, net.step("Tanh", {x})});
  const double lambda = module.real("lambda");
  return net.layer(module.name(), "Shrink", {x},
                   {{"lambd", Attribute::of_real(lambda)},
                    {"bias", Attribute::of_real(module.kind() == "SoftShrink" ? lambda : 0)}});
}

Value power(Translation& net, const Module& module, const Value& x) {
  if (module.kind() == "Square") return net.layer(module.name(), "Mul", {x, x});
  return net.layer(module.name(), "Pow", {x, net.scalar(module.real("pow"))});
}

Value with_constant(Translation& net, const Module& module, const Value& x) {
  const Value operand = module.object["constant_scalar"].array
                            ? net.weight(module, "constant_scalar")
                            : net.scalar(module.real("constant_scalar"));
  return net.layer(module.name(), module.kind() == "AddConstant" ? "Add" : "Mul", {x, operand});
}

// Only the second version of Dropout scales as it trains. The others scale as they predict.
Value dropout(Translation& net, const Module& module, const Value& x) {
  if (module.flag("stochastic_inference")) module.refuse({"with stochastic inference"});
  // Only dropout of single elements has an operator, for training to find.
  Value kept =
      module.kind() == "Dropout" ? net.step("Dropout", {x, net.number(module.real("p", 0.5))}) : x;
  if (module.flag("v2")) return kept;
  return net.layer(module.name(), "Mul", {kept, net.scalar(1 - module.real("p"))});
}

Flow softmax(Translation& net, const Module& module, const Flow& x) {
  const std::string_view kind = module.kind();
  const char* op = ends_with(kind, "LogSoftMax") ? "LogSoftmax" : "Softmax";
  const Attributes on_channels{{"axis", Attribute::of_int(1)}};
  Value value = net.value_of(x);
  if (kind == "SoftMin") value = net.step("Neg", {value});
  const int64_t rank = x->rank.value_or(2);
  if (module.is_cudnn() && !starts_with(kind, "Spatial") && rank > 2) {
    const Value flat = net.layer(module.name(), op, {net.step("Flatten", {value})}, on_channels);
    return tensor_flow(net.step("Reshape", {flat, net.step("Shape", {value})}), rank);
  }
  // Torch takes two or four dimensions for a batch, and one or three for an example.
  const bool is_batch = (rank - (net.is_for_one() ? 1 : 0)) % 2 == 0;
  const Attribute axis = Attribute::of_int(net.axis(x, is_batch ? 2 : 1));
  return tensor_flow(net.layer(module.name(), op, {value}, {{"axis", axis}}), x->rank);
}

Flow unchanged(Translation& /*net*/, const Module& /*module*/, const Flow& x) { return x; }

// A later module that works in place leaves the original alone.
Value copy(Translation& /*net*/, const Module& module, const Value& x) {
  const std::string_view type = module.object["outtype"].text;
  for (const char* integers :
       {"ByteTensor", "CharTensor", "ShortTensor", "IntTensor", "LongTensor"}) {
    if (ends_with(type, integers)) module.refuse({"to integers"});
  }
  return x;
}

}  // namespace

void add_activations(Translators& table) {
  table.insert(
      table.end(),
      {{"Abs Exp Log Sigmoid SoftSign Sqrt Tanh", pointwise<same_name>},
       {"ReLU Threshold", pointwise<threshold>},
       {"Clamp ClippedReLU HardTanh ReLU6 w2nn.InplaceClip01", pointwise<clamp>},
       {"LeakyReLU RReLU", pointwise<leaky>},
       {"ELU", pointwise<elu>},
       {"SoftPlus", pointwise<softplus>},
       {"LogSigmoid", pointwise<log_sigmoid>},
       {"HardShrink SoftShrink TanhShrink", pointwise<shrink>},
       {"Power Square", pointwise<power>},
       {"AddConstant MulConstant", pointwise<with_constant>},
       {"Dropout SpatialDropout VolumetricDropout", pointwise<dropout>},
       {"Copy WhiteNoise", pointwise<copy>},
       {"LogSoftMax SoftMax SoftMin SpatialLogSoftMax SpatialSoftMax", softmax},
       {"Contiguous GradientReversal Identity L1Penalty TotalVariation ZeroGrad", unchanged}});
}

}  // namespace ferry::formats::torch7
