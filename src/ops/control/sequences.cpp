// Sequences and optional values.
#include <algorithm>

#include "ops/control/arrangement.h"
#include "ops/control/families.h"

namespace ferry::ops::control {
namespace {

bool is_given(const Data& inputs, size_t i) { return i < inputs.size() && !inputs[i].is_absent(); }

int64_t length_of(const TensorIds& items) { return static_cast<int64_t>(items.size()); }

TensorId position_in(const Datum& datum, const Arranger& arranger) {
  const Tensor position = arranger.tensor(tensor_in(datum));
  if (position.count() != 1 || widest_type(position.dtype()) != DType::i64)
    misfit({"Its position must be a single integer."});
  return datum.tensor;
}

// Counts a negative position from the end. The result is at most `last`.
int64_t resolve_position(const Datum& datum, int64_t length, int64_t last, Arranger& arranger) {
  const int64_t position = arranger.known(position_in(datum, arranger)).to_ints()[0];
  if (position < -length || position > last)
    misfit({"Position ", position, " is outside a sequence of ", length, " items."});
  return position < 0 ? position + length : position;
}

Data construct(const Node& /*node*/, const Data& inputs, Arranger& /*arranger*/) {
  TensorIds items;
  for (const Datum& input : inputs) items.push_back(tensor_in(input));
  return {sequence_of(std::move(items))};
}

Data insert(const Node& /*node*/, const Data& inputs, Arranger& arranger) {
  const Sequence& sequence = sequence_in(inputs[0]);
  TensorIds items = is_given(inputs, 2) ? items_in(inputs[0]) : sequence.items;
  const int64_t length = length_of(items);
  const int64_t position =
      is_given(inputs, 2) ? resolve_position(inputs[2], length, length, arranger) : length;
  items.insert(items.begin() + position, tensor_in(inputs[1]));
  return {sequence_of(std::move(items), sequence.hidden_start)};
}

Data erase(const Node& /*node*/, const Data& inputs, Arranger& arranger) {
  TensorIds items = items_in(inputs[0]);
  const int64_t length = length_of(items);
  const Datum position = is_given(inputs, 1) ? inputs[1] : Datum{arranger.integer(-1)};
  items.erase(items.begin() + resolve_position(position, length, length - 1, arranger));
  return {sequence_of(std::move(items))};
}

Data item_at(const Node& /*node*/, const Data& inputs, Arranger& arranger) {
  const TensorIds& items = items_in(inputs[0]);
  const TensorId position = position_in(inputs[1], arranger);
  const auto is_like_first = [&](TensorId item) {
    return arranger.tensor(item).shape() == arranger.tensor(items[0]).shape();
  };
  if (arranger.tensor(position).has_data() || items.empty() ||
      !std::all_of(items.begin(), items.end(), is_like_first)) {
    const int64_t length = length_of(items);
    return {{items[resolve_position(inputs[1], length, length - 1, arranger)]}};
  }
  // Any position gives the same shape, so it may wait for the run, and a loop keeps one plan.
  const TensorId scalar =
      arranger.apply({"Reshape", {position, arranger.constant(Tensor::of_ints({}))}})[0];
  return {{arranger.apply({"Gather", {arranger.stack(items, 0), scalar}, {}, 1, true})[0]}};
}

Data length(const Node& /*node*/, const Data& inputs, Arranger& arranger) {
  return {{arranger.integer(length_of(items_in(inputs[0])))}};
}

Data split_to_sequence(const Node& node, const Data& inputs, Arranger& arranger) {
  const TensorId whole = tensor_in(inputs[0]);
  const Tensor tensor = arranger.tensor(whole);
  const auto axis = static_cast<int64_t>(resolve_axis(node.integer("axis", 0), tensor.rank()));
  const Tensor split = is_given(inputs, 1) ? arranger.known(tensor_in(inputs[1]))
                                           : Tensor::of_ints({1}).reshaped({});
  if (split.rank() > 1) misfit({"Its sizes must be a number or a list."});
  check_length(split.count());
  Ints sizes = split.to_ints();
  if (split.rank() == 1) return {sequence_of(arranger.split(whole, axis, sizes))};
  const int64_t size = sizes[0];
  if (size < 1) misfit({"Its size must be positive."});
  // The standard ignores `keepdims` if a size is given. PyTorch and ONNX Runtime do not.
  if (size == 1 && node.integer("keepdims", 1) == 0)
    return {sequence_of(arranger.unstack(whole, axis))};
  const int64_t total = tensor.shape()[axis];
  check_length(total / size);
  sizes.assign(total / size, size);
  if (total % size > 0) sizes.push_back(total % size);
  return {sequence_of(arranger.split(whole, axis, sizes))};
}

Data concat_from_sequence(const Node& node, const Data& inputs, Arranger& arranger) {
  const TensorIds& items = items_in(inputs[0]);
  if (items.empty()) misfit({"It cannot join an empty sequence."});
  const int64_t axis = node.integer("axis");
  return {{node.integer("new_axis", 0) != 0 ? arranger.stack(items, axis)
                                            : arranger.concatenate(items, axis)}};
}

Data optional(const Node& /*node*/, const Data& inputs, Arranger& /*arranger*/) {
  return {inputs.empty() ? Datum{} : inputs[0]};
}

Data has_element(const Node& /*node*/, const Data& inputs, Arranger& arranger) {
  const double answer = is_given(inputs, 0) ? 1 : 0;
  return {{arranger.constant(Tensor::of_reals(DType::boolean, {}, {answer}))}};
}

Data get_element(const Node& /*node*/, const Data& inputs, Arranger& /*arranger*/) {
  if (inputs[0].is_absent()) misfit({"Its optional input is absent."});
  return inputs;
}

}  // namespace

void declare_sequences(Table& table) {
  table.insert(table.end(),
               {arranging("SequenceEmpty", 11, {0, 0}, "dtype", construct),
                arranging("SequenceConstruct", 11, {1, kAnyNumber}, "", construct),
                arranging("SequenceInsert", 11, {2, 3}, "", insert),
                arranging("SequenceErase", 11, {1, 2}, "", erase),
                arranging("SequenceAt", 11, {2, 2}, "", item_at),
                arranging("SequenceLength", 11, {1, 1}, "", length),
                arranging("SplitToSequence", 11, {1, 2}, "axis keepdims", split_to_sequence),
                arranging("ConcatFromSequence", 11, {1, 1}, "axis new_axis", concat_from_sequence),
                arranging("Optional", 15, {0, 1}, "type", optional),
                arranging("OptionalHasElement", 15, {0, 1}, "", has_element),
                arranging("OptionalGetElement", 15, {1, 1}, "", get_element)});
}

}  // namespace ferry::ops::control
