#pragma once

#include "ops/families.h"

namespace ferry::ops::special {

void declare_bits(Table& table);
void declare_boxes(Table& table);
void declare_caches(Table& table);
void declare_determinant(Table& table);
void declare_random(Table& table);
void declare_regions(Table& table);
void declare_sampling(Table& table);
void declare_signals(Table& table);
void declare_unfolding(Table& table);
void declare_unique(Table& table);

}  // namespace ferry::ops::special
