#pragma once

#include "ops/families.h"

namespace ferry::ops::control {

void declare_packing(Table& table);
void declare_scans(Table& table);
void declare_sequences(Table& table);
void declare_subgraphs(Table& table);

inline const Graph& body_of(const Node& node) {
  return *node.attribute("body", Attribute::Type::graph).graph;
}

// As Arity::most: any number of inputs, of which some may be left out.
constexpr size_t kAnyWithGaps = kAnyNumber - 1;

// Gives a format error if an input from number `first` on is left out.
void require_inputs_from(const Node& node, size_t first);

}  // namespace ferry::ops::control
