// Operators on strings.
#include "ops/strings/families.h"

namespace ferry::ops {

Operator& strings::add(Table& table, Operator op) {
  op.takes_strings = true;
  return table.emplace_back(std::move(op));
}

void strings::require_strings(const Call& call, size_t i) {
  if (call.inputs[i].dtype() != DType::string)
    misfit({"Input ", i + 1, " must hold strings, not ", name_of(call.inputs[i].dtype()), "."});
}

void declare_strings(Table& table) {
  strings::declare_encoders(table);
  strings::declare_hashing(table);
  strings::declare_ngrams(table);
  strings::declare_texts(table);
}

}  // namespace ferry::ops
