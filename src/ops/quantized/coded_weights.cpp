// ferry's own operators for layers whose weights stay codes. Each takes the inputs and attributes
// of a plain operator, with codes for its weights. Their scale and zero point are inputs 4 and 5.
//
// An "exact" one multiplies whole numbers of up to 255, and gives their sums as int32.
#include <algorithm>

#include "ops/movement.h"
#include "ops/quantized/coding.h"
#include "ops/quantized/families.h"

namespace ferry::ops::quantized {
namespace {

constexpr size_t kScaleInput = 3;

struct CodedOperator {
  const char* name;
  const char* plain;
  const char* attributes;
  size_t weights = 1;  // which input they are
  bool is_exact = false;
};

constexpr const char* kCodedConvSettings =
    "auto_pad dilations group kernel_shape pads strides coded_axis block_size";

constexpr CodedOperator kCodedOperators[] = {
    {"ferry.CodedConv", "Conv", kCodedConvSettings},
    {"ferry.CodedGather", "Gather", "axis coded_axis block_size", 0},
    {"ferry.CodedGemm", "Gemm", "alpha beta transA transB coded_axis block_size"},
    {"ferry.CodedMatMul", "MatMul", "transB coded_axis block_size"},
    {"ferry.ExactConv", "Conv", kCodedConvSettings, 1, true},
    {"ferry.ExactMatMul", "MatMul", "coded_axis", 1, true},
};

Coding coding_at(const Call& call, size_t weights) {
  return {call, weights, kScaleInput, call.node.integer("coded_axis", 1),
          call.node.integer("block_size", 0)};
}

// The call that the plain operator would get.
struct PlainCall {
  PlainCall(const Call& coded, const CodedOperator& form)
      : node(coded.node), call{node, coded.inputs} {
    node.op = form.plain;
    node.inputs.resize(coded.has(2) ? 3 : 2);
    call.inputs.resize(node.inputs.size());
    call.inputs[form.weights] = Tensor::placeholder({DType::f32, coded.shape(form.weights)});
  }
  PlainCall(const PlainCall&) = delete;
  PlainCall& operator=(const PlainCall&) = delete;

  Node node;
  Call call;
};

Types infer_coded(const Call& call, const CodedOperator& form) {
  const PlainCall plain(call, form);
  if (!call.has(kScaleInput) || plain.node.inputs.size() > operator_of(plain.node).arity.most ||
      (form.is_exact && call.has(2)))
    fail(ErrorKind::format, {"It lacks a scale, or has a bias that it cannot take."});
  call.require_float(kScaleInput);
  coding_at(call, form.weights);
  Types types = infer(plain.call);
  const DType scale = call.inputs[kScaleInput].dtype();
  if (form.weights == 0 && !is_narrow(scale)) types[0].dtype = scale;
  if (form.is_exact) types[0].dtype = DType::i32;
  return types;
}

void run_coded_product(const Call& call, const Outputs& out, const CodedOperator& form) {
  PlainCall plain(call, form);
  plain.call.inputs[1] = coding_at(call, 1).decoded(DType::f64);
  const Tensor sums = out[0].dtype() == DType::f64 ? out[0] : Tensor(DType::f64, out[0].shape());
  evaluate(plain.call, {sums.type()}, {sums});
  if (sums.data() != out[0].data()) out[0].assign(sums);
}

// Only the rows that are picked are decoded.
void run_coded_gather(const Call& call, const Outputs& out) {
  const Coding coding = coding_at(call, 0);
  const Shape& shape = call.shape(0);
  const size_t axis = resolve_axis(call.node.integer("axis", 0), call.inputs[0].rank());
  const int64_t run = size_between(shape, axis + 1, shape.size());
  const Tensor& indices = call.inputs[1];
  for (int64_t i = 0; i < out[0].count() / run; ++i) {
    int64_t index = 0;
    convert_range(indices.dtype(), indices.data(), i % indices.count(), DType::i64, &index, 1);
    const int64_t row = i / indices.count() * shape[axis] + resolve_index(index, shape[axis]);
    coding.decode(row * run, run, out[0], i * run);
  }
}

Carriage carry_coded(const Call& call, size_t rank, const CodedOperator& form) {
  const PlainCall plain(call, form);
  Carriage carriage = operator_of(plain.node).carry(plain.call, rank);
  const Coding coding = coding_at(call, form.weights);
  // Scales that differ might treat the examples differently, if those are among the codes.
  if (!coding.codes.has_data() &&
      std::max(coding.scale.kind, coding.zero.kind) > Spread::Kind::whole)
    return {};
  return carriage;
}

}  // namespace

std::optional<Coding> weight_coding(const Call& call) {
  if (!call.has(kScaleInput)) return std::nullopt;
  return coding_at(call, 1);
}

Node with_coded_weights(Node plain, const Node& weights) {
  const CodedOperator& form =
      *std::find_if(std::begin(kCodedOperators), std::end(kCodedOperators),
                    [&](const CodedOperator& each) { return plain.op == each.plain; });
  plain.op = form.name;
  plain.inputs[form.weights] = weights.inputs[0];
  plain.inputs.resize(kScaleInput);
  plain.inputs.insert(plain.inputs.end(), weights.inputs.begin() + 1, weights.inputs.end());
  plain.attributes["coded_axis"] = Attribute::of_int(weights.integer("axis", 1));
  plain.attributes["block_size"] = Attribute::of_int(weights.integer("block_size", 0));
  return plain;
}

void declare_coded_weights(Table& table) {
  for (const CodedOperator& form : kCodedOperators) {
    const Operator& plain = *std::find_if(table.begin(), table.end(), [&](const Operator& op) {
      return std::string_view(op.name) == form.plain;
    });
    Operator op{form.name,   1,
                {2, 5},      form.attributes,
                Kind::codes, [&form](const Call& call) { return infer_coded(call, form); }};
    op.run = [&form](const Call& call, const Outputs& out) {
      form.weights == 0 ? run_coded_gather(call, out) : run_coded_product(call, out, form);
    };
    op.carry = [&form](const Call& call, size_t rank) { return carry_coded(call, rank, form); };
    op.implied_input = plain.implied_input;
    op.is_dense = plain.is_dense;
    table.push_back(std::move(op));
  }
}

}  // namespace ferry::ops::quantized
