// A rule says which calls a device has a kernel for, and how to lower them. The device's table of
// rules says which operators each is for.
#pragma once

#include "lowering/lowering.h"

namespace ferry::lowering {

template <class DeviceLowering>
struct Rule {
  // Asked only of the operators that the table lists for the rule. Null if it takes all such calls.
  bool (*applies)(const ops::Call& call);
  // Called only if the fused operation has a result with elements.
  void (*lower)(DeviceLowering& lowering, const FusedOperation& fused);
  // For a rule that fuses an epilogue: its output's channel axis, negative from the end.
  std::optional<int64_t> channel_axis = std::nullopt;
};

// For a rule that decides by the operator's traits, or by a table of its own.
constexpr std::string_view kAnyOperator;

// The first row that is for the call's operator and whose rule applies to the call, or null.
// A row has `operators`, separated by spaces, a `rule`, and any columns that its device adds.
template <class Row, size_t Count>
const Row* find_row(const Row (&table)[Count], const ops::Call& call) {
  for (const Row& row : table) {
    if (row.operators != kAnyOperator && !ops::is_one_of(call.node, row.operators)) continue;
    if (row.rule->applies == nullptr || row.rule->applies(call)) return &row;
  }
  return nullptr;
}

}  // namespace ferry::lowering
