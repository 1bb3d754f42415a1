// Operators that pick or place single elements by index or by condition.
#include <algorithm>
#include <cstring>

#include "core/limits.h"
#include "ops/families.h"
#include "ops/gradients/rules.h"
#include "ops/movement.h"
#include "ops/normalization.h"

namespace ferry::ops {
namespace {

// These kernels see only float64 and int64, which both take eight bytes.
void move_elements(const Tensor& source, int64_t from, const Tensor& target, int64_t to,
                   int64_t count = 1) {
  std::memcpy(target.data() + 8 * to, source.data() + 8 * from, 8 * count);
}

// For GatherElements and ScatterElements: where in the data each index points.
Ints element_places(const Call& call) {
  const size_t axis = resolve_axis(call.node.integer("axis", 0), call.inputs[0].rank());
  const Ints strides = row_major_strides(call.shape(0));
  Ints places = call.inputs[1].to_ints();
  Ints position(strides.size(), 0);
  for (int64_t& place : places) {
    place = resolve_index(place, call.shape(0)[axis]) * strides[axis];
    for (size_t i = 0; i < strides.size(); ++i) place += i == axis ? 0 : position[i] * strides[i];
    next_index(position, call.shape(1));
  }
  return places;
}

Shape elements_shape(const Call& call) {
  call.require_integer(1);
  const size_t axis = resolve_axis(call.node.integer("axis", 0), call.inputs[0].rank());
  bool fits = call.inputs[1].rank() == call.inputs[0].rank();
  for (size_t i = 0; fits && i < call.shape(0).size(); ++i)
    fits = i == axis || call.shape(1)[i] <= call.shape(0)[i];
  if (!fits)
    misfit({"Indices of shape ", format_shape(call.shape(1)), " do not suit shape ",
            format_shape(call.shape(0)), "."});
  return call.shape(1);
}

// For GatherND and ScatterND: where in the data each tuple of indices points.
Ints slice_places(const Call& call) {
  const auto batch_axes = static_cast<size_t>(call.node.integer("batch_dims", 0));
  const Ints strides = row_major_strides(call.shape(0));
  const Ints indices = call.inputs[1].to_ints();
  const auto depth = static_cast<size_t>(call.shape(1).back());
  const size_t per_batch = size_between(call.shape(1), batch_axes, call.shape(1).size() - 1);
  Ints places(indices.size() / depth);
  for (size_t i = 0; i < places.size(); ++i) {
    places[i] = batch_axes == 0 ? 0 : static_cast<int64_t>(i / per_batch) * strides[batch_axes - 1];
    for (size_t j = 0; j < depth; ++j)
      places[i] += resolve_index(indices[i * depth + j], call.shape(0)[batch_axes + j]) *
                   strides[batch_axes + j];
  }
  return places;
}

Shape slices_shape(const Call& call) {
  call.require_integer(1);
  call.require_rank(1, 1);
  const Shape& data = call.shape(0);
  Shape shape = call.shape(1);
  const int64_t batch_axes = call.node.integer("batch_dims", 0);
  const int64_t depth = shape.back();
  shape.pop_back();
  if (batch_axes < 0 || batch_axes > static_cast<int64_t>(shape.size()) || depth < 1 ||
      batch_axes + depth > call.inputs[0].rank() ||
      !std::equal(shape.begin(), shape.begin() + batch_axes, data.begin())) {
    misfit({"Indices of shape ", format_shape(call.shape(1)), " do not suit shape ",
            format_shape(data), "."});
  }
  shape.insert(shape.end(), data.begin() + batch_axes + depth, data.end());
  return shape;
}

// The labels of the data, the indices, and the elements that those address. An axis that is
// indexed has different labels in the data and in the indices.
Carriage elements_labels(const Call& call) {
  const size_t rank = call.shape(0).size();
  const auto axis =
      static_cast<int64_t>(resolve_axis(call.node.integer("axis", 0), call.inputs[0].rank()));
  // Indices may cover only the start of the other axes.
  std::vector<bool> differ(rank);
  for (size_t i = 0; i < rank; ++i) differ[i] = call.shape(0)[i] != call.shape(1)[i];
  Ints data = axes_but(differ, kUnknown);
  Ints addressed = data;
  data[axis] = axis;
  addressed[axis] = call.inputs[0].rank();
  return {{data, addressed}, {addressed}, Arithmetic::other, {}, {axis}};
}

Carriage slices_labels(const Call& call) {
  const int64_t batch_axes = call.node.integer("batch_dims", 0);
  const int64_t rank = call.inputs[0].rank();
  Carriage carriage{{first_axes(rank), {}}, {}};
  Ints& indices = carriage.inputs[1];
  for (int64_t i = 0; i + 1 < call.inputs[1].rank(); ++i)
    indices.push_back(i < batch_axes ? i : rank + i);
  Ints& addressed = carriage.outputs.emplace_back(indices);
  for (int64_t i = batch_axes; i < rank; ++i)
    (i < batch_axes + call.shape(1).back() ? carriage.indexed : addressed).push_back(i);
  return carriage;
}

// Indices address single elements, or whole slices.
struct Addressing {
  Shape (*shape_of)(const Call&);
  Ints (*places_of)(const Call&);
  Carriage (*labels_of)(const Call&);
};
constexpr Addressing kByElement{elements_shape, element_places, elements_labels};
constexpr Addressing kBySlice{slices_shape, slice_places, slices_labels};

Operator gathering(const char* name, const char* attributes, Addressing by) {
  const auto infer = [by](const Call& call) {
    return Types{{call.inputs[0].dtype(), by.shape_of(call)}};
  };
  const auto run = [by](const Call& call, const Outputs& out) {
    const Ints places = by.places_of(call);
    const int64_t each = out[0].count() / static_cast<int64_t>(places.size());
    for (size_t i = 0; i < places.size(); ++i)
      move_elements(call.inputs[0], places[i], out[0], static_cast<int64_t>(i) * each, each);
  };
  const auto carry = [by](const Call& call, size_t /*rank*/) { return by.labels_of(call); };
  Operator op{name, 11, {2, 2}, attributes, Kind::computes, infer, run, carry};
  op.takes_strings = true;
  return op;
}

// Each place has summed its updates and its first value. Integers round down.
template <class T>
void divide_sums(const Ints& places, int64_t each, T* sums) {
  std::map<int64_t, T> updates;
  for (const int64_t place : places) ++updates[place];
  for (const auto& [place, count] : updates) {
    for (T* y = sums + place; y < sums + place + each; ++y)
      *y = (std::is_integral_v<T> && *y < 0 ? (*y + 1) / (count + 1) - 1 : *y / (count + 1));
  }
}

// `Wrapping` is the type in which overflow is defined.
template <class T, class Wrapping>
void scatter(const Call& call, const Ints& places, const Tensor& out) {
  const std::string reduction = call.node.string("reduction", "none");
  const int64_t each =
      places.empty() ? 0 : call.inputs[2].count() / static_cast<int64_t>(places.size());
  const T* update = call.inputs[2].data<T>();
  for (const int64_t place : places) {
    for (T* y = out.data<T>() + place; y < out.data<T>() + place + each; ++y, ++update) {
      *y = reduction == "add" || reduction == "mean"
               ? static_cast<T>(static_cast<Wrapping>(*y) + static_cast<Wrapping>(*update))
           : reduction == "mul"
               ? static_cast<T>(static_cast<Wrapping>(*y) * static_cast<Wrapping>(*update))
           : reduction == "max" ? std::max(*y, *update)
           : reduction == "min" ? std::min(*y, *update)
                                : *update;
    }
  }
  if (reduction == "mean") divide_sums(places, each, out.data<T>());
}

Operator scattering(const char* name, const char* attributes, Addressing by) {
  const auto infer = [by](const Call& call) {
    call.require_same_type(0, 2);
    if (call.inputs[0].dtype() == DType::string && call.node.string("reduction", "none") != "none")
      misfit({"It cannot reduce strings."});
    if (by.shape_of(call) != call.shape(2))
      misfit({"Its updates must have shape ", format_shape(by.shape_of(call)), "."});
    return Types{call.inputs[0].type()};
  };
  const auto run = [by](const Call& call, const Outputs& out) {
    out[0].assign(call.inputs[0]);
    (is_float(out[0].dtype()) ? scatter<double, double>
                              : scatter<int64_t, uint64_t>)(call, by.places_of(call), out[0]);
  };
  const auto carry = [by](const Call& call, size_t rank) {
    Carriage carriage = by.labels_of(call);
    // The updates lie as the result of gathering would.
    carriage.inputs.push_back(std::exchange(carriage.outputs[0], first_axes(rank)));
    return carriage;
  };
  Operator op{name, 9, {3, 3}, attributes, Kind::computes, infer, run, carry};
  op.gradient = gradients::of_scatter;
  op.limitation = [](const Node& node) {
    return unknown_choice(node, "reduction", "none add mul max min mean");
  };
  op.takes_strings = true;
  return op;
}

Ints nonzero_positions(const Tensor& tensor) {
  const std::vector<double> values = tensor.to_reals();
  Ints positions;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] != 0) positions.push_back(static_cast<int64_t>(i));
  }
  return positions;
}

