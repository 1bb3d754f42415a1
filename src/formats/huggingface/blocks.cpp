#include "formats/huggingface/blocks.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"

namespace ferry::formats::huggingface {
namespace {

struct ActivationRow {
  const char* names;  // separated by spaces
  const char* op;
  Value (*compose)(Builder& net, const Value& x) = nullptr;  // if one plain operator will not do
};

Value clip(Builder& net, const Value& x, double low, double high) {
  return net.step("Clip", {x, net.number(low), net.number(high)});
}

Value times_sigmoid(Builder& net, const Value& x, const Value& gate) {
  return net.step("Mul", {x, net.step("Sigmoid", {gate})});
}

constexpr ActivationRow kActivationRows[] = {
    {"gelu gelu_python", "Gelu"},
    {"gelu_new gelu_fast gelu_accurate gelu_pytorch_tanh gelu_python_tanh", nullptr,
     [](Builder& net, const Value& x) {
       return net.step("Gelu", {x}, {{"approximate", Attribute::of_string("tanh")}});
     }},
    {"gelu_10", nullptr,
     [](Builder& net, const Value& x) { return clip(net, net.step("Gelu", {x}), -10, 10); }},
    {"quick_gelu", nullptr,
     [](Builder& net, const Value& x) {
       return times_sigmoid(net, x, net.step("Mul", {x, net.number(1.702)}));
     }},
    {"silu swish", nullptr, [](Builder& net, const Value& x) { return times_sigmoid(net, x, x); }},
    {"relu", "Relu"},
    {"relu2", nullptr,
     [](Builder& net, const Value& x) {
       const Value positive = net.step("Relu", {x});
       return net.step("Mul", {positive, positive});
     }},
    {"relu6", nullptr, [](Builder& net, const Value& x) { return clip(net, x, 0, 6); }},
    {"leaky_relu", "LeakyRelu"},
    {"hardswish", "HardSwish"},
    {"mish", "Mish"},
    {"sigmoid", "Sigmoid"},
    {"tanh", "Tanh"},
    {"linear", nullptr, [](Builder& /*net*/, const Value& x) { return x; }}};

const ActivationRow* activation_row(std::string_view name) {
  for (const ActivationRow& row : kActivationRows) {
    const std::vector<std::string_view> names = split(row.names, ' ');
    if (std::find(names.begin(), names.end(), name) != names.end()) return &row;
  }
  return nullptr;
}

// One layer. It works on a matrix with a row for each token of each example, so that each product
// takes its weight as PyTorch stores it, and absorbs the activation or sum that follows.
class LayerBuilder {
 public:
  LayerBuilder(Builder& net, const Transformer& how, std::string name)
      : net_(net), how_(how), name_(std::move(name)) {}

  // `head_shape` is [n, tokens, heads, head width].
  Features attend(const Features& x, const Value& head_shape, const Value& score_bias) {
    const Features input = before(how_.names.attention_norm, x);
    const int64_t width = how_.heads * how_.head_width;
    const auto project = [&](const char* part, const Ints& order, double scale) {
      const Features y = linear(net_, named(part), input, width, how_.has_query_bias, scale);
      return net_.transpose(net_.step("Reshape", {y.value, head_shape}), order);
    };
    const Value queries = project(how_.names.query, {0, 2, 1, 3},
                                  1 / std::sqrt(static_cast<double>(how_.head_width)));
    const Value keys = project(how_.names.key, {0, 2, 3, 1}, 1);
    const Value values = project(how_.names.value, {0, 2, 1, 3}, 1);
    net_.begin_part(named("attention"));
    Value scores = net_.step("MatMul", {queries, keys});
    if (!score_bias.empty()) scores = net_.step("Add", {scores, score_bias});
    const Value mixed = net_.step("MatMul", {net_.step("Softmax", {scores}), values});
    const Value joined = net_.reshape(net_.transpose(mixed, {0, 2, 1, 3}), {-1, width});
    const Features branch =
        linear(net_, named(how_.names.attention_output), {joined, width}, x.width);
    return after(how_.names.attention_norm, "layer_scale1", x, branch);
  }

