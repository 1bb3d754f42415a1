#pragma once

#include "ops/operator.h"

namespace ferry::ops {

// The numeric type that an attribute names by ONNX's code.
inline DType type_setting(const Node& node, std::string_view name, DType fallback) {
  if (!node.has(name)) return fallback;
  const std::optional<DType> type = dtype_of_onnx_code(node.integer(name));
  if (!type || *type == DType::string)
    fail(ErrorKind::unsupported, {"ferry lacks it for the element type ", node.integer(name), "."});
  return *type;
}

}  // namespace ferry::ops