Types infer_nonzero(const Call& call) {
  return {
      {DType::i64,
       {call.inputs[0].rank(), static_cast<int64_t>(nonzero_positions(call.constant(0)).size())}}};
}

void run_nonzero(const Call& call, const Outputs& out) {
  const Ints positions = nonzero_positions(call.inputs[0]);
  const Ints strides = row_major_strides(call.shape(0));
  auto* y = out[0].data<int64_t>();
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    for (const int64_t position : positions) *y++ = position / strides[axis] % call.shape(0)[axis];
  }
}

void take_along(const Tensor& x, const Strands& strands, const Ints& positions, const Tensor& out) {
  int64_t written = 0;
  for (int64_t outer = 0; outer < strands.outer; ++outer) {
    for (const int64_t position : positions) {
      move_elements(
          x, (outer * strands.length + resolve_index(position, strands.length)) * strands.inner,
          out, written, strands.inner);
      written += strands.inner;
    }
  }
}

Shape compressed_from(const Call& call) {
  return call.node.has("axis") ? call.shape(0) : Shape{call.inputs[0].count()};
}

Types infer_compress(const Call& call) {
  Shape shape = compressed_from(call);
  shape[resolve_axis(call.node.integer("axis", 0), static_cast<int64_t>(shape.size()))] =
      static_cast<int64_t>(nonzero_positions(call.constant(1)).size());
  return {{call.inputs[0].dtype(), shape}};
}

