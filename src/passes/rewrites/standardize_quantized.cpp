// The operators that quantising writes are ferry's own. For other engines they are spelled out in
// the opset that the model has. The weights stay int8, and the answers the same.
#include <cfloat>

#include "ops/quantized/integer_layers.h"
#include "passes/rewrites/patch_builder.h"

namespace ferry::passes {
namespace {

using ops::quantized::kWeightScale;

class Spelling : public PatchBuilder {
 public:
  explicit Spelling(const NodeSite& site) : PatchBuilder(site), opset_(site.call.node.opset) {}

  std::string cast(const std::string& x, DType type) {
    return step("Cast", {x}, {{"to", Attribute::of_int(onnx_code_of(type))}});
  }

  // Shaped so that it is broadcast along that axis of the codes.
  std::string scales(const Tensor& list, int64_t axis, int64_t rank) {
    Shape shape(rank - axis, 1);
    shape[0] = list.count();
    return weight(list.reshaped(shape));
  }

  std::string decoded(const std::string& codes, const std::string& scale, DType type) {
    return step("Mul", {cast(codes, type), scale});
  }

  // As ops::quantized::Steps::of_row() has it, for float32.
  std::string rounded(const std::string& x, const Ints& axes) {
    const std::string steps = number(ops::quantized::Steps::kRowSteps);
    const std::string above = step("Relu", {reduced("ReduceMax", x, axes)});
    const std::string below = step("Relu", {step("Neg", {reduced("ReduceMin", x, axes)})});
    const std::string range =
        step("Add", {step("Div", {above, steps}), step("Div", {below, steps})});
    const std::string scale = step("Add", {range, number(FLT_MIN)});
    const std::string zero = whole(step("Div", {below, scale}));
    const std::string codes = whole(step("Add", {step("Div", {x, scale}), zero}));
    // x - x keeps a NaN, which rounding would lose.
    return step("Add", {step("Mul", {step("Sub", {codes, zero}), scale}), step("Sub", {x, x})});
  }

 private:
  std::string number(double value) { return weight(Tensor::of_reals(DType::f32, {}, {value})); }

  std::string reduced(const char* op, const std::string& x, const Ints& axes) {
    if (opset_ >= 18) return step(op, {x, weight(Tensor::of_ints(axes))});
    return step(op, {x}, {{"axes", Attribute::of_ints(axes)}});
  }

  // For numbers from 0 to 255. A quantiser tells engines that the model has the noise of one.
  std::string whole(const std::string& x) {
    if (opset_ < 10) return step("Floor", {step("Add", {x, number(0.5)})});
    const std::string zero = weight(Tensor::of_reals(DType::u8, {}, {0}));
    return cast(step("QuantizeLinear", {x, number(1), zero}), DType::f32);
  }

  int64_t opset_;
};

// The axis of constant int8 codes that have a constant scale for each position, and no zero point.
int64_t listed_axis(const ops::Call& call, size_t codes, size_t scale, const char* setting) {
  const int64_t axis = call.node.integer(setting, 1);
  const Tensor& weights = call.inputs[codes];
  if (call.inputs.size() != scale + 1 || !call.inputs[scale].has_data() || !weights.has_data() ||
      weights.dtype() != DType::i8 || axis < 0 || axis >= weights.rank() ||
      call.shape(scale) != Shape{weights.shape()[axis]} || call.node.integer("block_size", 0) != 0)
    fail(ErrorKind::unsupported,
         {"Layer ", call.node.label(), " has weights of a form that ONNX's operators lack."},
         "Save a .ferry file instead.");
  return axis;
}

Patch spell_decoding(const NodeSite& site) {
  const ops::Call& call = site.call;
  const int64_t axis = listed_axis(call, 0, 1, "axis");
  Spelling patch(site);
  patch.decoded(call.node.inputs[0], patch.scales(call.inputs[1], axis, call.inputs[0].rank()),
                call.inputs[1].dtype());
  return patch.finish();
}

// Only the rows that are picked are decoded.
std::optional<Patch> spell_table(const NodeSite& site) {
  const ops::Call& call = site.call;
  if (listed_axis(call, 0, kWeightScale, "coded_axis") != 0 || call.node.integer("axis", 0) != 0)
    return std::nullopt;
  const Tensor& list = call.inputs[kWeightScale];
  const std::string& indices = call.node.inputs[1];
  Spelling patch(site);
  const std::string codes = patch.step("Gather", {call.node.inputs[0], indices});
  const std::string scales =
      patch.step("Gather", {patch.scales(list, 0, call.inputs[0].rank()), indices});
  patch.decoded(codes, scales, list.dtype());
  return patch.finish();
}

std::optional<Patch> spell_layer(const NodeSite& site) {
  const ops::Call& call = site.call;
  if (!ops::quantized::rounds_by_row(call.node)) return std::nullopt;
  const int64_t axis = listed_axis(call, 1, kWeightScale, "coded_axis");
  const int64_t rank = call.inputs[1].rank();
  const Tensor& list = call.inputs[kWeightScale];
  Spelling patch(site);
  const auto single = [&](size_t input) {
    const std::string& x = call.node.inputs[input];
    return list.dtype() == DType::f32 ? x : patch.cast(x, DType::f32);
  };
  Ints row = ops::first_axes(rank);
  row.erase(row.begin());
  std::vector<std::string> inputs{patch.rounded(single(0), rank > 2 ? row : Ints{-1})};
  inputs.push_back(patch.decoded(call.node.inputs[1],
                                 patch.scales(list.converted(DType::f32), axis, rank), DType::f32));
  if (call.has(2)) inputs.push_back(single(2));
  Attributes settings = call.node.attributes;
  settings.erase("by_row");
  settings.erase("coded_axis");
  const char* plain = rank > 2                                         ? "Conv"
                      : ops::is_one_of(call.node, "ferry.DynamicGemm") ? "Gemm"
                                                                       : "MatMul";
  const std::string y = patch.step(plain, inputs, settings);
  if (list.dtype() != DType::f32) patch.cast(y, list.dtype());
  return patch.finish();
}

std::optional<Patch> standardize_quantized(const NodeSite& site) {
  if (ops::is_one_of(site.call.node, "ferry.Decode")) return spell_decoding(site);
  return ops::is_one_of(site.call.node, "ferry.CodedGather") ? spell_table(site)
                                                             : spell_layer(site);
}

}  // namespace

extern const Rewrite kStandardizeQuantized{
    "standardize_quantized", "Restated a quantised layer in ONNX's own operators",
    "ferry.CodedGather ferry.Decode ferry.DynamicConv ferry.DynamicGemm ferry.DynamicMatMul",
    standardize_quantized};

}  // namespace ferry::passes
