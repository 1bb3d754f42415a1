// ferry's own operators for layers whose weights stay codes. Each takes the inputs and attributes
// of a plain operator, with codes for its weights. Their scale and zero point are inputs 4 and 5.
// The families differ in their first input:
//
//   Coded    floats
//   Dynamic  floats, which it rounds to bytes. A row that is not all finite gives NaN
//   Integer  codes, whose one scale and zero point are inputs 6 and 7
//   Exact    the same, but all its numbers are whole, and it gives their sums as int32
#include <algorithm>
#include <cmath>

#include "ops/movement.h"
#include "ops/quantized/families.h"
#include "ops/quantized/integer_layers.h"

namespace ferry::ops::quantized {
namespace {

enum class Family { coded, dynamic, integer, exact };

struct CodedOperator {
  bool takes_codes() const { return family >= Family::integer; }

  const char* name;
  const char* plain;
  const char* attributes;
  Family family = Family::coded;
  size_t weights = 1;  // which input they are
};

constexpr const char* kIntegerConvSettings =
    "auto_pad dilations group kernel_shape pads strides coded_axis";

constexpr CodedOperator kCodedOperators[] = {
    {"ferry.CodedConv", "Conv",
     "auto_pad dilations group kernel_shape pads strides coded_axis block_size"},
    {"ferry.CodedGather", "Gather", "axis coded_axis block_size", Family::coded, 0},
    {"ferry.CodedGemm", "Gemm", "alpha beta transA transB coded_axis block_size"},
    {"ferry.CodedMatMul", "MatMul", "transB coded_axis block_size"},
    {"ferry.DynamicConv", "Conv",
     "auto_pad dilations group kernel_shape pads strides coded_axis by_row", Family::dynamic},
    {"ferry.DynamicGemm", "Gemm", "alpha beta transB coded_axis by_row", Family::dynamic},
    {"ferry.DynamicMatMul", "MatMul", "transB coded_axis by_row", Family::dynamic},
    {"ferry.IntegerConv", "Conv", kIntegerConvSettings, Family::integer},
    {"ferry.IntegerGemm", "Gemm", "alpha beta transB coded_axis", Family::integer},
    {"ferry.IntegerMatMul", "MatMul", "transB coded_axis", Family::integer},
    {"ferry.ExactConv", "Conv", kIntegerConvSettings, Family::exact},
    {"ferry.ExactMatMul", "MatMul", "coded_axis", Family::exact},
};

Coding coding_at(const Call& call, size_t weights) {
  return {call, weights, kWeightScale, call.node.integer("coded_axis", 1),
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
    if (form.takes_codes()) call.inputs[0] = Tensor::placeholder({DType::f32, coded.shape(0)});
  }
  PlainCall(const PlainCall&) = delete;
  PlainCall& operator=(const PlainCall&) = delete;

  Node node;
  Call call;
};

// The type of the floats that the first input's codes stand for.
DType check_coded_input(const Call& call) {
  if (!call.has(kInputScale)) fail(ErrorKind::format, {"Its input lacks a scale."});
  call.require_float(kInputScale);
  for (const size_t i : {kInputScale, kInputScale + 1}) {
    if (call.has(i) && call.inputs[i].count() != 1)
      misfit({"Its input must have a single scale and zero point."});
  }
  const DType scale = call.inputs[kInputScale].dtype();
  return is_narrow(scale) ? DType::f32 : scale;
}

Types infer_coded(const Call& call, const CodedOperator& form) {
  const PlainCall plain(call, form);
  if (!call.has(kWeightScale) || plain.node.inputs.size() > operator_of(plain.node).arity.most ||
      (form.family == Family::exact && call.has(2)))
    fail(ErrorKind::format, {"It lacks a scale, or has a bias that it cannot take."});
  call.require_float(kWeightScale);
  coding_at(call, form.weights);
  Types types = infer(plain.call);
  const DType scale = call.inputs[kWeightScale].dtype();
  if (form.weights == 0 && !is_narrow(scale)) types[0].dtype = scale;
  if (form.takes_codes()) types[0].dtype = check_coded_input(call);
  if (form.family == Family::exact) types[0].dtype = DType::i32;
  return types;
}

// Each has a run of the first input to itself, and a run of the output.
int64_t rows_of(const Call& call) {
  return call.inputs[1].rank() > 2 ? call.shape(0)[0]
                                   : call.inputs[0].count() / call.shape(0).back();
}

Tensor rounded_input(const Call& call) {
  Tensor x(DType::f64, call.shape(0));
  x.assign(call.inputs[0]);
  const bool by_row = rounds_by_row(call.node);
  const int64_t run = by_row ? x.count() / rows_of(call) : x.count();
  for (int64_t first = 0; first < x.count(); first += run)
    round_dynamically(x.data<double>() + first, x.data<double>() + first, run, by_row);
  return x;
}

void spoil_rows_that_are_not_finite(const Tensor& x, const Tensor& y, int64_t rows) {
  const auto is_finite = [](double value) { return std::isfinite(static_cast<float>(value)); };
  for (int64_t row = 0; row < rows; ++row) {
    const double* start = x.data<double>() + row * (x.count() / rows);
    if (!std::all_of(start, start + x.count() / rows, is_finite))
      std::fill_n(y.data<double>() + row * (y.count() / rows), y.count() / rows, NAN);
  }
}

void run_coded_product(const Call& call, const Outputs& out, const CodedOperator& form) {
  PlainCall plain(call, form);
  Tensor& x = plain.call.inputs[0];
  if (form.takes_codes()) x = Coding(call, 0, kInputScale, 0, 0).decoded(DType::f64);
  if (form.family == Family::dynamic) x = rounded_input(call);
  plain.call.inputs[1] = coding_at(call, 1).decoded(DType::f64);
  const Tensor sums = out[0].dtype() == DType::f64 ? out[0] : Tensor(DType::f64, out[0].shape());
  evaluate(plain.call, {sums.type()}, {sums});
  if (form.family == Family::dynamic) spoil_rows_that_are_not_finite(x, sums, rows_of(call));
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
  // An example's pixels share a scale, so they can never be examples themselves.
  if (rounds_by_row(call.node) && coding.codes.rank() > 2)
    std::fill(carriage.inputs[0].begin() + 1, carriage.inputs[0].end(), kCombined);
  return carriage;
}

}  // namespace

std::optional<Coding> weight_coding(const Call& call) {
  if (!call.has(kWeightScale)) return std::nullopt;
  return coding_at(call, 1);
}

Node with_coded_weights(Node plain, const Node& weights) {
  const CodedOperator& form =
      *std::find_if(std::begin(kCodedOperators), std::end(kCodedOperators),
                    [&](const CodedOperator& each) { return plain.op == each.plain; });
  plain.op = form.name;
  plain.inputs[form.weights] = weights.inputs[0];
  plain.inputs.resize(kWeightScale);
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
    const Arity arity{2, form.takes_codes() ? kInputScale + 2 : kInputScale};
    Operator op{form.name,   1,
                arity,       form.attributes,
                Kind::codes, [&form](const Call& call) { return infer_coded(call, form); }};
    op.quantizes = form.family == Family::dynamic;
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
