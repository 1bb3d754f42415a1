#include "ops/control/arrangement.h"

namespace ferry::ops {
namespace {

[[noreturn]] void refuse_datum(const char* wanted, const Datum& datum) {
  const char* given = datum.sequence ? "a sequence" : "a tensor";
  misfit({"It needs ", wanted, ", but got ", datum.is_absent() ? "an absent value" : given, "."});
}

}  // namespace

TensorId Arranger::concatenate(const TensorIds& parts, int64_t axis) {
  return apply({"Concat", parts, {{"axis", Attribute::of_int(axis)}}})[0];
}

TensorId Arranger::slice(TensorId whole, int64_t axis, int64_t first, int64_t end) {
  const auto list = [&](int64_t value) { return constant(Tensor::of_ints({value})); };
  return apply({"Slice", {whole, list(first), list(end), list(axis)}})[0];
}

TensorIds Arranger::split(TensorId whole, int64_t axis, const Ints& sizes) {
  if (sizes.empty()) return {};
  return apply({"Split",
                {whole},
                {{"axis", Attribute::of_int(axis)}, {"split", Attribute::of_ints(sizes)}},
                sizes.size()});
}

TensorId Arranger::stack(TensorIds items, int64_t axis) {
  for (TensorId& item : items)
    item = apply({"Unsqueeze", {item}, {{"axes", Attribute::of_ints({axis})}}})[0];
  return items.size() == 1 ? items[0] : concatenate(items, axis);
}

TensorIds Arranger::unstack(TensorId whole, int64_t axis) {
  const Tensor stacked = tensor(whole);
  const int64_t count = stacked.shape()[resolve_axis(axis, stacked.rank())];
  check_length(count);
  TensorIds items = split(whole, axis, Ints(count, 1));
  for (TensorId& item : items)
    item = apply({"Squeeze", {item}, {{"axes", Attribute::of_ints({axis})}}})[0];
  return items;
}

void check_length(int64_t items) {
  if (items > kLongestSequence)
    misfit({"A sequence is past the limit of ", kLongestSequence, " items."});
}

Datum sequence_of(TensorIds items, int hidden_start) {
  check_length(static_cast<int64_t>(items.size()));
  return {kNoTensor, std::make_shared<Sequence>(Sequence{std::move(items), hidden_start})};
}

TensorId tensor_in(const Datum& datum) {
  if (datum.tensor == kNoTensor) refuse_datum("a tensor", datum);
  return datum.tensor;
}

const Sequence& sequence_in(const Datum& datum) {
  if (!datum.sequence) refuse_datum("a sequence", datum);
  return *datum.sequence;
}

const TensorIds& items_in(const Datum& datum) {
  if (sequence_in(datum).hidden_start != 0) throw Irregularity{};
  return datum.sequence->items;
}

Operator arranging(const char* name, int64_t first_opset, Arity arity, const char* attributes,
                   ArrangementRule rule) {
  Operator op{name, first_opset, arity, attributes, Kind::arranges, nullptr};
  op.arrange = rule;
  return op;
}

}  // namespace ferry::ops
