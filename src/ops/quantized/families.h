#pragma once

#include "ops/families.h"

namespace ferry::ops::quantized {

void declare_bit_cast(Table& table);
void declare_block_weights(Table& table);
void declare_coded_weights(Table& table);
void declare_integer_products(Table& table);
void declare_linear(Table& table);
void declare_requantizing(Table& table);

}  // namespace ferry::ops::quantized
