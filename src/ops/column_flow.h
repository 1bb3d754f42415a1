// Following each column of a graph's inputs, through operators that only move it or do plain
// arithmetic on it, to the operators that make some other use of it.
#pragma once

#include <functional>

#include "core/graph.h"

namespace ferry::ops {

// The columns of an input that are followed apart. Unless it is a matrix of known width, that is
// one, which stands for all its elements.
int64_t followed_columns(const Port& input);

// An input's column, as it lies in some value.
struct FollowedColumn {
  size_t input;
  int64_t column;
  int64_t place;          // among the value's own columns; kOpenSize if that is not known
  bool is_same = true;    // it has been moved and cast, at most
  bool keeps_nan = true;  // what was NaN still is
};

using FollowedColumns = std::vector<FollowedColumn>;

// `node` reads the columns as input number `operand`. That is past its last input if a subgraph
// reads them. The node is null for an output of the graph.
using ColumnUse = std::function<void(const Node* node, size_t operand, const FollowedColumns&)>;

// False if it gave up, on a graph that would take too long.
bool follow_columns(const Graph& graph, const ColumnUse& use);

}  // namespace ferry::ops
