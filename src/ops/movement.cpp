// Operators that rearrange elements without computing on them.
#include "ops/movement.h"

#include <algorithm>

#include "core/limits.h"
#include "core/strided.h"
#include "ops/broadcast.h"
#include "ops/families.h"
#include "ops/gradients/rules.h"

namespace ferry::ops {
namespace {

StridedView transposed_view(const Call& call, const Ints& strides) {
  const Shape& from = call.shape(0);
  Ints reversed = first_axes(from.size());
  std::reverse(reversed.begin(), reversed.end());
  const Ints order = call.node.integers("perm", reversed);
  if (order.size() != from.size())
    misfit({"It reorders ", order.size(), " axes, but got shape ", format_shape(from), "."});
  axis_mask(order, call.inputs[0].rank());
  StridedView view;
  for (const int64_t listed : order) {
    const size_t axis = resolve_axis(listed, call.inputs[0].rank());
    view.shape.push_back(from[axis]);
    view.strides.push_back(strides[axis]);
  }
  return view;
}

StridedView sliced_view(const Call& call, const Ints& strides) {
  const Ints starts = call.list("starts", 1).value_or(Ints{});
  const Ints ends = call.list("ends", 2).value_or(Ints{});
  const Ints axes = call.list("axes", 3).value_or(first_axes(starts.size()));
  const Ints steps = call.list("", 4).value_or(Ints(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size()) {
    misfit({"Its starts, ends, axes and steps differ in length."});
  }
  axis_mask(axes, call.inputs[0].rank());
  StridedView view{call.shape(0), strides};
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = resolve_axis(axes[i], call.inputs[0].rank());
    const int64_t size = view.shape[axis];
    if (steps[i] == 0) misfit({"Its step is zero."});
    if (size == 0) continue;
    const int64_t step = std::clamp(steps[i], -size, size);
    const int64_t top = step > 0 ? size : size - 1;
    const int64_t start = std::clamp<int64_t>(starts[i] < 0 ? starts[i] + size : starts[i], 0, top);
    const int64_t end =
        std::clamp<int64_t>(ends[i] < 0 ? ends[i] + size : ends[i], step > 0 ? 0 : -1, top);
    view.shape[axis] =
        std::max<int64_t>(step > 0 ? ceil_div(end - start, step) : ceil_div(start - end, -step), 0);
    view.offset += start * view.strides[axis];
    view.strides[axis] *= step;
  }
  return view;
}

StridedView expanded_view(const Call& call, const Ints& strides) {
  const Shape shape = broadcast_shape(call.shape(0), call.list("", 1).value_or(Shape{}));
  return {shape, broadcast_strides(call.shape(0), strides, shape)};
}

std::vector<StridedView> split_views(const Call& call, const Ints& strides) {
  const size_t axis = resolve_axis(call.node.integer("axis", 0), call.inputs[0].rank());
  const int64_t size = call.shape(0)[axis];
  Ints lengths = call.node.integers("split");
  if (call.has(1)) lengths = call.constant(1).to_ints();
  if (lengths.empty()) {
    const auto listed = static_cast<int64_t>(call.node.outputs.size());
    const int64_t parts = call.node.integer("num_outputs", listed);
    if (parts < 1 || parts > limits::kNodes) misfit({"It cannot make ", parts, " parts."});
    const int64_t each = ceil_div(size, parts);
    for (int64_t i = 0; i < parts; ++i)
      lengths.push_back(std::clamp<int64_t>(size - i * each, 0, each));
  }
  std::vector<StridedView> parts;
  int64_t start = 0;
  for (const int64_t length : lengths) {
    if (length < 0 || length > size - start) break;
    StridedView& part = parts.emplace_back(StridedView{call.shape(0), strides});
    part.shape[axis] = length;
    part.offset = start * part.strides[axis];
    start += length;
  }
  if (start != size || parts.size() != lengths.size() || parts.size() < call.node.outputs.size())
    misfit({"Its parts do not add up to the ", size, " on axis ", axis + 1, "."});
  return parts;
}

// With labels for strides, each axis of the view says where it came from.
Carriage carry_transpose(const Call& call, size_t rank) {
  return {{first_axes(rank)}, {transposed_view(call, first_axes(rank)).strides}, Arithmetic::copy};
}

Carriage carry_slice(const Call& call, size_t rank) {
  const StridedView view = sliced_view(call, Ints(rank, 1));
  std::vector<bool> cut(rank);
  for (size_t i = 0; i < rank; ++i)
    cut[i] = view.shape[i] != call.shape(0)[i] || view.strides[i] != 1;
  return {{axes_but(cut, kUnknown)}, {first_axes(rank)}, Arithmetic::copy, {2}};
}

Carriage carry_expand(const Call& call, size_t rank) {
  const Ints labels = last_axes(call.shape(0).size(), rank);
  Ints output(rank, kRepeated);
  for (size_t i = 0; i < labels.size(); ++i) {
    if (call.shape(0)[i] != 1) output[labels[i]] = labels[i];
  }
  return {{labels}, {output}, Arithmetic::copy, {1}};
}

Operator strided(const char* name, int64_t first_opset, Arity arity, const char* attributes,
                 StridedView (*view_of)(const Call&, const Ints&), const CarryRule& carry) {
  const auto infer = [view_of](const Call& call) {
    return Types{{call.inputs[0].dtype(), view_of(call, row_major_strides(call.shape(0))).shape}};
  };
  const auto run = [view_of](const Call& call, const Outputs& out) {
    copy_view(call.inputs[0], view_of(call, row_major_strides(call.shape(0))), out[0]);
  };
  return {name, first_opset, arity, attributes, Kind::moves, infer, run, carry};
}

Types infer_concat(const Call& call) {
  const size_t axis = resolve_axis(call.node.integer("axis"), call.inputs[0].rank());
  Shape shape = call.shape(0);
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    call.require_same_type(0, i);
    Shape other = call.shape(i);
    if (other.size() == shape.size()) other[axis] = shape[axis] += other[axis];
    if (other != shape) {
      misfit({"Shapes ", format_shape(call.shape(0)), " and ", format_shape(call.shape(i)),
              " cannot be joined on axis ", axis + 1, "."});
    }
  }
  return {{call.inputs[0].dtype(), shape}};
}

void run_concat(const Call& call, const Outputs& out) {
  const int64_t blocks =
      size_between(out[0].shape(), 0, resolve_axis(call.node.integer("axis"), out[0].rank()));
  int64_t written = 0;
  for (int64_t block = 0; block < blocks; ++block) {
    for (const Tensor& input : call.inputs) {
      const int64_t run = input.count() / blocks;
      copy_run(input, block * run, out[0], written, run);
      written += run;
    }
  }
}

Carriage carry_concat(const Call& call, size_t rank) {
  const Ints labels = call.inputs.size() == 1 ? first_axes(rank)
                                              : axes_but(rank, call.node.integer("axis"), kUnknown);
  return {std::vector(call.inputs.size(), labels),
          {first_axes(rank)},
          labels.back() == kUnknown ? Arithmetic::stack : Arithmetic::other};
}

Types infer_gather(const Call& call) {
  call.require_integer(1);
  Shape shape = call.shape(0);
  const auto axis =
      static_cast<int64_t>(resolve_axis(call.node.integer("axis", 0), call.inputs[0].rank()));
  shape.insert(shape.erase(shape.begin() + axis), call.shape(1).begin(), call.shape(1).end());
  return {{call.inputs[0].dtype(), shape}};
}

void run_gather(const Call& call, const Outputs& out) {
  const Shape& shape = call.shape(0);
  const size_t axis = resolve_axis(call.node.integer("axis", 0), call.inputs[0].rank());
  const int64_t size = shape[axis];
  const int64_t run = size_between(shape, axis + 1, shape.size());
  const Tensor& indices = call.inputs[1];
  // Indices are widened a few at a time, since a plan has no memory for a copy of them all.
  constexpr int64_t kAtOnce = 512;
  int64_t wide[kAtOnce];
  int64_t written = 0;
  for (int64_t block = 0; block < size_between(shape, 0, axis); ++block) {
    for (int64_t first = 0; first < indices.count(); first += kAtOnce) {
      const int64_t count = std::min(kAtOnce, indices.count() - first);
      if (block == 0 || indices.count() > kAtOnce)
        copy_run(indices, first, Tensor::view(DType::i64, {count}, wide), 0, count);
      for (int64_t i = 0; i < count; ++i, written += run) {
        const int64_t index = resolve_index(wide[i], size);
        copy_run(call.inputs[0], (block * size + index) * run, out[0], written, run);
      }
    }
  }
}

Carriage carry_gather(const Call& call, size_t /*rank*/) {
  const int64_t rank = call.inputs[0].rank();
  const auto axis = static_cast<int64_t>(resolve_axis(call.node.integer("axis", 0), rank));
  const Ints indices = last_axes(call.shape(1).size(), rank + call.shape(1).size());
  Ints output = first_axes(rank);
  output.insert(output.erase(output.begin() + axis), indices.begin(), indices.end());
  return {{first_axes(rank), indices}, {output}, Arithmetic::other, {}, {axis}};
}

Types infer_split(const Call& call) {
  Types types;
  for (const StridedView& part : split_views(call, row_major_strides(call.shape(0))))
    types.push_back({call.inputs[0].dtype(), part.shape});
  return types;
}

void run_split(const Call& call, const Outputs& out) {
  const std::vector<StridedView> parts = split_views(call, row_major_strides(call.shape(0)));
  for (size_t i = 0; i < out.size(); ++i) copy_view(call.inputs[0], parts[i], out[i]);
}

Carriage carry_split(const Call& call, size_t rank) {
  return {{axes_but(rank, call.node.integer("axis", 0), kUnknown)},
          std::vector(call.node.outputs.size(), first_axes(rank))};
}

}  // namespace

