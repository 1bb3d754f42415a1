// The rules that need no kernel but a copy, and so suit the table of every device.
#pragma once

#include "lowering/rule_table.h"

namespace ferry::lowering {

bool is_reshape(const ops::Call& call);
void lower_reshape(Lowering& lowering, const FusedOperation& fused);
void lower_strided(Lowering& lowering, const FusedOperation& fused);
void lower_concat(Lowering& lowering, const FusedOperation& fused);

template <class DeviceLowering>
struct ViewRules {
  template <auto Lower>
  static void adapt(DeviceLowering& lowering, const FusedOperation& fused) {
    Lower(lowering, fused);
  }

  static constexpr Rule<DeviceLowering> kReshape{is_reshape, adapt<lower_reshape>};
  static constexpr Rule<DeviceLowering> kStrided{ops::is_strided, adapt<lower_strided>};
  static constexpr Rule<DeviceLowering> kConcat{nullptr, adapt<lower_concat>};
};

}  // namespace ferry::lowering
