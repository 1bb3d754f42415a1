#pragma once

#include "runtime/backend.h"

namespace ferry::runtime {

// Runs each operator's plain float64 kernel, one at a time and unfused. It serves double
// precision and whatever no other back end supports, and is what the others are checked against.
// Floats stay in float64 inside a segment, whatever they are stored in at its borders.
class ReferenceBackend final : public Backend {
 public:
  bool holds(DType /*stored*/) const override { return true; }
  bool supports(const ops::Call& /*call*/) const override { return true; }
  std::unique_ptr<Executable> compile(const passes::Segment& segment) override;
};

}  // namespace ferry::runtime
