// MXNet's arithmetic, reductions and changes of shape.
#include <algorithm>

#include "formats/mxnet/translators.h"

namespace ferry::formats::mxnet {
namespace {

struct Alias {
  const char* names;
  const char* op;
};

constexpr Alias kUnaryAliases[] = {{"abs", "Abs"},   {"cos", "Cos"},         {"erf", "Erf"},
                                   {"exp", "Exp"},   {"log", "Log"},         {"negative", "Neg"},
                                   {"relu", "Relu"}, {"sigmoid", "Sigmoid"}, {"sin", "Sin"},
                                   {"sqrt", "Sqrt"}, {"tanh", "Tanh"}};

constexpr Alias kBroadcastAliases[] = {
    {"elemwise_add broadcast_add broadcast_plus _Plus _plus _add", "Add"},
    {"elemwise_sub broadcast_sub broadcast_minus _Minus _minus _sub", "Sub"},
    {"elemwise_mul broadcast_mul _Mul _mul", "Mul"},
    {"elemwise_div broadcast_div _Div _div", "Div"},
    {"broadcast_maximum _Maximum _maximum", "Max"},
    {"broadcast_minimum _Minimum _minimum", "Min"},
    {"add_n ElementWiseSum", "Sum"}};

constexpr Alias kScalarRightAliases[] = {
    {"_plus_scalar _PlusScalar", "Add"},       {"_minus_scalar _MinusScalar", "Sub"},
    {"_mul_scalar _MulScalar", "Mul"},         {"_div_scalar _DivScalar", "Div"},
    {"_maximum_scalar _MaximumScalar", "Max"}, {"_minimum_scalar _MinimumScalar", "Min"},
    {"_power_scalar _PowerScalar", "Pow"}};

constexpr Alias kScalarLeftAliases[] = {{"_rminus_scalar _RMinusScalar", "Sub"},
                                        {"_rdiv_scalar _RDivScalar", "Div"}};

constexpr Alias kReductionAliases[] = {
    {"max", "ReduceMax"}, {"mean", "ReduceMean"}, {"sum", "ReduceSum"}};

std::vector<Operand> all_inputs(const Layer& layer) {
  std::vector<Operand> inputs{layer.input(0)};
  while (inputs.size() < layer.input_count()) inputs.push_back(layer.input(inputs.size()));
  return inputs;
}

Operand broadcast(const Layer& layer, const char* op) {
  const std::vector<Operand> inputs = all_inputs(layer);
  std::optional<int64_t> rank = 0;
  for (const Operand& input : inputs)
    rank = rank && input.rank ? std::max(rank, input.rank) : std::nullopt;
  return with_rank(layer.emit(op, inputs), rank);
}

Operand reduction(const Layer& layer, const char* op) {
  if (layer.settings.flag("exclude", false)) layer.lack({"exclude"});
  const Operand x = layer.input(0);
  const Ints axes = layer.settings.tuple("axis");
  const bool keep = layer.settings.flag("keepdims", false);
  const Operand y = layer.emit(op, {x, layer.constant(Tensor::of_ints(axes))},
                               {{"keepdims", Attribute::of_int(keep ? 1 : 0)}});
  return keep ? y : with_rank(y, std::nullopt);
}

Operand reshape(const Layer& layer) {
  const Ints shape = layer.settings.tuple("shape");
  if (shape.empty()) layer.lack({"target_shape"});
  if (layer.settings.flag("reverse", false)) layer.lack({"reverse"});
  if (*std::min_element(shape.begin(), shape.end()) < -1) layer.lack({"the codes -2, -3 and -4"});
  return with_rank(layer.emit("Reshape", {layer.input(0), layer.constant(Tensor::of_ints(shape))}),
                   shape.size());
}

Operand pad(const Layer& layer) {
  // MXNet lists before and after for each axis in turn; ONNX lists all befores first.
  const Ints widths = layer.settings.tuple("pad_width");
  Ints pads;
  for (const size_t side : {0, 1}) {
    for (size_t i = side; i < widths.size(); i += 2) pads.push_back(widths[i]);
  }
  const Operand value = layer.scalar(layer.settings.real("constant_value", 0));
  const Operand y =
      layer.emit("Pad", {layer.input(0), layer.constant(Tensor::of_ints(pads)), value},
                 {{"mode", Attribute::of_string(printable(layer.settings.text("mode")))}});
  return with_rank(y, widths.size() / 2);
}

Operand transpose(const Layer& layer) {
  Attributes attributes;
  if (layer.settings.has("axes"))
    attributes["perm"] = Attribute::of_ints(layer.settings.tuple("axes"));
  return layer.emit("Transpose", {layer.input(0)}, attributes);
}

}  // namespace

void declare_tensor_operators(Translators& table) {
  for (const Alias& alias : kUnaryAliases) {
    table.add(alias.names,
              [&alias](const Layer& layer) { return layer.emit(alias.op, {layer.input(0)}); });
  }
  for (const Alias& alias : kBroadcastAliases) {
    table.add(alias.names, [&alias](const Layer& layer) { return broadcast(layer, alias.op); });
  }
  for (const Alias& alias : kScalarRightAliases) {
    table.add(alias.names, [&alias](const Layer& layer) {
      return layer.emit(alias.op, {layer.input(0), layer.scalar(layer.settings.real("scalar"))});
    });
  }
  for (const Alias& alias : kScalarLeftAliases) {
    table.add(alias.names, [&alias](const Layer& layer) {
      const Operand x = layer.input(0);
      return with_rank(layer.emit(alias.op, {layer.scalar(layer.settings.real("scalar")), x}),
                       x.rank);
    });
  }
  for (const Alias& alias : kReductionAliases) {
    table.add(alias.names, [&alias](const Layer& layer) { return reduction(layer, alias.op); });
  }
  table.add("BlockGrad stop_gradient identity _copy MakeLoss make_loss",
            [](const Layer& layer) { return layer.input(0); });
  table.add("Concat concat", [](const Layer& layer) {
    return layer.emit("Concat", all_inputs(layer),
                      {{"axis", Attribute::of_int(layer.settings.integer("dim", 1))}});
  });
  table.add("Pad pad", pad);
  table.add("Reshape reshape", reshape);
  table.add("clip", [](const Layer& layer) {
    return layer.emit("Clip", {layer.input(0), layer.scalar(layer.settings.real("a_min")),
                               layer.scalar(layer.settings.real("a_max"))});
  });
  table.add("square", [](const Layer& layer) {
    return layer.emit("Mul", {layer.input(0), layer.input(0)});
  });
  table.add("transpose", transpose);
}

}  // namespace ferry::formats::mxnet