  Features feed_forward(const Features& x) {
    const int64_t inner = how_.inner_width;
    Features y = linear(net_, named(how_.names.widen), before(how_.names.feed_forward_norm, x),
                        how_.is_gated ? 2 * inner : inner);
    if (how_.is_gated) {
      const Features gate = activate(net_, how_.activation, {net_.slice(y.value, 1, 0, inner), 0});
      y = {net_.step("Mul", {gate.value, net_.slice(y.value, 1, inner, 2 * inner)}), inner};
    } else {
      y = activate(net_, how_.activation, y);
    }
    return after(how_.names.feed_forward_norm, "layer_scale2", x,
                 linear(net_, named(how_.names.narrow), y, x.width));
  }

 private:
  std::string named(const char* part) const { return cat({name_, ".", part}); }

  Features before(const char* norm, const Features& x) {
    return how_.norms_first ? layer_norm(net_, named(norm), x, how_.epsilon) : x;
  }

  // Adds a branch to the value that it came from.
  Features after(const char* norm, const char* scale, const Features& x, Features branch) {
    if (how_.scales_branches) {
      branch.value = net_.layer(named(scale), "Mul",
                                {branch.value, net_.weight(named(scale) + ".lambda1", {x.width})});
    }
    const Features sum{net_.step("Add", {branch.value, x.value}), x.width};
    return how_.norms_first ? sum : layer_norm(net_, named(norm), sum, how_.epsilon);
  }

  Builder& net_;
  const Transformer& how_;
  std::string name_;
};

}  // namespace

Features linear(Builder& net, const std::string& name, const Features& x, int64_t width,
                bool has_bias, double scale) {
  std::vector<Value> inputs{x.value, net.product_weight(name + ".weight", {width, x.width})};
  if (has_bias) inputs.push_back(net.weight(name + ".bias", {width}));
  Attributes attributes{{"transB", Attribute::of_int(1)}};
  if (scale != 1) attributes["alpha"] = attributes["beta"] = Attribute::of_real(scale);
  return {net.layer(name, "Gemm", std::move(inputs), std::move(attributes)), width};
}

Features layer_norm(Builder& net, const std::string& name, const Features& x, double epsilon) {
  return {net.layer(name, "LayerNormalization",
                    {x.value, net.weight(name + ".weight", {x.width}),
                     net.weight(name + ".bias", {x.width})},
                    {{"epsilon", Attribute::of_real(epsilon)}}),
          x.width};
}

std::string activation_in(const Settings& config, std::string_view key, std::string_view fallback) {
  std::string name = config.text(key, fallback);
  if (activation_row(name) == nullptr) config.refuse(key);
  return name;
}

Features activate(Builder& net, std::string_view name, const Features& x) {
  const ActivationRow& row = *activation_row(name);
  return {row.op != nullptr ? net.step(row.op, {x.value}) : row.compose(net, x.value), x.width};
}

Features first_token(Builder& net, const Features& x) {
  return {net.step("Gather", {x.value, net.integer(0)}, {{"axis", Attribute::of_int(1)}}), x.width};
}

Value token_places(Builder& net, const Value& x) {
  const Value tokens = net.step("Gather", {net.step("Shape", {x}), net.integer(1)});
  return net.step("Range", {net.integer(0), tokens, net.integer(1)});
}

// The penalty is finite, so that a row of nothing but padding does not give NaN.
Value padding_penalty(Builder& net, const Value& mask) {
  return net.step("Gather", {net.numbers({-1e30, 0}), mask});
}

int64_t head_width_in(const Settings& config, std::string_view heads_key, int64_t heads,
                      int64_t width) {
  if (width % heads != 0) config.reject(heads_key);
  return width / heads;
}

Features transformer_layers(Builder& net, const Transformer& how, Features x,
                            const Value& score_bias) {
  const Value tokens = net.sizes_of(x.value, 1, 2);
  const auto shape_with = [&](const Ints& features) {
    return net.concat({net.integers({-1}), tokens, net.integers(features)}, 0);
  };
  const Value head_shape = shape_with({how.heads, how.head_width});
  const Value shape = shape_with({x.width});
  for (int64_t i = 0; i < how.layers; ++i) {
    const std::string name = cat({how.names.layers, i});
    net.begin_part(name);
    LayerBuilder layer(net, how, name);
    x.value = net.reshape(x.value, {-1, x.width});
    x = layer.feed_forward(layer.attend(x, head_shape, score_bias));
    x.value = net.layer(name, "Reshape", {x.value, shape});
  }
  return x;
}

}  // namespace ferry::formats::huggingface