void copy_run(const Tensor& source, int64_t from, const Tensor& target, int64_t to, int64_t count) {
  convert_elements(source.dtype(), source.data() + from * size_of(source.dtype()), target.dtype(),
                   target.data() + to * size_of(target.dtype()), count);
}

void copy_view(const Tensor& input, const StridedView& view, const Tensor& out) {
  if (out.count() == 0) return;
  const Tensor source = input.converted(out.dtype());
  const int64_t size = size_of(source.dtype());
  gather_strided(source.data() + view.offset * size, view.strides, out.data(), view.shape, size);
}

bool is_strided(const Call& call) {
  const std::string& op = call.node.op;
  if (op == "Gather") return call.inputs[1].has_data() && call.inputs[1].count() == 1;
  return op == "Transpose" || op == "Slice" || op == "Expand" || op == "Split";
}

std::vector<StridedView> strided_views(const Call& call, const Ints& strides) {
  const std::string& op = call.node.op;
  if (op == "Split") return split_views(call, strides);
  if (op == "Transpose") return {transposed_view(call, strides)};
  if (op != "Gather") return {(op == "Slice" ? sliced_view : expanded_view)(call, strides)};
  const auto axis =
      static_cast<int64_t>(resolve_axis(call.node.integer("axis", 0), call.inputs[0].rank()));
  const int64_t index = resolve_index(call.inputs[1].to_ints()[0], call.shape(0)[axis]);
  StridedView view{infer_gather(call)[0].shape, strides, index * strides[axis]};
  view.strides.insert(view.strides.erase(view.strides.begin() + axis), call.shape(1).size(),
                      strides[axis]);
  return {view};
}

