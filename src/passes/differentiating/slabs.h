// A slab is a run of positions on one axis, such as the queries of a joint product, or one step of
// a sequence. Each slab's gradient would be padded to the whole value, and all those added. So
// slabs of one value are cut by a single Split, whose gradient only joins them.
#pragma once

#include "passes/differentiating/transcript.h"

namespace ferry::passes {

class SlabCutter {
 public:
  SlabCutter(const Program& program, Transcript& transcript)
      : program_(program), transcript_(transcript) {}

  // Writes the operation as a part of a Split, if it takes one of several slabs of its input.
  bool take_over(const Operation& operation);

 private:
  void cut(ValueId whole);

  const Program& program_;
  Transcript& transcript_;
  std::set<ValueId> seen_;
  std::map<const Operation*, std::string> parts_;
};

}  // namespace ferry::passes
