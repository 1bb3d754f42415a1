// Formulas on a graph's values, written as arithmetic. Each operation adds a node.
#pragma once

#include "ops/expansion.h"

namespace ferry::ops::gradients {

using Value = Expansion::Value;
using Values = Expansion::Values;

// A value, or a plain number. At least one operand of each operation must be a value.
class Term {
 public:
  Term(Expansion& builder, Value name) : builder_(&builder), name_(std::move(name)) {}
  Term(double number) : number_(number) {}

  const Value& name() const { return name_; }

  // The operator with this as its first operand.
  Term then(const char* op) const;
  Term then(const char* op, const Term& second) const;

  // For a condition.
  Term choose(const Term& if_true, const Term& if_false) const;

  // These keep the axes, with a size of 1.
  Term reduced(const char* op, const Ints& axes) const;
  Term sum(const Ints& axes) const { return reduced("ReduceSum", axes); }
  Term mean(const Ints& axes) const { return reduced("ReduceMean", axes); }

  Term shaped(const Shape& shape) const { return {*builder_, builder_->shaped(name_, shape)}; }

 private:
  Value in(Expansion& builder) const;

  Expansion* builder_ = nullptr;
  Value name_;
  double number_ = 0;
};

inline Term operator+(const Term& a, const Term& b) { return a.then("Add", b); }
inline Term operator-(const Term& a, const Term& b) { return a.then("Sub", b); }
inline Term operator*(const Term& a, const Term& b) { return a.then("Mul", b); }
inline Term operator/(const Term& a, const Term& b) { return a.then("Div", b); }
inline Term operator>(const Term& a, const Term& b) { return a.then("Greater", b); }
inline Term operator<(const Term& a, const Term& b) { return a.then("Less", b); }
inline Term operator==(const Term& a, const Term& b) { return a.then("Equal", b); }
inline Term operator-(const Term& a) { return a.then("Neg"); }

// The numbers of the axes that are marked.
Ints marked_axes(const std::vector<bool>& marks);

}  // namespace ferry::ops::gradients
