#include "training/weights.h"

#include <algorithm>

#include "core/progress.h"
#include "ops/operator.h"
#include "training/patterns.h"
#include "training/sources.h"

namespace ferry::training {
namespace {

struct LayerRow {
  const char* operators;
  std::string_view roles;  // for each input, a Role or '-'
};

constexpr const char* kConvolutions = "Conv ConvTranspose com.microsoft.FusedConv";

constexpr LayerRow kLayerRows[] = {
    {kConvolutions, "-kb"},
    {"Gemm MatMul com.microsoft.FusedGemm com.microsoft.GemmFastGelu com.microsoft.FusedMatMul "
     "com.microsoft.TransposeMatMul com.microsoft.Attention",
     "kkb"},
    {"DeformConv", "-k-b"},
    {"Einsum", "kkkk"},
    {"RNN GRU LSTM", "-rrr---r"},
    {"Gather", "e"},
    {"PRelu", "-l"},
    {"BatchNormalization", "-szmv"},
    {"LayerNormalization GroupNormalization InstanceNormalization RMSNormalization "
     "SimplifiedLayerNormalization",
     "-sz"},
    {"com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization",
     "--szz"},
    {"com.microsoft.EmbedLayerNormalization", "--eeesz"},
    {"com.microsoft.BiasGelu com.microsoft.FastGelu com.microsoft.BiasSplitGelu "
     "com.microsoft.BiasAdd",
     "-z"},
    {"com.microsoft.MultiHeadAttention", "---z"},
};

constexpr const char* kQuantised = "is quantised";

int64_t long_axes(const Shape& shape) {
  return std::count_if(shape.begin(), shape.end(), [](int64_t size) { return size > 1; });
}

// Whether it is ones or zeros that PyTorch's newer exporter made, and named, itself.
bool is_filler(const std::string& name, const Tensor& tensor) {
  const auto is_named = [&](const char* prefix) { return starts_with(name, prefix); };
  return (is_named("val_") || is_named("zeros") || is_named("ones") || is_named("full")) &&
         is_uniform(tensor);
}

class WeightFinder {
 public:
  explicit WeightFinder(const Lineage& lineage) : lineage_(lineage) {
    for (const auto& weight : lineage.graph().weights)
      stores_weights_ |= is_float(weight.second.dtype()) && long_axes(weight.second.shape()) > 1;
    for (auto node = lineage.nodes().rbegin(); node != lineage.nodes().rend(); ++node)
      mark_early(**node);
  }

  Learnt run() {
    for (const Node* node : lineage_.nodes()) {
      const size_t before = found_.weights.size();
      visit(*node);
      if (found_.weights.size() > before || reads_any(*node, late_))
        late_.insert(node->outputs.begin(), node->outputs.end());
      progress::beat();
    }
    return std::move(found_);
  }

 private:
  // A kernel or a scale, whose bias may follow in a node of its own.
  struct Unbiased {
    Weight bias;
    int64_t width;
  };

  bool is_fixed(const std::string& value) const {
    return !value.empty() && !lineage_.has_data(value) && late_.count(value) == 0;
  }

  void mark_early(const Node& node) {
    const auto is_fixed_input = [&](const std::string& name) { return is_fixed(name); };
    const auto is_early = [&](const std::string& name) { return early_.count(name) > 0; };
    const bool has_weights = ops::row_for(node, kLayerRows) != nullptr &&
                             !ops::is_one_of(node, "Gather") &&
                             std::any_of(node.inputs.begin(), node.inputs.end(), is_fixed_input);
    if (!has_weights && std::none_of(node.outputs.begin(), node.outputs.end(), is_early)) return;
    for (const std::string& name : operands_of(node)) {
      if (!name.empty()) early_.insert(name);
    }
  }

  // As its layer sees it, if that is known.
  Shape shape_of(const std::string& operand) const {
    if (const TensorType* type = lineage_.find_type(operand)) return type->shape;
    const std::vector<Source> sources = sources_of(lineage_, operand);
    return sources.empty() ? Shape{} : sources[0].tensor->shape();
  }

  void visit(const Node& node) {
    if (const char* reason = obstacle_in(node)) {
      found_.obstacles.push_back({&node, reason});
    } else if (const LayerRow* row = ops::row_for(node, kLayerRows)) {
      visit_layer(node, row->roles.substr(0, node.inputs.size()));
    } else if (ops::is_one_of(node, "Add Sub Mul")) {
      for (size_t side = 0; side < (ops::is_one_of(node, "Sub") ? 1U : 2U); ++side) {
        if (is_fixed(node.inputs[side]) && !is_fixed(node.inputs[1 - side]))
          visit_arithmetic(node, side);
      }
    } else if (ops::is_one_of(node, "Concat") && !is_fixed_result(node) && is_early(node)) {
      for (const std::string& part : node.inputs) take(node, part, {{}, Role::position, {}}, true);
    }
  }

  bool is_early(const Node& node) const { return early_.count(node.outputs[0]) > 0; }

