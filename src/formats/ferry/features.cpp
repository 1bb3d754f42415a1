#include "formats/ferry/features.h"

#include <algorithm>

#include "formats/ferry/model_json.h"
#include "ops/operator.h"

namespace ferry::formats {
namespace {

// R's encoders say when a file requires one of these.
constexpr std::string_view kEncoderFeatures[] = {
    "features.inputs",  //
    "formula.categories",
    "formula.comparisons",
    "formula.constants",
    "formula.dates",
    "formula.indicators",
    "formula.intervals",
    "formula.levels",
    "formula.matrices",
    "formula.missing",
    "formula.splines",
    "image.column",
    "image.convention",
    "image.filter",
    "image.orient",
    "image.stretch_to",
    "recipe",
    "text",
};

// The operators of ferry 0.1.0, which need no mention.
constexpr std::string_view kFirstOperators =
    "Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization "
    "Cast CastLike Ceil Celu Clip Compress Concat Constant ConstantOfShape Conv ConvTranspose Cos "
    "Cosh CumSum DepthToSpace Div Dropout Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor "
    "GRU Gather GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalMaxPool Greater "
    "GreaterOrEqual GroupNormalization HardSigmoid HardSwish Hardmax Identity If "
    "InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual Log "
    "LogSoftmax LpNormalization LpPool MatMul Max MaxPool Mean MeanVarianceNormalization Min Mish "
    "Mod Mul Neg NonZero Not OneHot Or PRelu Pad Pow RMSNormalization RNN Range Reciprocal "
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare Relu Reshape Resize ReverseSequence Round Scatter ScatterElements "
    "ScatterND Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax Softplus Softsign "
    "SpaceToDepth Split Sqrt Squeeze Sub Sum Swish Tan Tanh ThresholdedRelu Tile TopK Transpose "
    "Trilu Unsqueeze Upsample Where Xor ai.onnx.ml.ArrayFeatureExtractor ai.onnx.ml.Scaler ";

constexpr std::string_view kOperatorPrefix = "operator.";
constexpr std::string_view kTypePrefix = "type.";
constexpr std::string_view kLongLists = "graph.long_lists";
constexpr std::string_view kSequencePorts = "graph.sequences";

void note_type(DType type, std::set<std::string>& features) {
  if (type > DType::boolean) features.insert(cat({kTypePrefix, name_of(type)}));
}

void note_graph(const Graph& graph, std::set<std::string>& features) {
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *ports) {
      note_type(port.dtype, features);
      if (!port.is_plain()) features.emplace(kSequencePorts);
    }
  }
  for (const auto& weight : graph.weights) note_type(weight.second.dtype(), features);
  for (const Node& node : graph.nodes) {
    if (!is_in_first_release(node)) features.insert(cat({kOperatorPrefix, node.op}));
    if (node.op == "Cast")
      note_type(dtype_of_onnx_code(node.integer("to", 0)).value_or(DType::f32), features);
    if (node.has("value_string") || node.has("value_strings")) note_type(DType::string, features);
    for (const auto& [name, attribute] : node.attributes) {
      note_type(attribute.tensor.dtype(), features);
      if (is_long_list(node, attribute)) features.emplace(kLongLists);
      if (attribute.graph) note_graph(*attribute.graph, features);
    }
  }
}

}  // namespace

bool is_in_first_release(const Node& node) { return ops::is_one_of(node, kFirstOperators); }

std::set<std::string> features_of(const Graph& graph) {
  std::set<std::string> features;
  note_graph(graph, features);
  return features;
}

std::vector<std::string> features_of(const Model& model) {
  const Json& stated = model.annotations["requires"];
  std::vector<std::string> all = stated.is_null() ? std::vector<std::string>() : stated.strings();
  const std::set<std::string> of_graph = features_of(model.graph);
  all.insert(all.end(), of_graph.begin(), of_graph.end());
  return all;
}

bool is_known_feature(std::string_view feature) {
  if (starts_with(feature, kTypePrefix))
    return dtype_named(feature.substr(kTypePrefix.size())).has_value();
  if (starts_with(feature, kOperatorPrefix)) {
    const std::vector<ops::Operator>& all = ops::all_operators();
    return std::any_of(all.begin(), all.end(), [&](const ops::Operator& op) {
      return feature.substr(kOperatorPrefix.size()) == op.name;
    });
  }
  return feature == kLongLists || feature == kSequencePorts ||
         std::find(std::begin(kEncoderFeatures), std::end(kEncoderFeatures), feature) !=
             std::end(kEncoderFeatures);
}

}  // namespace ferry::formats
