// Operators that are defined by others. Those in the domain com.microsoft are what ONNX Runtime's
// optimisers write, and follow its CPU kernels.
#include "ops/composite/families.h"

namespace ferry::ops {

void declare_composite(Table& table) {
  using namespace composite;
  for (const auto declare :
       {declare_attention, declare_fused_attention, declare_fused_layers, declare_fused_norms,
        declare_geometry, declare_grouped_attention, declare_layers, declare_linear_attention,
        declare_losses, declare_optimizers, declare_packing, declare_rotary, declare_windows})
    declare(table);
}

}  // namespace ferry::ops
