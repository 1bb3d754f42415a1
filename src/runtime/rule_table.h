// A device's table of rules, which says which rule lowers which operator.
#pragma once

#include "ops/operator.h"

namespace ferry::runtime {

// For a rule that decides by the operator's traits, or by a table of its own.
constexpr std::string_view kAnyOperator;

template <class Rule>
struct RuleRow {
  std::string_view operators;  // separated by spaces
  const Rule* rule;
};

// The first rule that is listed for the call's operator and applies to the call, or null.
template <class Rule, size_t Count>
const Rule* find_rule(const RuleRow<Rule> (&table)[Count], const ops::Call& call) {
  for (const auto& [operators, rule] : table) {
    if (operators != kAnyOperator && !ops::is_one_of(call.node, operators)) continue;
    if (rule->applies == nullptr || rule->applies(call)) return rule;
  }
  return nullptr;
}

}  // namespace ferry::runtime
