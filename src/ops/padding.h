#pragma once

#include "ops/operator.h"

namespace ferry::ops {

// What Pad adds before and after each axis; negative amounts crop.
struct Padding {
  Ints before;
  Ints after;
};

Padding padding_of(const Call& call);
Tensor pad_value(const Call& call);

// The input position that Pad reads for `position`, or -1 for its constant.
int64_t pad_source(int64_t position, int64_t size, std::string_view mode);

}  // namespace ferry::ops
