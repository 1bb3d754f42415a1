#pragma once

#include "ops/expansion.h"
#include "ops/families.h"

namespace ferry::ops::composite {

using Value = Expansion::Value;
using Values = Expansion::Values;

// For limitations, which have no call.
inline bool lists_input(const Node& node, size_t i) {
  return i < node.inputs.size() && !node.inputs[i].empty();
}

void declare_attention(Table& table);
void declare_fused_attention(Table& table);
void declare_fused_layers(Table& table);
void declare_fused_norms(Table& table);
void declare_geometry(Table& table);
void declare_grouped_attention(Table& table);
void declare_layers(Table& table);
void declare_linear_attention(Table& table);
void declare_losses(Table& table);
void declare_optimizers(Table& table);
void declare_packing(Table& table);
void declare_rotary(Table& table);
void declare_windows(Table& table);

}  // namespace ferry::ops::composite
