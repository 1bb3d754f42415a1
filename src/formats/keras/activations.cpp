// Activations: as a layer's setting, as layers of their own, and as operations.
#include <cmath>

#include "formats/keras/translators.h"

namespace ferry::formats::keras {
namespace activations {

Attributes real_setting(const char* name, double value) {
  return {{name, Attribute::of_real(value)}};
}

Value clipped(Network& net, const Value& x, double low, double high) {
  return net.step("Clip", {x, net.number(low), net.number(high)});
}

Value hard_sigmoid(Network& net, const Value& x, double slope) {
  return net.step("HardSigmoid", {x}, real_setting("alpha", slope));
}

Value shrunk(Network& net, const Value& x, double threshold, double by) {
  return net.step("Shrink", {x},
                  {{"lambd", Attribute::of_real(threshold)}, {"bias", Attribute::of_real(by)}});
}

// Everything above a threshold, which is the largest of (sum of the k largest - 1) / k.
Value sparsemax(Network& net, const Value& x) {
  const int64_t last = net.rank_of(x) - 1;
  const Value sorted = net.step_with_outputs(2, "TopK", {x, net.sizes_of(x, last, last + 1)})[0];
  const Value sums = net.step("CumSum", {sorted, net.integer(last)});
  const Value counts =
      net.step("Add", {net.cast(net.positions(x, last), DType::f32), net.number(1)});
  const Value candidates = net.step("Div", {net.step("Sub", {sums, net.number(1)}), counts});
  return net.step("Relu", {net.step("Sub", {x, net.reduce("ReduceMax", candidates)})});
}

Value gated(Network& net, const Value& x) {
  Attributes attributes = with_axis(-1);
  attributes["num_outputs"] = Attribute::of_int(2);
  const Values halves = net.step_with_outputs(2, "Split", {x}, attributes);
  return net.step("Mul", {halves[0], net.step("Sigmoid", {halves[1]})});
}

using N = Network&;
using X = const Value&;

struct Function {
  const char* names;
  const char* op;  // where one operator does it, with its default settings
  Value (*build)(N, X) = nullptr;
  bool is_along_last_axis = false;
};

const Function kFunctions[] = {
    {"linear", nullptr, [](N, X x) { return x; }},
    {"relu", "Relu"},
    {"sigmoid", "Sigmoid"},
    {"tanh", "Tanh"},
    {"elu", "Elu"},
    {"selu", "Selu"},
    {"celu", "Celu"},
    {"gelu", "Gelu"},
    {"mish", "Mish"},
    {"softplus", "Softplus"},
    {"softsign", "Softsign"},
    {"exponential exp", "Exp"},
    {"hard_silu hard_swish", "HardSwish"},
    {"softmax softmax_v2", "Softmax", nullptr, true},
    {"log_softmax log_softmax_v2", "LogSoftmax", nullptr, true},
    {"sparsemax", nullptr, sparsemax, true},
    {"glu", nullptr, gated, true},
    {"relu6", nullptr, [](N net, X x) { return clipped(net, x, 0, 6); }},
    {"hard_tanh", nullptr, [](N net, X x) { return clipped(net, x, -1, 1); }},
    {"leaky_relu", nullptr,
     [](N net, X x) { return net.step("LeakyRelu", {x}, real_setting("alpha", 0.2)); }},
    {"silu swish", nullptr,
     [](N net, X x) {
       return net.step("Mul", {x, net.step("Sigmoid", {x})});
     }},
    {"hard_sigmoid", nullptr,
     [](N net, X x) { return hard_sigmoid(net, x, net.release().hard_sigmoid_slope()); }},
    {"sparse_sigmoid", nullptr, [](N net, X x) { return hard_sigmoid(net, x, 0.5); }},
    {"log_sigmoid", nullptr,
     [](N net, X x) { return net.step("Neg", {net.step("Softplus", {net.step("Neg", {x})})}); }},
    {"hard_shrink", nullptr, [](N net, X x) { return shrunk(net, x, 0.5, 0); }},
    {"soft_shrink", nullptr, [](N net, X x) { return shrunk(net, x, 0.5, 0.5); }},
    {"tanh_shrink", nullptr,
     [](N net, X x) {
       return net.step("Sub", {x, net.step("Tanh", {x})});
     }},
    {"squareplus", nullptr,
     [](N net, X x) {
       const Value root =
           net.step("Sqrt", {net.step("Add", {net.step("Mul", {x, x}), net.number(4)})});
       return net.step("Mul", {net.step("Add", {x, root}), net.number(0.5)});
     }},
    {"sparse_plus", nullptr, [](N net, X x) {
       const Value ramp = hard_sigmoid(net, x, 0.5);
       return net.step("Add", {net.step("Mul", {ramp, ramp}),
                               net.step("Relu", {net.step("Sub", {x, net.number(1)})})});
     }}};

const Function* function_named(std::string_view name) {
  for (const Function& function : kFunctions) {
    if (is_listed(name, function.names)) return &function;
  }
  return nullptr;
}

Flow apply(Network& net, const Function& function, const Flow& input) {
  const Flow x = function.is_along_last_axis ? net.plain(input) : input;
  return {function.op != nullptr ? net.step(function.op, {x.value}) : function.build(net, x.value),
          x.is_planar};
}

Flow float_input(const Call& call) { return call.net.floats(call.input()); }

Flows rectified(const Call& call) {
  Network& net = call.net;
  const Flow x = float_input(call);
  const double slope = call.real("negative_slope alpha", 0);
  const double threshold = call.real("threshold", 0);
  const double most = call.real("max_value", HUGE_VAL);
  if (threshold == 0 && most == HUGE_VAL && slope != 0)
    return {net.apply("LeakyRelu", {x}, real_setting("alpha", slope))};
  Flow y = threshold != 0 ? net.apply("ThresholdedRelu", {x}, real_setting("alpha", threshold)) : x;
  if (most != HUGE_VAL) {
    y.value = clipped(net, y.value, 0, most);
  } else if (threshold == 0) {
    y = net.apply("Relu", {x});
  }
  if (slope == 0) return {y};
  const Flow below = net.apply("Relu", {net.apply("Sub", {net.number(threshold), x})});
  return {net.apply("Sub", {y, net.apply("Mul", {below, net.number(slope)})})};
}

Translator with_alpha(const char* op, const char* settings, double fallback) {
  const auto translate = [=](const Call& call) -> Flows {
    const Json& alpha = call.argument(settings, 1);
    return {call.net.apply(op, {float_input(call)},
                           real_setting("alpha", alpha.is_null() ? fallback : alpha.real()))};
  };
  return {settings, translate, nullptr, true};
}

Flows parametric(const Call& call) {
  const Flow x = float_input(call);
  const Shape each(std::max<int64_t>(call.net.rank_of(x) - 1, 0), kOpenSize);
  return {call.net.apply("PRelu", {x, call.weight("alpha", 0, each)})};
}

Flows softmax(const Call& call, const char* op) {
  Network& net = call.net;
  const Flow input = float_input(call);
  const Value x = net.plain(input);
  const Json& setting = call.argument("axis", 1);
  const Ints axes = call.axes(x, setting.is_null() ? Json(-1) : setting);
  if (axes.size() != 1) call.lack({"several axes"});
  const Value mask = call.layer.operation.empty() ? call.mask_of(input) : "";
  if (mask.empty()) return {net.step(op, {x}, with_axis(axes[0]))};
  // Otherwise Keras would line the examples up with another axis.
  if (net.rank_of(mask) != net.rank_of(x)) call.lack({"a mask of another shape"});
  return {masked_softmax(net, x, mask, axes[0], net.release().softmax_may_be_zero())};
}

Flows gelu(const Call& call) {
  const bool is_rough = call.flag("approximate", call.net.version() >= 3);
  return {call.net.apply("Gelu", {float_input(call)},
                         {{"approximate", Attribute::of_string(is_rough ? "tanh" : "none")}})};
}

}  // namespace activations

std::string activation_name(const Json& setting) {
  if (!is_object(setting)) return setting.is_null() ? "linear" : setting.string();
  if (has_text(setting["class_name"], "__lambda__")) return "lambda";
  return has_text(setting["class_name"], "function") ? setting.at("config").string() : "";
}

bool is_activation(std::string_view name) { return activations::function_named(name) != nullptr; }

Flow activate(const Call& call, const Flow& x, std::string_view setting) {
  const Json& value = call.layer[setting];
  if (const auto* function = activations::function_named(activation_name(value)))
    return activations::apply(call.net, *function, x);
  Layer inner = read_layer(value, call.net.version());
  find_translators(inner, call.net.version(), false);
  return translate(call.net, inner, Arguments::of({x}, call.is_training())).at(0);
}

Value masked_softmax(Network& net, const Value& scores, const Value& mask, int64_t axis,
                     bool may_be_zero) {
  if (mask.empty()) return net.step("Softmax", {scores}, with_axis(axis));
  const Value weights =
      net.step("Softmax", {net.step("Where", {mask, scores, net.number(-1e9)})}, with_axis(axis));
  return may_be_zero ? net.step("Where", {mask, weights, net.number(0)}) : weights;
}

void declare_activations(Translators& table) {
  using namespace activations;
  const auto activation = [](const Call& call) { return Flows{activate(call, float_input(call))}; };
  const auto plain_softmax = [](const Call& call) { return softmax(call, "Softmax"); };
  table.add("Activation", {"activation", activation, nullptr, true});
  table.add("ReLU re_lu relu",
            {"negative_slope alpha threshold max_value", rectified, nullptr, true});
  table.add("LeakyReLU", with_alpha("LeakyRelu", "negative_slope alpha", 0.3));
  table.add("leaky_relu", with_alpha("LeakyRelu", "negative_slope alpha", 0.2));
  table.add("ELU elu", with_alpha("Elu", "alpha", 1));
  table.add("celu", with_alpha("Celu", "alpha", 1));
  table.add("ThresholdedReLU", with_alpha("ThresholdedRelu", "theta", 1));
  table.add("PReLU",
            {"shared_axes", parametric, [](const Layer&) { return WeightCounts{1}; }, true});
  table.add("Softmax softmax", {"axis robust_masking", plain_softmax, nullptr, true});
  table.add("log_softmax", {"axis", [](const Call& call) { return softmax(call, "LogSoftmax"); }});
  table.add("gelu", {"approximate", gelu});
  // The rest are operations with no settings.
  for (const Function& function : kFunctions) {
    table.add(function.names, {"", [&function](const Call& call) {
                                 return Flows{apply(call.net, function, float_input(call))};
                               }});
  }
}

}  // namespace ferry::formats::keras
