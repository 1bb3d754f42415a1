#include "ops/operator.h"

#include <algorithm>
#include <numeric>

#include "core/limits.h"
#include "core/narrow_types.h"
#include "ops/strings/casts.h"

namespace ferry::ops {
namespace {

Tensor cast_value(const Call& call, DType type) {
  if (!is_narrow(type) || !is_float(type)) return call.inputs[0].converted(type);
  const std::string mode = call.node.string("round_mode", "up");
  Rounding rounding{call.node.integer("saturate", 1) != 0};
  if (mode != "nearest") rounding.mode = mode == "up" ? Rounding::Mode::up : Rounding::Mode::down;
  const std::vector<double> values = call.inputs[0].to_reals();
  Tensor result(type, call.shape(0));
  for (int64_t i = 0; i < result.count(); ++i)
    append_code(result.data(), bits_of(type), i, narrow_code(type, values[i], rounding));
  return result;
}

// The type in which a kernel of this kind takes a value.
DType type_taken(Kind kind, DType stored) {
  return kind == Kind::computes ? widest_type(stored) : unpacked_type(stored);
}

// Fast kernels address each element of a weight, which a packed one does not allow.
void check_packed(const Call& call) {
  for (const Tensor& input : call.inputs) {
    if (is_packed(input.dtype()) && operator_of(call.node).kind == Kind::computes)
      fail(ErrorKind::unsupported,
           {"ferry lacks ", call.node.op, " on ", name_of(input.dtype()), "."});
  }
}

}  // namespace

bool Call::constant_from(size_t first) const {
  for (size_t i = first; i < inputs.size(); ++i) {
    if (has(i) && !inputs[i].has_data()) return false;
  }
  return true;
}

const Tensor& Call::constant(size_t i) const {
  if (!has(i)) fail(ErrorKind::format, {"Input ", i + 1, " is missing."});
  if (!inputs[i].has_data()) throw NeedsData{i};
  return inputs[i];
}

std::optional<Ints> Call::list(std::string_view attribute, size_t input) const {
  if (node.has(attribute)) return node.integers(attribute);
  if (!has(input)) return std::nullopt;
  require_integer(input);
  if (inputs[input].count() > 2 * limits::kRank)
    misfit({"Input ", input + 1, " lists too many axes; the limit is ", limits::kRank, "."});
  return constant(input).to_ints();
}

void Call::require_float(size_t i) const {
  if (is_float(inputs[i].dtype())) return;
  fail(ErrorKind::unsupported, {"ferry lacks ", node.op, " on ", name_of(inputs[i].dtype()), "."});
}

void Call::require_integer(size_t i) const {
  if (widest_type(inputs[i].dtype()) == DType::i64) return;
  misfit({"Input ", i + 1, " must hold integers, not ", name_of(inputs[i].dtype()), "."});
}

void Call::require_same_type(size_t i, size_t j) const {
  // Widths may differ, as in mixed-precision checkpoints: all floats are computed alike.
  if (widest_type(inputs[i].dtype()) == widest_type(inputs[j].dtype())) return;
  misfit({"It cannot combine ", name_of(inputs[i].dtype()), " with ", name_of(inputs[j].dtype()),
          "."});
}

void Call::require_rank(size_t i, int64_t least) const {
  if (inputs[i].rank() >= least) return;
  misfit({"It needs at least ", least, " axes, but got shape ", format_shape(shape(i)), "."});
}

void check_strings(const Call& call) {
  const Operator& op = operator_of(call.node);
  if (op.takes_strings || op.kind == Kind::views || op.kind == Kind::describes ||
      op.kind == Kind::casts)
    return;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const bool is_moved = op.kind == Kind::moves && call.inputs[0].dtype() == DType::string;
    if (call.inputs[i].dtype() == DType::string && !is_moved)
      fail(ErrorKind::unsupported, {"ferry lacks ", call.node.op, " on strings."});
  }
}

Types infer(const Call& call) {
  check_strings(call);
  check_packed(call);
  Types types = operator_of(call.node).infer(call);
  types.resize(call.node.outputs.size());
  for (const TensorType& type : types) element_count(type.shape);
  return types;
}

void evaluate(const Call& call, const Types& declared, const Outputs& outputs) {
  if (std::none_of(outputs.begin(), outputs.end(), [](const Tensor& t) { return t.count() > 0; }))
    return;
  const Operator& op = operator_of(call.node);
  if (op.kind == Kind::casts &&
      (call.inputs[0].dtype() == DType::string) != (declared[0].dtype == DType::string)) {
    if (declared[0].dtype == DType::string)
      return outputs[0].assign(strings::spelled(call.inputs[0]));
    return evaluate({call.node, {strings::parsed(call.inputs[0], declared[0].dtype)}}, declared,
                    outputs);
  }
  if (op.kind == Kind::casts &&
      (declared[0].dtype != outputs[0].dtype() || is_narrow(declared[0].dtype)))
    return outputs[0].assign(cast_value(call, declared[0].dtype));
  if (op.kind == Kind::views || op.kind == Kind::casts) return outputs[0].assign(call.inputs[0]);
  const auto has_packed = [](const std::vector<Tensor>& all) {
    return std::any_of(all.begin(), all.end(),
                       [](const Tensor& t) { return is_packed(t.dtype()); });
  };
  const bool codes = op.kind == Kind::codes;
  if (op.kind != Kind::computes && !codes && !has_packed(call.inputs) && !has_packed(outputs))
    return op.run(call, outputs);

  Call wide = call;
  for (Tensor& input : wide.inputs) {
    if (input.has_data() && !codes) input = input.converted(type_taken(op.kind, input.dtype()));
  }
  Outputs results;
  for (const Tensor& output : outputs) {
    DType type = type_taken(op.kind, output.dtype());
    if (codes && is_narrow(declared[results.size()].dtype)) type = declared[results.size()].dtype;
    results.push_back(type == output.dtype() ? output : Tensor(type, output.shape()));
  }
  op.run(wide, results);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (results[i].data() != outputs[i].data()) outputs[i].assign(results[i]);
  }
}

bool is_foldable(const Call& call) {
  const Operator& op = operator_of(call.node);
  if (op.is_random != nullptr && op.is_random(call.node)) return false;
  if (op.stays_unfolded != nullptr && op.stays_unfolded(call)) return false;
  return op.kind == Kind::describes ||
         (op.kind == Kind::casts ? call.inputs[0].has_data() : call.constant_from(0));
}

std::string unknown_choice(const Node& node, std::string_view setting, std::string_view choices) {
  const auto known = split(choices, ' ');
  const std::string value = node.string(setting, known[0]);
  return std::find(known.begin(), known.end(), value) != known.end()
             ? ""
             : cat({"the ", setting, " ", quote(value)});
}

void misfit(Pieces message) { fail(ErrorKind::input, message); }

size_t resolve_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    misfit({"Its axis setting, ", axis, ", does not suit ", rank, " axes."});
  return static_cast<size_t>(axis < 0 ? axis + rank : axis);
}

Ints first_axes(size_t count) {
  Ints axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

std::vector<bool> axis_mask(const Ints& axes, int64_t rank) {
  std::vector<bool> mask(rank, false);
  for (const int64_t axis : axes) {
    const size_t resolved = resolve_axis(axis, rank);
    if (mask[resolved]) misfit({"It lists axis ", resolved + 1, " twice."});
    mask[resolved] = true;
  }
  return mask;
}

}  // namespace ferry::ops
