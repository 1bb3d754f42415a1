// A tree ensemble's attributes are lists with an entry for each node or weight. ONNX holds them as
// lists of numbers or names. In ferry's files they may be tensors, which are read where they lie.
#pragma once

#include "ops/classical/forest.h"

namespace ferry::ops::classical {

// Each is empty if the node lacks the attribute. `count` is the length that it must have, if any.
Tensor integer_list(const Node& node, const std::string& name, int64_t count = -1);  // int32
Tensor real_list(const Node& node, const std::string& name, int64_t count = -1);     // float64
std::vector<Test> test_list(const Node& node);

// The node with its long lists as tensors. Nothing if it has none.
std::optional<Node> with_compact_lists(const Node& node);

// Gives each attribute the type that ONNX specifies.
void restore_lists(Node& node);

}  // namespace ferry::ops::classical
