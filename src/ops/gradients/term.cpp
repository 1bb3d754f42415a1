#include "ops/gradients/term.h"

namespace ferry::ops::gradients {

// A number that comes first gives the result its type, so it is a float32 if that loses nothing.
Value Term::in(Expansion& builder) const {
  if (builder_ != nullptr) return name_;
  return static_cast<float>(number_) == number_ ? builder.number(number_) : builder.real(number_);
}

Term Term::then(const char* op) const { return {*builder_, builder_->step(op, {name_})}; }

Term Term::then(const char* op, const Term& second) const {
  Expansion& builder = builder_ != nullptr ? *builder_ : *second.builder_;
  return {builder, builder.step(op, {in(builder), second.in(builder)})};
}

Term Term::choose(const Term& if_true, const Term& if_false) const {
  return {*builder_,
          builder_->step("Where", {name_, if_true.in(*builder_), if_false.in(*builder_)})};
}

// To the operators, an empty list would mean all axes.
Term Term::reduced(const char* op, const Ints& axes) const {
  return axes.empty() ? *this : Term(*builder_, builder_->reduce(op, name_, axes));
}

Ints marked_axes(const std::vector<bool>& marks) {
  Ints axes;
  for (size_t i = 0; i < marks.size(); ++i) {
    if (marks[i]) axes.push_back(static_cast<int64_t>(i));
  }
  return axes;
}

}  // namespace ferry::ops::gradients