  bool is_fixed_result(const Node& node) const {
    return !lineage_.has_data(node.outputs[0]) && !reads_any(node, late_);
  }

  const char* obstacle_in(const Node& node) const {
    const ops::Operator& op = ops::operator_of(node);
    if (op.splits) return "is made of trees";
    if (ops::is_one_of(node,
                       "ai.onnx.ml.LinearClassifier ai.onnx.ml.LinearRegressor "
                       "ai.onnx.ml.SVMClassifier ai.onnx.ml.SVMRegressor"))
      return "keeps its coefficients as settings";
    const bool reads_codes =
        std::any_of(node.inputs.begin(), node.inputs.end(), [&](const std::string& name) {
          const Tensor* codes = lineage_.stored(name);
          return codes != nullptr && codes->rank() > 1 && codes->dtype() != DType::boolean &&
                 bits_of(codes->dtype()) <= 8;
        });
    // A mask of bytes is only sliced and cast.
    const bool computes = op.kind != ops::Kind::moves && !ops::is_one_of(node, kForms);
    return op.quantizes || op.kind == ops::Kind::codes || (reads_codes && computes) ? kQuantised
                                                                                    : nullptr;
  }

  void visit_layer(const Node& node, std::string_view roles) {
    std::optional<Unbiased> kernel;
    const size_t before = found_.weights.size();
    for (size_t i = 0; i < roles.size(); ++i) {
      const std::string& operand = node.inputs[i];
      if (roles[i] == '-' || !is_fixed(operand)) continue;
      Weight weight{{}, static_cast<Role>(roles[i]), {}};
      if (weight.role == Role::kernel) {
        if (auto taken = take_kernel(node, i)) kernel = std::move(taken);
      } else if (weight.role == Role::bias) {
        if (kernel && take_bias(node, operand, *kernel)) kernel.reset();
      } else if (weight.role == Role::embedding) {
        take_embedding(node, operand);
      } else {
        if (weight.role == Role::recurrent) weight.fan_in = hidden_size(node);
        if (weight.role == Role::mean && found_.weights.size() == before) hold_shift(node);
        const bool is_affine = weight.role == Role::scale || weight.role == Role::shift;
        if (!is_affine || !is_idle(node, operand)) take(node, operand, weight, false);
      }
    }
    if (kernel) unbiased_[node.outputs[0]] = *kernel;
  }

  int64_t hidden_size(const Node& node) const {
    const Shape shape = shape_of(node.inputs[2]);
    return shape.empty() ? 1 : shape.back();
  }

  // A norm that learns nothing still has ones and zeros. So has the instance norm, between two
  // reshapes, that PyTorch writes for a group norm.
  bool is_idle(const Node& norm, const std::string& operand) const {
    const Tensor* tensor = lineage_.stored(operand);
    const bool is_of_groups = ops::is_one_of(norm, "InstanceNormalization") &&
                              lineage_.maker(norm.inputs[0], "Reshape") != nullptr;
    return tensor != nullptr && (is_of_groups ? is_uniform(*tensor) : is_filler(operand, *tensor));
  }

  void hold_shift(const Node& node) {
    if (lineage_.stored(node.inputs[2]) != nullptr)
      found_.weights.push_back({node.inputs[2], Role::held, {node.shown_name()}});
  }

  std::optional<Unbiased> take_kernel(const Node& node, size_t input) {
    const Shape shape = shape_of(node.inputs[input]);
    const int64_t count = element_count(shape);
    const bool is_usual = input == 1 && !ops::is_one_of(node, "Einsum");
    // Elsewhere, a vector is more likely a list of frequencies.
    if (shape.empty() || count == 0 || (!is_usual && long_axes(shape) < 2)) return std::nullopt;
    Weight weight{{}, Role::kernel, {}, node.outputs[0], shape.back()};
    if (ops::is_one_of(node, kConvolutions) || ops::is_one_of(node, "DeformConv")) {
      weight.fan_in = count / shape[0];
    } else if (is_usual && shape.size() > 1 && node.integer("transB", 0) == 0) {
      weight.fan_in = shape[shape.size() - 2];
    }
    if (!take(node, node.inputs[input], weight, false)) return std::nullopt;
    const int64_t width = ops::is_one_of(node, "ConvTranspose") && shape.size() > 1
                              ? shape[1] * node.integer("group", 1)
                              : count / weight.fan_in;
    weight.role = Role::bias;
    return Unbiased{weight, width};
  }

  bool take_bias(const Node& node, const std::string& operand, const Unbiased& layer) {
    return element_count(shape_of(operand)) == layer.width &&
           take(node, operand, layer.bias, false);
  }

  void take_embedding(const Node& node, const std::string& operand) {
    const Tensor* table = lineage_.stored(before_forms(lineage_, operand));
    if (table == nullptr || table->rank() != 2 || table->count() == 0 ||
        !is_float(table->dtype()) || node.integer("axis", 0) != 0)
      return;
    Weight weight{{}, Role::embedding, {}};
    if (ops::is_one_of(node, "Gather") && table == lineage_.stored(operand))
      weight.padding_row = padding_row(*table);
    take(node, operand, weight, true);
  }

