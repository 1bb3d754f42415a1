// Each family of operators declares its members in its own file.
#pragma once

#include "ops/carriage.h"

namespace ferry::ops {

using Table = std::vector<Operator>;

void declare_binary(Table& table);
void declare_constants(Table& table);
void declare_convolution(Table& table);
void declare_einsum(Table& table);
void declare_indexing(Table& table);
void declare_logic(Table& table);
void declare_movement(Table& table);
void declare_normalization(Table& table);
void declare_ordering(Table& table);
void declare_padding(Table& table);
void declare_pooling(Table& table);
void declare_products(Table& table);
void declare_recurrent(Table& table);
void declare_reductions(Table& table);
void declare_rescaling(Table& table);
void declare_resize(Table& table);
void declare_standardization(Table& table);
void declare_tiling(Table& table);
void declare_transposed_convolution(Table& table);
void declare_unary(Table& table);
void declare_views(Table& table);

// These have a folder each, with several families.
void declare_classical(Table& table);
void declare_composite(Table& table);
void declare_control(Table& table);
void declare_gradients(Table& table);
void declare_quantized(Table& table);
void declare_special(Table& table);
void declare_strings(Table& table);

}  // namespace ferry::ops