void run_compress(const Call& call, const Outputs& out) {
  take_along(call.inputs[0], strands_along(compressed_from(call), call.node.integer("axis", 0)),
             nonzero_positions(call.inputs[1]), out[0]);
}

Carriage carry_compress(const Call& call, size_t rank) {
  if (!call.node.has("axis")) return {};
  return keeping_axes(axes_but(rank, call.node.integer("axis"), kUnknown));
}

// A vector gives one row.
Types infer_feature_extractor(const Call& call) {
  call.require_rank(0, 1);
  call.require_integer(1);
  Shape shape = call.inputs[0].rank() == 1 ? Shape{1, 0} : call.shape(0);
  shape.back() = call.inputs[1].count();
  return {{call.inputs[0].dtype(), shape}};
}

void run_feature_extractor(const Call& call, const Outputs& out) {
  take_along(call.inputs[0], strands_along(call.shape(0), -1), call.inputs[1].to_ints(), out[0]);
}

// The indices are read as a vector, which keeps an axis only if it is their one long one.
Carriage carry_feature_extractor(const Call& call, size_t rank) {
  Carriage carriage{{axes_but(call.shape(0).size(), -1, kUnknown), {}}, {first_axes(rank)}};
  for (const int64_t size : call.shape(1))
    carriage.inputs[1].push_back(size == call.inputs[1].count() ? carriage.outputs[0].back()
                                                                : kUnknown);
  return carriage;
}

Types infer_one_hot(const Call& call) {
  if (call.inputs[1].count() != 1 || call.inputs[2].count() != 2)
    misfit({"It needs one depth, and two values."});
  Shape shape = call.shape(0);
  const int64_t depth = call.constant(1).to_ints()[0];
  if (depth < 0 || depth > limits::kElements) misfit({"Its depth is out of range."});
  shape.insert(shape.begin() + static_cast<int64_t>(resolve_axis(call.node.integer("axis", -1),
                                                                 call.inputs[0].rank() + 1)),
               depth);
  return {{call.inputs[2].dtype(), shape}};
}

void run_one_hot(const Call& call, const Outputs& out) {
  const Strands strands = strands_along(out[0].shape(), call.node.integer("axis", -1));
  for (int64_t i = 0; i < out[0].count(); ++i) move_elements(call.inputs[2], 0, out[0], i);
  const Ints indices = call.inputs[0].to_ints();
  for (int64_t strand = 0; strand < strands.count(); ++strand) {
    const int64_t index = indices[strand] < 0 ? indices[strand] + strands.length : indices[strand];
    if (index >= 0 && index < strands.length)
      move_elements(call.inputs[2], 1, out[0], strands.start(strand) + index * strands.inner);
  }
}

Carriage carry_one_hot(const Call& call, size_t rank) {
  Ints labels = first_axes(rank);
  labels.erase(labels.begin() + static_cast<int64_t>(resolve_axis(call.node.integer("axis", -1),
                                                                  static_cast<int64_t>(rank))));
  return {{labels}, {first_axes(rank)}};
}