int64_t resolve_index(int64_t index, int64_t size) {
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  fail(ErrorKind::input, {"The index ", index, " is outside a table of ", size, " entries."},
       cat({"Index values reach the model unshifted: the first entry is 0 and the last is ",
            size - 1, "."}));
}

void declare_movement(Table& table) {
  table.push_back(
      {"Concat", 4, {1, kAnyNumber}, "axis", Kind::moves, infer_concat, run_concat, carry_concat});
  table.back().gradient = gradients::of_concat;
  table.push_back(strided("Expand", 8, {2, 2}, "", expanded_view, carry_expand));
  table.back().gradient = gradients::of_expand;
  table.push_back(
      {"Gather", 1, {2, 2}, "axis", Kind::moves, infer_gather, run_gather, carry_gather});
  table.back().gradient = gradients::of_gather;
  table.push_back(strided("Slice", 1, {1, 5}, "starts ends axes", sliced_view, carry_slice));
  table.back().gradient = gradients::of_slice;
  table.push_back({"Split",
                   2,
                   {1, 2, kAnyNumber},
                   "axis split num_outputs",
                   Kind::moves,
                   infer_split,
                   run_split,
                   carry_split});
  table.back().gradient = gradients::of_split;
  table.back().counts_outputs = true;
  table.push_back(strided("Transpose", 1, {1, 1}, "perm", transposed_view, carry_transpose));
  table.back().gradient = gradients::of_transpose;
}

}  // namespace ferry::ops
