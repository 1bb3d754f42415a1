// Operators that prepare a table of features.
#include <algorithm>

#include "core/limits.h"
#include "ops/classical/scoring.h"
#include "ops/expansion.h"
#include "ops/gradients/rules.h"
#include "ops/normalization.h"

namespace ferry::ops::classical {
namespace {

using Names = std::vector<std::string>;

void require_one_or_each(const Call& call, size_t values) {
  call.require_rank(0, 1);
  if (values > 1 && static_cast<int64_t>(values) != call.shape(0).back())
    misfit({"It needs ", values, " values in each row, but got ", call.shape(0).back(), "."});
}

Carriage carry_features(const Call&, size_t rank) {
  return keeping_axes(axes_but(rank, -1, kUnknown));
}

// Two steps, each rounded as in ONNX Runtime, since a tree may split on the last bit.
Names expand_scaler(const Call& call, Expansion& graph) {
  const DType given = call.inputs[0].dtype();
  const DType type = given == DType::f64 ? given : DType::f32;
  std::string x = given == type ? graph.operand(0) : graph.cast(graph.operand(0), type);
  for (const auto& [setting, op] : {std::pair{"offset", "Sub"}, std::pair{"scale", "Mul"}}) {
    const std::vector<double> values = call.node.reals(setting);
    require_one_or_each(call, values.size());
    x = values.empty() ? graph.step("Identity", {x})
                       : graph.step(op, {x, graph.numbers(values, type)});
  }
  return {type == DType::f32 ? x : graph.cast(x, DType::f32)};
}

Types infer_imputer(const Call& call) {
  const bool takes_floats = is_float(call.inputs[0].dtype());
  const size_t values = takes_floats ? call.node.reals("imputed_value_floats").size()
                                     : call.node.integers("imputed_value_int64s").size();
  if (values == 0) misfit({"It has no values for ", name_of(call.inputs[0].dtype()), "."});
  require_one_or_each(call, values);
  return {call.inputs[0].type()};
}

template <class T>
void impute(const Tensor& input, T replaced, const std::vector<T>& values, const Tensor& output) {
  const T* x = input.data<T>();
  T* y = output.data<T>();
  const bool replaces_nan = std::isnan(static_cast<double>(replaced));
  for (int64_t i = 0; i < input.count(); ++i) {
    const bool is_missing = replaces_nan ? std::isnan(static_cast<double>(x[i])) : x[i] == replaced;
    y[i] = is_missing ? values[i % values.size()] : x[i];
  }
}

void run_imputer(const Call& call, const Outputs& out) {
  const Node& node = call.node;
  if (is_float(call.inputs[0].dtype())) {
    impute(call.inputs[0], node.real("replaced_value_float", 0), node.reals("imputed_value_floats"),
           out[0]);
  } else {
    impute(call.inputs[0], node.integer("replaced_value_int64", 0),
           node.integers("imputed_value_int64s"), out[0]);
  }
}

int64_t normalized_axis(size_t rank) { return rank == 1 ? 0 : 1; }

// MAX divides by the largest value, and not the largest magnitude, as in ONNX Runtime.
void run_normalizer(const Call& call, const Outputs& out) {
  const std::string norm = call.node.string("norm", "MAX");
  const bool takes_largest = norm == "MAX";
  const bool squares = norm == "L2";
  const Tensor input = call.inputs[0].converted(DType::f64);
  const Strands strands = strands_along(input.shape(), normalized_axis(input.rank()));
  for (int64_t strand = 0; strand < strands.count(); ++strand) {
    const double* x = input.data<double>() + strands.start(strand);
    double* y = out[0].data<double>() + strands.start(strand);
    const int64_t end = strands.length * strands.inner;
    double size = takes_largest ? x[0] : 0;
    for (int64_t i = 0; i < end; i += strands.inner)
      size =
          takes_largest ? std::max(size, x[i]) : size + (squares ? x[i] * x[i] : std::fabs(x[i]));
    if (squares) size = std::sqrt(size);
    for (int64_t i = 0; i < end; i += strands.inner) y[i] = size == 0 ? x[i] : x[i] / size;
  }
}

Names expand_binarizer(const Call& call, Expansion& graph) {
  const DType given = call.inputs[0].dtype();
  const DType type = is_float(given) ? given : DType::f32;
  const std::string x = given == type ? graph.operand(0) : graph.cast(graph.operand(0), type);
  const std::string threshold = graph.number(call.node.real("threshold", 0), type);
  return {graph.cast(graph.step("Greater", {x, threshold}), given)};
}

// Each input is cut, or padded with zeros, to its stated width.
Names expand_vectorizer(const Call& call, Expansion& graph) {
  const Ints widths = call.node.integers("inputdimensions");
  if (!widths.empty() && widths.size() != call.inputs.size())
    refuse_model({"It has ", widths.size(), " widths for ", call.inputs.size(), " inputs."});
  Names parts;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    call.require_rank(i, 1);
    const Shape& shape = call.shape(i);
    const int64_t axis = normalized_axis(shape.size());
    const int64_t width = element_count({shape.begin() + axis, shape.end()});
    const int64_t wanted = widths.empty() ? width : widths[i];
    if (wanted < 0 || wanted > limits::kElements) refuse_model({"A width is out of range."});
    std::string x = graph.step("Flatten", {graph.operand(i)}, {{"axis", Attribute::of_int(axis)}});
    if (call.inputs[i].dtype() != DType::f32) x = graph.cast(x, DType::f32);
    if (wanted != width) x = graph.step("Pad", {x, graph.integers({0, 0, 0, wanted - width})});
    parts.push_back(x);
  }
  return {graph.concat(parts, 1)};
}

}  // namespace

void declare_preparation(Table& table) {
  table.push_back(expanded("ai.onnx.ml.Binarizer", 1, {1, 1}, "threshold", expand_binarizer));
  table.push_back(expanded("ai.onnx.ml.FeatureVectorizer", 1, {1, kAnyNumber}, "inputdimensions",
                           expand_vectorizer));
  table.push_back(expanded("ai.onnx.ml.Scaler", 1, {1, 1}, "offset scale", expand_scaler));
  table.push_back(
      {"ai.onnx.ml.Imputer",
       1,
       {1, 1},
       "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64",
       Kind::computes,
       infer_imputer,
       run_imputer,
       carry_features});
  table.back().takes_missing = [](const Node& node) {
    return std::isnan(node.real("replaced_value_float", 0));
  };
  table.push_back({"ai.onnx.ml.Normalizer",
                   1,
                   {1, 1},
                   "norm",
                   Kind::computes,
                   [](const Call& call) {
                     call.require_rank(0, 1);
                     return Types{{DType::f32, call.shape(0)}};
                   },
                   run_normalizer,
                   [](const Call&, size_t rank) { return combining(rank, normalized_axis(rank)); },
                   [](const Node& node) { return unknown_choice(node, "norm", "MAX L1 L2"); }});
  table.back().differentiable_form = gradients::row_norm_in_steps;
}

}  // namespace ferry::ops::classical
