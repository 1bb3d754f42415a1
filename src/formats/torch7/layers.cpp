// Dense layers, tables, scaling and normalisation.
#include <cmath>

#include "core/error.h"
#include "formats/torch7/translation.h"

namespace ferry::formats::torch7 {
namespace {

Flow linear(Translation& net, const Module& module, const Flow& x) {
  const Shape shape = net.weight_tensor(module, "weight").shape();
  if (shape.size() != 2) fail(ErrorKind::format, {"Its weight is not a matrix."});
  const std::string value = net.value_of(x);
  const std::string weight = net.weight(module, "weight");
  const std::string bias = net.bias(module, shape[0]);
  // One example may itself be a matrix, with a row for each step.
  if (net.is_for_one() && x->rank == 3) {
    const std::string product =
        net.layer(module.name(), "MatMul", {value, net.transpose(weight, {1, 0})});
    return tensor_flow(bias.empty() ? product : net.step("Add", {product, bias}), 3);
  }
  return tensor_flow(
      net.layer(module.name(), "Gemm", {value, weight, bias}, {{"transB", Attribute::of_int(1)}}),
      2);
}

// Torch shortens each row that is too long as it looks it up.
Tensor with_rows_within(const Tensor& table, double most, double power) {
  std::vector<double> values = table.to_reals();
  const int64_t width = table.count() / table.shape()[0];
  for (int64_t first = 0; first < table.count(); first += width) {
    double sum = 0;
    for (int64_t i = first; i < first + width; ++i) sum += std::pow(std::fabs(values[i]), power);
    const double norm = std::pow(sum, 1 / power);
    for (int64_t i = first; i < first + width && norm > most; ++i)
      values[i] *= most / (norm + 1e-7);
  }
  return Tensor::of_reals(table.dtype(), table.shape(), values);
}

Flow lookup_table(Translation& net, const Module& module, const Flow& x) {
  const Tensor table = net.weight_tensor(module, "weight");
  if (module.flag("maxNorm"))
    net.replace_weight(module,
                       with_rows_within(table, module.real("maxNorm"), module.real("normType", 2)));
  // Indices count from 1. Any below that is sent past the end, since Gather would count back.
  const std::string given = net.cast(net.value_of(x, DType::i64), DType::i64);
  const std::string index =
      net.step("Where", {net.step("Less", {given, net.integer(1)}), net.integer(table.shape()[0]),
                         net.step("Sub", {given, net.integer(1)})});
  return tensor_flow(net.layer(module.name(), "Gather", {net.weight(module, "weight"), index}),
                     x->rank.value_or(2) + 1);
}

// The weight is one number, or is broadcast, or has an element for each of an example's.
Flow scale_or_shift(Translation& net, const Module& module, const Flow& x) {
  const bool adds = ends_with(module.kind(), "Add");
  const char* key = adds ? "bias" : "weight";
  const Tensor tensor = net.weight_tensor(module, key);
  const std::string value = net.value_of(x);
  std::string weight = net.weight(module, key, tensor.count() == 1 ? Shape{} : tensor.shape());
  const bool is_flat =
      x->rank ? tensor.rank() < *x->rank - 1 || tensor.rank() > *x->rank : tensor.rank() == 1;
  if (tensor.count() > 1 && is_flat)
    weight = net.step("Reshape", {weight, net.sizes_of(value, 1, INT32_MAX)});
  return tensor_flow(net.layer(module.name(), adds ? "Add" : "Mul", {value, weight}), x->rank);
}

Flow prelu(Translation& net, const Module& module, const Flow& x) {
  const int64_t count = net.weight_tensor(module, "weight").count();
  Shape shape(count == 1 ? 1 : std::max<int64_t>(Translation::rank_of(x) - 1, 1), 1);
  shape[0] = count;
  const std::string slopes = net.weight(module, "weight", shape);
  return tensor_flow(net.layer(module.name(), "PRelu", {net.value_of(x), slopes}), x->rank);
}

Flow batch_norm(Translation& net, const Module& module, const Flow& x) {
  const int64_t channels = module.weight("running_mean").count();
  const auto vector = [&](const char* key, double fill) {
    const Object& field = module.object[key];
    return field.array && !field.array->shape.empty()
               ? net.weight(module, key, Shape{channels})
               : net.numbers(std::vector<double>(channels, fill));
  };
  // Before version 2, the file has 1 / sqrt(variance + eps) in place of the variance.
  const bool is_old = !module.has("running_var");
  std::vector<double> variances = module.weight(is_old ? "running_std" : "running_var").to_reals();
  for (double& value : variances) value = is_old ? 1 / (value * value) : value;
  const std::string y =
      net.layer(module.name(), "BatchNormalization",
                {net.value_of(x), vector("weight", 1), vector("bias", 0), vector("running_mean", 0),
                 net.numbers(variances, DType::f64)},
                {{"epsilon", Attribute::of_real(is_old ? 0 : module.real("eps", 1e-5))}});
  return tensor_flow(y, starts_with(module.kind(), "Spatial") ? 4 : x->rank);
}

Flow instance_norm(Translation& net, const Module& module, const Flow& x) {
  return tensor_flow(
      net.layer(module.name(), "InstanceNormalization",
                {net.value_of(x), net.weight(module, "weight"), net.weight(module, "bias")},
                {{"epsilon", Attribute::of_real(module.real("eps", 1e-5))}}),
      4);
}

Flow normalize(Translation& net, const Module& module, const Flow& x) {
  const double power = module.real("p");
  const std::string value = net.value_of(x);
  const std::string sizes = net.step("Abs", {value});
  const std::string total =
      std::isinf(power) ? net.reduce("ReduceMax", sizes)
                        : net.reduce("ReduceSum", net.step("Pow", {sizes, net.scalar(power)}));
  std::string norm = net.step("Add", {total, net.scalar(module.real("eps", 1e-10))});
  if (!std::isinf(power)) norm = net.step("Pow", {norm, net.scalar(1 / power)});
  return tensor_flow(net.layer(module.name(), "Div", {value, norm}), x->rank);
}

Flow response_norm(Translation& net, const Module& module, const Flow& x) {
  if (module.integer("size") % 2 == 0) module.refuse({"of an even size"});
  return tensor_flow(
      net.layer(module.name(), "LRN", {net.value_of(x)},
                {{"size", Attribute::of_int(module.integer("size"))},
                 {"alpha", Attribute::of_real(module.real("alpha"))},
                 {"beta", Attribute::of_real(module.real("beta"))},
                 {"bias", Attribute::of_real(module.real("K", module.real("k", 1)))}}),
      4);
}

// These weigh each pixel's neighbours in all channels, and correct for the zeros past the edges.
Flow local_norm(Translation& net, const Module& module, const Flow& x) {
  if (module.is_cudnn()) module.refuse({"as a module"});
  const auto estimate = [&](const char* estimator, const std::string& image) {
    Flow y = tensor_flow(image, 4);
    for (const Module& child : module.part(estimator).children()) {
      // Broadcasting repeats the one channel.
      if (child.kind() != "Replicate") y = net.apply(child, y);
    }
    net.begin_part(module.name());
    return net.value_of(y);
  };
  const std::string value = net.value_of(x);
  const std::string shape = net.concat({net.integers({1}), net.sizes_of(value, 1, 4)}, 0);
  const std::string share = estimate("meanestimator", net.step("Expand", {net.scalar(1), shape}));
  const bool divides = module.kind() == "SpatialDivisiveNormalization";
  const std::string level =
      net.step("Div", {estimate(divides ? "stdestimator" : "meanestimator", value), share});
  if (!divides) return tensor_flow(net.step("Sub", {value, level}), 4);
  const Flow divisor = net.apply(module.part("thresholder"), tensor_flow(level, 4));
  return tensor_flow(net.step("Div", {value, net.value_of(divisor)}), 4);
}

Flow contrastive_norm(Translation& net, const Module& module, const Flow& x) {
  return net.apply(module.part("normalizer"), x);
}

Flow product(Translation& net, const Module& module, const Flow& x) {
  const std::vector<Flow> pair = net.items_of(x, 2);
  std::string operands[] = {net.value_of(pair[0]), net.value_of(pair[1])};
  if (module.kind() == "DotProduct") {
    const std::string terms = net.step("Mul", {operands[0], operands[1]});
    return tensor_flow(net.reduce("ReduceSum", terms, {-1}, false), 1);
  }
  if (module.flag("transA")) operands[0] = net.transpose(operands[0], {0, 2, 1});
  if (module.flag("transB")) operands[1] = net.transpose(operands[1], {0, 2, 1});
  return tensor_flow(net.layer(module.name(), "MatMul", {operands[0], operands[1]}), pair[0]->rank);
}

}  // namespace

void add_layers(Translators& table) {
  table.insert(
      table.end(),
      {{"Linear", linear},
       {"LookupTable", lookup_table},
       {"Add CAdd CMul Mul", scale_or_shift},
       {"PReLU", prelu},
       {"BatchNormalization SpatialBatchNormalization VolumetricBatchNormalization", batch_norm},
       {"InstanceNormalization", instance_norm},
       {"Normalize", normalize},
       {"SpatialCrossMapLRN", response_norm},
       {"SpatialDivisiveNormalization SpatialSubtractiveNormalization", local_norm},
       {"SpatialContrastiveNormalization", contrastive_norm},
       {"DotProduct MM", product}});
}

}  // namespace ferry::formats::torch7
