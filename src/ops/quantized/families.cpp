// Operators on quantised numbers.
#include "ops/quantized/families.h"

namespace ferry::ops {

void declare_quantized(Table& table) {
  quantized::declare_bit_cast(table);
  quantized::declare_block_weights(table);
  quantized::declare_coded_weights(table);
  quantized::declare_integer_products(table);
  quantized::declare_linear(table);
  quantized::declare_requantizing(table);
}

}  // namespace ferry::ops
