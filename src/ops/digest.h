// Shape rules run for every plan and proof. So an operator whose attributes are a whole model reads
// them once, and keeps the result with the node.
#pragma once

#include "core/graph.h"

namespace ferry::ops {

// `T` derives from Digest, and is the same for all nodes of an operator. The first call comes from
// a limitation or a shape rule, and so before any threads share the node.
template <class T>
const T& digest_of(const Node& node, T (*read)(const Node&)) {
  if (!node.digest) node.digest = std::make_shared<const T>(read(node));
  return static_cast<const T&>(*node.digest);
}

}  // namespace ferry::ops
