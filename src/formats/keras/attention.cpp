// Attention, with one head or many.
#include <cmath>

#include "formats/keras/translators.h"
#include "ops/operator.h"

namespace ferry::formats::keras {
namespace attention {

// Which keys each query may see: [examples, queries, keys], where any size may be 1.
class Visibility {
 public:
  explicit Visibility(Network& net) : net_(net) {}

  const Value& mask() const { return mask_; }

  void narrow(const Value& more) { mask_ = mask_.empty() ? more : net_.step("And", {mask_, more}); }
  void narrow_queries(const Value& mask) {
    if (!mask.empty()) narrow(net_.unsqueeze(mask, {-1}));
  }
  void narrow_keys(const Value& mask) {
    if (!mask.empty()) narrow(net_.unsqueeze(mask, {-2}));
  }
  void make_causal(const Value& queries, const Value& keys) {
    narrow(net_.step("GreaterOrEqual", {net_.unsqueeze(net_.positions(queries, 1), {0, 2}),
                                        net_.positions(keys, 1)}));
  }

 private:
  Network& net_;
  Value mask_;
};

// Number `part` of the query, key, value and output.
Value projection(const Call& call, size_t part, const Value& x, int64_t summed,
                 const Shape& shape) {
  constexpr const char* kKernels[] = {"query", "key", "value", "output"};
  const bool has_bias = call.flag("use_bias", true);
  const size_t index = has_bias ? 2 * part : part;
  const Tensor& kernel = call.stored(index, shape);
  Value bias;
  if (has_bias) {
    const Tensor& stored =
        call.stored(index + 1, {kernel.shape().begin() + summed, kernel.shape().end()});
    bias = call.net.weight(cat({kKernels[part], "_bias"}), stored.reshaped({stored.count()}));
  }
  return project(call.net, x, summed, kKernels[part], kernel, bias);
}

bool takes_masks(const Call& call) {
  return call.net.release().attention_takes_masks() && call.layer.kind == "MultiHeadAttention";
}

Value query_mask(const Call& call, const Flow& query) {
  return takes_masks(call) ? query.mask : call.mask_of(query, "query_mask");
}

Visibility visibility_of(const Call& call, const Flows& inputs, const Values& sequences) {
  Network& net = call.net;
  Visibility visible(net);
  visible.narrow_queries(query_mask(call, inputs[0]));
  visible.narrow_keys(call.mask_of(inputs[1], "key_mask"));
  visible.narrow_keys(call.mask_of(inputs[2], "value_mask"));
  if (call.flag("use_causal_mask")) visible.make_causal(sequences[0], sequences[2]);
  return visible;
}

// Every axis but the first and the last is attended over, as one sequence.
Values as_sequences(const Call& call, const Flows& inputs) {
  Network& net = call.net;
  const int64_t rank = net.rank_of(inputs[0]);
  if (rank < 3) call.lack({"a query that is not a sequence"});
  Ints inner = ops::first_axes(rank - 1);
  inner.erase(inner.begin());
  const Json& asked = call.layer["attention_axes"];
  if (!asked.is_null() && call.axes(inputs[0], asked) != inner) call.lack({"\"attention_axes\""});
  Values sequences;
  for (const Flow& input : inputs) {
    const Value x = net.plain(net.floats(input));
    if (net.rank_of(x) != rank) ops::misfit({"Its inputs differ in rank."});
    sequences.push_back(rank == 3 ? x : net.reshape(x, {0, -1, net.shape_of(x).back()}));
  }
  return sequences;
}

Flows multi_head(const Call& call) {
  Network& net = call.net;
  const Flow value = call.operand(call.argument("value", 1));
  const Json& key = call.argument("key", 2);
  const Flows inputs{call.input(), key.is_null() ? value : call.operand(key), value};
  const Values x = as_sequences(call, inputs);
  const int64_t rank = net.rank_of(inputs[0]);
  const bool is_grouped = !call.layer["head_dim"].is_null();
  const int64_t heads = call.size(is_grouped ? "num_query_heads" : "num_heads");
  const int64_t key_heads = is_grouped ? call.size("num_key_value_heads") : heads;
  const int64_t depth = call.size(is_grouped ? "head_dim" : "key_dim");

  // Each is [examples, heads, steps, depth], but the keys have their steps last.
  const Value queries =
      net.transpose(projection(call, 0, x[0], 1, {kOpenSize, heads, depth}), {0, 2, 1, 3});
  Value keys =
      net.transpose(projection(call, 1, x[1], 1, {kOpenSize, key_heads, depth}), {0, 2, 3, 1});
  Value values =
      net.transpose(projection(call, 2, x[2], 1, {kOpenSize, key_heads, kOpenSize}), {0, 2, 1, 3});
  if (key_heads != heads) {
    Ints sources(heads);
    for (int64_t i = 0; i < heads; ++i) sources[i] = i * key_heads / heads;
    for (Value* shared : {&keys, &values})
      *shared = net.step("Gather", {*shared, net.integers(sources)}, with_axis(1));
  }

  const Visibility visible = visibility_of(call, inputs, x);
  Value mask = visible.mask().empty() ? "" : net.unsqueeze(visible.mask(), {-3});
  if (const Json& given = call.argument("attention_mask"); !given.is_null()) {
    Value more = net.plain(net.with_type(call.operand(given), DType::boolean));
    if (net.rank_of(more) < 4) more = net.unsqueeze(more, {-3});
    mask = mask.empty() ? more : net.step("And", {mask, more});
  }
  const bool gives_scores = call.flag("return_attention_scores");
  if (rank > 3 && (gives_scores || !mask.empty())) call.lack({"a mask or scores on several axes"});
  const Value scale = net.number(1 / std::sqrt(static_cast<double>(depth)));
  const Value scores = net.step("MatMul", {net.step("Mul", {queries, scale}), keys});
  // Keras 3 has two routes, which differ for a query that may see nothing.
  const bool may_be_zero =
      net.release().softmax_may_be_zero() && (gives_scores || call.flag("dropout"));
  if (call.is_training() && call.flag("dropout")) call.lack({"`training = TRUE`"});
  const Value weights = masked_softmax(net, scores, mask, -1, may_be_zero);

  Value mixed = net.transpose(net.step("MatMul", {weights, values}), {0, 2, 1, 3});
  if (rank > 3) {
    const Value sizes = net.sizes_of(net.plain(inputs[0]), 0, rank - 1);
    mixed = net.step("Reshape", {mixed, net.concat({sizes, net.sizes_of(mixed, 2, 4)}, 0)});
  }
  const Json& last_sizes = call.layer["output_shape"];
  Shape shape = last_sizes.is_null() ? Shape{kOpenSize} : list_of(last_sizes);
  shape.insert(shape.begin(), {heads, kOpenSize});
  Flow y = projection(call, 3, mixed, 2, shape);
  y.mask = query_mask(call, inputs[0]);
  for (size_t i = 0; takes_masks(call) && i < inputs.size(); ++i) net.take_mask(inputs[i]);
  return gives_scores ? Flows{y, weights} : Flows{y};
}

// The scale is a weight for each feature in AdditiveAttention, and one number in Attention.
Value pair_scores(const Call& call, const Value& query, const Value& key) {
  Network& net = call.net;
  const bool is_additive = call.layer.kind == "AdditiveAttention";
  const bool has_scale = call.flag("use_scale");
  const auto scaled = [&](const Value& x) {
    const Shape shape = is_additive ? Shape{kOpenSize} : Shape{};
    return has_scale ? net.step("Mul", {x, call.weight("scale", 0, shape)}) : x;
  };
  const std::string mode = call.text("score_mode", "dot");
  if (mode != "dot" && mode != "concat") call.lack({"the mode ", quote(mode)});
  if (!is_additive && mode == "dot")
    return scaled(net.step("MatMul", {query, net.swap_axes(key, -1, -2)}));
  const Value sums = net.step("Add", {net.unsqueeze(query, {-2}), net.unsqueeze(key, {-3})});
  if (is_additive) return net.reduce("ReduceSum", scaled(net.step("Tanh", {sums})), {-1}, false);
  return net.step("Mul", {net.reduce("ReduceSum", net.step("Tanh", {scaled(sums)}), {-1}, false),
                          call.weight("score_weight", has_scale ? 1 : 0, {})});
}

Flows single_head(const Call& call) {
  Network& net = call.net;
  // A user's own layer may have this name too.
  if (call.layer["use_scale"].is_null()) refuse({"the custom layer " + shown_kind(call.layer)});
  if (call.is_training() && call.flag("dropout")) call.lack({"`training = TRUE`"});
  const Flows inputs = call.masked_inputs();
  if (inputs.size() != 2 && inputs.size() != 3) call.lack({inputs.size(), " inputs"});
  const Value query = net.plain(net.floats(inputs[0]));
  const Value value = net.plain(net.floats(inputs[1]));
  const Value scores = pair_scores(call, query, net.plain(net.floats(inputs.back())));
  Visibility visible(net);
  visible.narrow_keys(inputs[1].mask);
  if (call.flag("use_causal_mask") || call.flag("causal")) {
    if (net.rank_of(query) != 3) call.lack({"a causal mask on several axes"});
    visible.make_causal(query, value);
  }
  const Value weights =
      masked_softmax(net, scores, visible.mask(), -1, net.release().attention_may_be_zero());
  Flow y = net.step("MatMul", {weights, value});
  y.mask = inputs[0].mask;
  if (!y.mask.empty())
    y.value = net.step("Where", {net.unsqueeze(y.mask, {-1}), y.value, net.number(0)});
  if (net.release().lists_drop_masks()) y.mask.clear();
  return call.flag("return_attention_scores") ? Flows{y, weights} : Flows{y};
}

}  // namespace attention

void declare_attention(Translators& table) {
  const std::string shared = "dropout use_causal_mask return_attention_scores ";
  table.add("MultiHeadAttention GroupedQueryAttention GroupQueryAttention",
            {shared + "num_heads key_dim value_dim head_dim num_query_heads num_key_value_heads "
                      "use_bias output_shape attention_axes flash_attention softmax_robust_masking "
                      "query_shape key_shape value_shape value key attention_mask query_mask "
                      "key_mask value_mask",
             attention::multi_head,
             [](const Layer& layer) { return WeightCounts{4 * with_bias<1>(layer).learned}; }});
  table.add(
      "Attention AdditiveAttention",
      {shared + "use_scale score_mode causal", attention::single_head, [](const Layer& layer) {
         return WeightCounts{(layer.flag("use_scale") ? 1U : 0U) +
                             (has_text(layer["score_mode"], "concat") ? 1U : 0U)};
       }});
}

}  // namespace ferry::formats::keras
