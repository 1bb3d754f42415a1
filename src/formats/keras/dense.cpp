// Dense layers, embeddings, and the layers that do nothing at inference.
#include "formats/keras/translators.h"

namespace ferry::formats::keras {
namespace dense {

Flows dense(const Call& call) {
  Network& net = call.net;
  const Value x = net.plain(net.floats(call.input()));
  const int64_t units = call.size("units");
  const Value bias = call.flag("use_bias", true) ? call.weight("bias", 1, {units}) : "";
  return {activate(call, project(net, x, 1, "kernel", call.stored(0, {kOpenSize, units}), bias))};
}

// How many axes an equation such as "abc,cde->abde" sums over, if it is a product of matrices.
std::optional<int64_t> summed_axes(std::string_view equation) {
  const size_t comma = equation.find(',');
  const size_t arrow = equation.find("->");
  if (arrow == std::string_view::npos || comma > arrow) return std::nullopt;
  const std::string_view input = equation.substr(0, comma);
  const std::string_view kernel = equation.substr(comma + 1, arrow - comma - 1);
  for (size_t count = 1; count < kernel.size() && count < input.size(); ++count) {
    if (ends_with(input, kernel.substr(0, count)) &&
        equation.substr(arrow + 2) ==
            cat({input.substr(0, input.size() - count), kernel.substr(count)}) &&
        input.substr(0, input.size() - count).find_first_of(kernel) == std::string_view::npos)
      return count;
  }
  return std::nullopt;
}

Flows einsum_dense(const Call& call) {
  Network& net = call.net;
  const Value x = net.plain(net.floats(call.input()));
  const std::string equation = call.layer.config->at("equation").string();
  const auto as_stored = [&](size_t i) { return call.stored(i, call.layer.weights.at(i).shape()); };
  if (call.layer.weights.empty()) fail_weight_count(call.layer, 1, 0);
  const std::optional<int64_t> count = summed_axes(equation);
  Value y = count ? project(net, x, *count, "kernel", as_stored(0), "")
                  : net.step("Einsum", {x, net.weight("kernel", as_stored(0))},
                             {{"equation", Attribute::of_string(equation)}});
  if (call.layer.weights.size() > 1) y = net.step("Add", {y, net.weight("bias", as_stored(1))});
  return {activate(call, y)};
}

Flows embedding(const Call& call) {
  Network& net = call.net;
  const Value ids = net.plain(call.input());
  const Value table =
      call.weight("embeddings", 0, {call.size("input_dim"), call.size("output_dim")});
  const Value indices = net.with_type(ids, DType::i64).value;
  Flow y = net.step("Gather", {table, indices});
  if (call.flag("mask_zero"))
    y.mask = net.step("Not", {net.step("Equal", {indices, net.integer(0)})});
  return {y};
}

Flows masking(const Call& call) {
  Network& net = call.net;
  const Value x = net.plain(net.floats(call.input()));
  const Value same = net.step("Equal", {x, net.number(call.real("mask_value", 0))});
  const Value is_kept = any_along(net, net.step("Not", {same}), {-1}, true);
  Flow y = net.step("Where", {is_kept, x, net.number(0)});
  y.mask = net.squeeze(is_kept, {-1});
  return {y};
}

Flows identity(const Call& call) {
  Flows flows = call.inputs();
  for (size_t i = 0; call.net.version() < 3 && i < flows.size(); ++i) flows[i].mask.clear();
  return flows;
}

Flows noise(const Call& call) {
  if (call.is_training() && call.real("rate stddev", 1) != 0) call.lack({"`training = TRUE`"});
  Flow y = call.input();
  // Only plain dropout has an operator, for training to find.
  if (call.layer.kind == "Dropout" && call.layer["noise_shape"].is_null() &&
      is_float(call.net.type_of(y)))
    y.value = call.net.step("Dropout", {y.value, call.net.number(call.real("rate", 0))});
  return {y};
}

}  // namespace dense

Value project(Network& net, Value x, int64_t count, const char* role, const Tensor& kernel,
              const Value& bias) {
  const Shape& sizes = kernel.shape();
  const int64_t kept = net.rank_of(x) - count;
  if (kept < 1 || kernel.rank() <= count)
    fail(ErrorKind::input, {"Its weights do not suit shape ", format_shape(net.shape_of(x)), "."});
  const Shape matrix{size_between(sizes, 0, count), size_between(sizes, count, sizes.size())};
  const auto with_last = [&](Shape last) {
    last.insert(last.begin(), kept, 0);
    return last;
  };
  const Value weights = net.weight(role, kernel.reshaped(matrix));
  if (count > 1) x = net.reshape(x, with_last({matrix[0]}));
  Value y;
  if (kept == 1 && !bias.empty()) {
    y = net.step("Gemm", {x, weights, bias});
  } else {
    y = net.step("MatMul", {x, weights});
    if (!bias.empty()) y = net.step("Add", {y, bias});
  }
  return kernel.rank() == count + 1
             ? y
             : net.reshape(y, with_last({sizes.begin() + count, sizes.end()}));
}

void declare_dense(Translators& table) {
  const auto einsum_counts = [](const Layer& layer) {
    return WeightCounts{layer["bias_axes"].is_null() ? 1U : 2U};
  };
  table.add("Dense", {"units activation use_bias", dense::dense, with_bias<1>, true});
  table.add("EinsumDense",
            {"equation output_shape activation bias_axes", dense::einsum_dense, einsum_counts});
  table.add("Embedding", {"output_dim mask_zero input_length", dense::embedding,
                          [](const Layer&) { return WeightCounts{1}; }});
  table.add("Masking", {"mask_value", dense::masking});
  table.add(
      "Dropout SpatialDropout1D SpatialDropout2D SpatialDropout3D AlphaDropout "
      "GaussianDropout GaussianNoise",
      {"rate noise_shape stddev data_format", dense::noise, nullptr, true});
  table.add("ActivityRegularization", {"l1 l2", [](const Call& call) { return call.inputs(); }});
  table.add("Identity", {"", dense::identity});
}

}  // namespace ferry::formats::keras
