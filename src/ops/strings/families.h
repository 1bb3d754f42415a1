// The families of operators on strings, and what they share.
#pragma once

#include "core/progress.h"
#include "core/strings.h"
#include "ops/digest.h"
#include "ops/families.h"

namespace ferry::ops::strings {

void declare_encoders(Table& table);
void declare_hashing(Table& table);
void declare_ngrams(Table& table);
void declare_texts(Table& table);

// Adds an operator that may be given strings.
Operator& add(Table& table, Operator op);

void require_strings(const Call& call, size_t i);

inline std::string_view text_at(const Tensor& strings, int64_t i) {
  return text_of_id(strings.data<int64_t>()[i]);
}

// A limitation that reads the node's tables, so that a fault in them is found as the model loads.
template <auto kRead>
std::string read_early(const Node& node) {
  digest_of(node, kRead);
  return "";
}

}  // namespace ferry::ops::strings
