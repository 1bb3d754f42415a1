// A file may spell DynamicQuantizeLinear out, as ONNX defines it. Its minimum and maximum over the
// batch would then count as mixing. So its scale, its zero point and its codes are each taken from
// the operator itself.
#include "passes/rewrites/quantizers.h"

namespace ferry::passes {
namespace {

class SpelledOut {
 public:
  explicit SpelledOut(const NodeSite& site) : site_(site) {}

  // Each of these gives the x of which the node works out that part, or "".

  // (max(x, 0) - min(x, 0)) / 255, which something quantises by.
  std::string scale(const Node& division) const {
    const Node* range = site_.maker(division.inputs[0], "Sub");
    if (range == nullptr || !is_number(division.inputs[1], 255) ||
        !site_.uses.is_scale(division.outputs[0]))
      return "";
    const std::string x = extreme(range->inputs[0], "Max", "ReduceMax");
    return x == extreme(range->inputs[1], "Min", "ReduceMin") ? x : "";
  }

  // round(clip(0 - min(x, 0) / scale, 0, 255)), as uint8.
  std::string zero_point(const Node& cast) const {
    const Node* clip = first_maker(site_.maker(cast.inputs[0], "Round"), "Clip");
    const Node* negation = first_maker(clip, "Sub");
    if (negation == nullptr || cast.integer("to") != onnx_code_of(DType::u8) ||
        clip->inputs.size() != 3 || !is_number(clip->inputs[1], 0) ||
        !is_number(clip->inputs[2], 255) || !is_number(negation->inputs[0], 0))
      return "";
    const Node* division = site_.maker(negation->inputs[1], "Div");
    if (division == nullptr) return "";
    const std::string x = extreme(division->inputs[0], "Min", "ReduceMin");
    return x == dynamically_quantized(site_, division->inputs[1], 1) ? x : "";
  }

  std::string codes(const Node& quantizer) const {
    const std::vector<std::string>& inputs = quantizer.inputs;
    const bool agree = inputs.size() == 3 && !quantizer.has("precision") &&
                       inputs[0] == dynamically_quantized(site_, inputs[1], 1) &&
                       inputs[0] == dynamically_quantized(site_, inputs[2], 2);
    return agree ? inputs[0] : "";
  }

 private:
  bool is_number(const std::string& value, double number) const {
    const Tensor* weight = site_.weight(value);
    return weight != nullptr && weight->rank() == 0 && weight->dtype() == DType::f32 &&
           weight->to_reals()[0] == number;
  }

  const Node* first_maker(const Node* node, std::string_view op) const {
    return node == nullptr ? nullptr : site_.maker(node->inputs[0], op);
  }

  // For the least or the greatest of all of x and zero.
  std::string extreme(const std::string& value, const char* op, const char* reduction) const {
    const Node* bounded = site_.maker(value, op);
    if (bounded == nullptr || bounded->inputs.size() != 2) return "";
    const size_t side = is_number(bounded->inputs[0], 0) ? 1 : 0;
    const Node* all = site_.maker(bounded->inputs[side], reduction);
    const bool is_whole = all != nullptr && all->inputs.size() == 1 && !all->has("axes") &&
                          all->integer("keepdims", 1) == 0 &&
                          all->integer("noop_with_empty_axes", 0) == 0;
    return is_whole && is_number(bounded->inputs[1 - side], 0) ? all->inputs[0] : "";
  }

  const NodeSite& site_;
};

std::optional<Patch> join_dynamic_scale(const NodeSite& site) {
  const Node& node = site.call.node;
  const SpelledOut parts(site);
  const size_t output = ops::is_one_of(node, "Div") ? 1 : ops::is_one_of(node, "Cast") ? 2 : 0;
  const std::string x = output == 1   ? parts.scale(node)
                        : output == 2 ? parts.zero_point(node)
                                      : parts.codes(node);
  if (x.empty()) return std::nullopt;
  std::vector<std::string> outputs;
  while (outputs.size() < output)
    outputs.push_back(site.unused_name(cat({node.outputs[0], "/", outputs.size()})));
  outputs.push_back(node.outputs[0]);
  return Patch{{{node.name, "DynamicQuantizeLinear", 11, {x}, outputs, {}}}};
}

}  // namespace

extern const Rewrite kJoinDynamicScale{"join_dynamic_scale",
                                       "Joined the steps that take a scale over the batch",
                                       "Cast Div QuantizeLinear", join_dynamic_scale};

}  // namespace ferry::passes
