// BitCast. A float may be stored wider than it is declared, so the kernel is told both types.
#include "ops/expansion.h"
#include "ops/quantized/families.h"

namespace ferry::ops::quantized {
namespace {

DType type_named_by(const Node& node, std::string_view setting) {
  const std::optional<DType> type = dtype_of_onnx_code(node.integer(setting));
  if (!type || type == DType::string) {
    fail(ErrorKind::unsupported,
         {"ferry lacks BitCast with the element type ", node.integer(setting), "."});
  }
  return *type;
}

Types infer_reinterpretation(const Call& call) {
  const DType from = type_named_by(call.node, "from");
  const DType to = type_named_by(call.node, "to");
  if (bits_of(from) != bits_of(to))
    misfit({"It cannot take the bits of ", name_of(from), " for ", name_of(to), "."});
  return {{to, call.shape(0)}};
}

void run_reinterpretation(const Call& call, const Outputs& out) {
  out[0].assign(call.inputs[0]
                    .converted(type_named_by(call.node, "from"))
                    .reinterpreted(type_named_by(call.node, "to"), call.shape(0)));
}

std::vector<std::string> expand_bit_cast(const Call& call, Expansion& g) {
  Attributes types = call.node.attributes;
  types["from"] = Attribute::of_int(onnx_code_of(call.inputs[0].dtype()));
  return {g.step("ferry.Reinterpret", {g.operand(0)}, std::move(types))};
}

}  // namespace

void declare_bit_cast(Table& table) {
  table.push_back(expanded("BitCast", 26, {1, 1}, "to", expand_bit_cast));
  table.push_back({"ferry.Reinterpret",
                   1,
                   {1, 1},
                   "from to",
                   Kind::codes,
                   infer_reinterpretation,
                   run_reinterpretation,
                   elementwise});
}

}  // namespace ferry::ops::quantized
