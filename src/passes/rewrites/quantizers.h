// For the rewrites of quantised models: where a value comes from.
#pragma once

#include "passes/rewrite.h"

namespace ferry::passes {

// The DequantizeLinear of constants that makes this value, or null.
inline const Node* dequantizer_of(const NodeSite& site, const std::string& value) {
  const Node* node =
      site.maker(value, "DequantizeLinear com.microsoft.DequantizeLinear ferry.Decode");
  return node != nullptr && site.call_of(*node).constant_from(0) ? node : nullptr;
}

// If the value is that output of a DynamicQuantizeLinear, its input. Otherwise "".
inline std::string dynamically_quantized(const NodeSite& site, const std::string& value,
                                         size_t output) {
  const Node* node = site.maker(value, "DynamicQuantizeLinear");
  const bool is_it =
      node != nullptr && output < node->outputs.size() && node->outputs[output] == value;
  return is_it ? node->inputs[0] : "";
}

}  // namespace ferry::passes