  // Before the first layer such a step standardises the input, and after the last it scales the
  // output. Those do not train.
  void visit_arithmetic(const Node& node, size_t side) {
    const std::string& operand = node.inputs[side];
    const std::string& other = node.inputs[1 - side];
    const Shape shape = shape_of(operand);
    const bool is_inner = late_.count(other) > 0 && is_early(node);
    if (ops::is_one_of(node, "Mul")) {
      const bool follows_norm = is_normalized(other);
      if ((follows_norm ? long_axes(shape) > 0 : is_inner && long_axes(shape) == 1) &&
          take(node, operand, {{}, Role::scale, {}}, !follows_norm))
        unbiased_[node.outputs[0]] = {{{}, Role::shift, {}}, element_count(shape)};
      return;
    }
    const auto layer = unbiased_.find(before_forms(lineage_, other));
    if (layer != unbiased_.end() && take_bias(node, operand, layer->second)) return;
    const bool is_table = long_axes(shape) > 1;
    if (is_inner || (is_table && before_forms(lineage_, operand).find("pos") != std::string::npos))
      take(node, operand, {{}, is_table ? Role::position : Role::shift, {}}, true);
  }

  bool is_normalized(const std::string& value) const {
    const std::string origin = before_forms(lineage_, value);
    if (const Node* norm = lineage_.maker(origin, "InstanceNormalization LayerNormalization"))
      return std::none_of(found_.weights.begin(), found_.weights.end(), [&](const Weight& weight) {
        return weight.layers[0] == norm->shown_name();
      });
    const Node* quotient = lineage_.maker(origin, "Div Mul Reciprocal");
    return quotient != nullptr && is_spread(quotient->inputs.back(), 3);
  }

  // Whether the value is the root of something in the data, or one over that.
  bool is_spread(const std::string& value, int steps) const {
    const Node* node = lineage_.maker(before_forms(lineage_, value));
    if (node == nullptr || !lineage_.has_data(value) || steps == 0) return false;
    if (ops::is_one_of(*node, "Sqrt ReduceL2")) return true;
    const bool is_inverse = ops::is_one_of(*node, "Div") && !lineage_.has_data(node->inputs[0]);
    return (is_inverse || ops::is_one_of(*node, "Reciprocal Add Max Clip Expand")) &&
           is_spread(node->inputs[is_inverse ? 1 : 0], steps - 1);
  }

  // With `is_doubtful`, the operand's place alone does not show that it was learnt.
  bool is_constant(const Source& source, Role role, bool is_doubtful) const {
    const Tensor& tensor = *source.tensor;
    is_doubtful |= source.is_combined;
    if (tensor.rank() == 0 || tensor.count() < (is_doubtful || source.is_repeated ? 2 : 1))
      return true;
    if (role == Role::mean || role == Role::variance) return false;
    // An exporter that stores weights as such keeps Constant nodes for constants.
    if (stores_weights_ && lineage_.maker(source.name) != nullptr &&
        (is_doubtful || source.name.find("Constant") != std::string::npos))
      return true;
    return is_doubtful && (is_filler(source.name, tensor) || is_designed(tensor));
  }

  // False if none of the operand's sources was learnt.
  bool take(const Node& node, const std::string& operand, Weight weight, bool is_doubtful) {
    if (!is_fixed(operand)) return false;
    bool is_taken = false;
    for (const Source& source : sources_of(lineage_, operand)) {
      if (!is_float(source.tensor->dtype())) {
        if (weight.role == Role::kernel && source.is_combined && source.tensor->rank() > 1)
          found_.obstacles.push_back({&node, kQuantised});
        continue;
      }
      if (is_constant(source, weight.role, is_doubtful)) continue;
      if (!is_outermost(source.name)) {
        found_.obstacles.push_back({&node, "keeps its weights inside a loop or a branch"});
        continue;
      }
      weight.name = source.name;
      weight.layers = source.layers;
      weight.layers.insert(weight.layers.begin(), node.shown_name());
      found_.weights.push_back(weight);
      is_taken = true;
    }
    return is_taken;
  }

  bool is_outermost(const std::string& name) const {
    const Graph& graph = lineage_.graph();
    const Node* maker = lineage_.maker(name);
    return graph.weights.count(name) > 0 ||
           std::any_of(graph.nodes.begin(), graph.nodes.end(),
                       [&](const Node& node) { return &node == maker; });
  }

  const Lineage& lineage_;
  bool stores_weights_ = false;
  Names early_;  // values that a layer with weights comes after
  Names late_;   // values that come after a learnt weight
  std::unordered_map<std::string, Unbiased> unbiased_;
  Learnt found_;
};

}  // namespace

Learnt find_learnt(const Lineage& lineage) { return WeightFinder(lineage).run(); }

}  // namespace ferry::training
