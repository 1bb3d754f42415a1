#pragma once

#include "runtime/backend.h"

namespace ferry::runtime {

// Runs each operator's plain float64 kernel, one at a time and unfused. It serves double
// precision and whatever no other back end supports, and is what the others are checked against.
class ReferenceBackend final : public Backend {
 public:
  // `precision` is that of the borders. Inside a segment it is always float64.
  explicit ReferenceBackend(Precision precision) : precision_(precision) {}

  bool supports(const ops::Call& /*call*/) const override { return true; }
  std::unique_ptr<Executable> compile(const passes::Segment& segment) override;

 private:
  Precision precision_;
};

}  // namespace ferry::runtime