Types infer_reverse_sequence(const Call& call) {
  call.require_rank(0, 2);
  const int64_t batch_axis = call.node.integer("batch_axis", 1);
  if ((batch_axis != 0 && batch_axis != 1) || call.node.integer("time_axis", 0) != 1 - batch_axis ||
      call.inputs[1].count() != call.shape(0)[batch_axis])
    misfit({"Its axes or lengths do not suit shape ", format_shape(call.shape(0)), "."});
  return {call.inputs[0].type()};
}

void run_reverse_sequence(const Call& call, const Outputs& out) {
  const int64_t batch_axis = call.node.integer("batch_axis", 1);
  const Ints strides = row_major_strides(call.shape(0));
  const int64_t steps = call.shape(0)[1 - batch_axis];
  const Ints lengths = call.inputs[1].to_ints();
  for (int64_t row = 0; row < call.shape(0)[batch_axis]; ++row) {
    if (lengths[row] < 0 || lengths[row] > steps)
      misfit({"A sequence cannot have length ", lengths[row], "."});
    const auto place = [&](int64_t step) {
      return row * strides[batch_axis] + step * strides[1 - batch_axis];
    };
    for (int64_t step = 0; step < steps; ++step)
      move_elements(call.inputs[0], place(step < lengths[row] ? lengths[row] - 1 - step : step),
                    out[0], place(step), strides[1]);
  }
}

Carriage carry_reverse_sequence(const Call& call, size_t rank) {
  const int64_t batch_axis = call.node.integer("batch_axis", 1);
  Carriage carriage = keeping_axes(axes_but(rank, 1 - batch_axis, kUnknown));
  if (call.inputs[1].rank() == 1) carriage.inputs.push_back({batch_axis});
  return carriage;
}

Types infer_triangle(const Call& call) {
  call.require_rank(0, 2);
  if (call.has(1) && call.inputs[1].count() != 1) misfit({"Its diagonal must be a single number."});
  return {call.inputs[0].type()};
}

void run_triangle(const Call& call, const Outputs& out) {
  const int64_t diagonal = call.has(1) ? call.inputs[1].to_ints()[0] : 0;
  const bool upper = call.node.integer("upper", 1) != 0;
  const int64_t columns = call.shape(0).back();
  const int64_t rows = call.shape(0).end()[-2];
  std::memset(out[0].data(), 0, out[0].bytes());
  for (int64_t i = 0; i < out[0].count(); ++i) {
    const int64_t above = i % columns - i / columns % rows;
    if (upper ? above >= diagonal : above <= diagonal) move_elements(call.inputs[0], i, out[0], i);
  }
}

Carriage carry_triangle(const Call& call, size_t /*rank*/) {
  return keeping_axes(axes_but(axis_mask({-2, -1}, call.inputs[0].rank()), kCombined));
}

}  // namespace

Ints scattered_places(const Call& call) {
  return call.node.op == "ScatterND" ? slice_places(call) : element_places(call);
}

void declare_indexing(Table& table) {
  table.push_back({"ai.onnx.ml.ArrayFeatureExtractor",
                   1,
                   {2, 2},
                   "",
                   Kind::computes,
                   infer_feature_extractor,
                   run_feature_extractor,
                   carry_feature_extractor});
  table.back().differentiable_form = gradients::features_in_steps;
  table.back().takes_strings = true;
  table.push_back({"Compress",
                   9,
                   {2, 2},
                   "axis",
                   Kind::computes,
                   infer_compress,
                   run_compress,
                   carry_compress});
  table.back().takes_strings = true;
  table.push_back(gathering("GatherElements", "axis", kByElement));
  table.back().gradient = gradients::of_gather_elements;
  table.push_back(gathering("GatherND", "batch_dims", kBySlice));
  table.back().gradient = gradients::of_gather_slices;
  table.push_back({"NonZero", 9, {1, 1}, "", Kind::computes, infer_nonzero, run_nonzero});
  table.back().near_zero = NearZero::steep;
  table.push_back(
      {"OneHot", 9, {3, 3}, "axis", Kind::computes, infer_one_hot, run_one_hot, carry_one_hot});
  table.push_back({"ReverseSequence",
                   10,
                   {2, 2},
                   "batch_axis time_axis",
                   Kind::computes,
                   infer_reverse_sequence,
                   run_reverse_sequence,
                   carry_reverse_sequence});
  table.back().gradient = gradients::of_own_transpose;
  table.back().takes_strings = true;
  table.push_back(scattering("Scatter", "axis", kByElement));
  table.push_back(scattering("ScatterElements", "axis reduction", kByElement));
  table.push_back(scattering("ScatterND", "reduction", kBySlice));
  table.push_back(
      {"Trilu", 14, {1, 2}, "upper", Kind::computes, infer_triangle, run_triangle, carry_triangle});
  table.back().gradient = gradients::of_own_transpose;
}

}  // namespace ferry::ops
