#include "core/noise.h"

#include <algorithm>
#include <cmath>

#include "core/mixing.h"

namespace ferry::noise {
namespace {

struct Batch {
  int64_t first = 0;
  int64_t rows = 1;
  int64_t draws = 0;
};

std::optional<uint64_t> call_seed;
thread_local Batch this_batch;

double open_unit(uint64_t bits) { return (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52; }

}  // namespace

Seeding::Seeding(const Ints& seed) : previous_(call_seed) {
  call_seed.reset();
  for (const int64_t part : seed) call_seed = mixed(call_seed.value_or(0), part);
  begin_batch(0, 1);
}

Seeding::~Seeding() { call_seed = previous_; }

bool is_seeded() { return call_seed.has_value(); }

void begin_batch(int64_t first, int64_t rows) { this_batch = {first, std::max<int64_t>(rows, 1)}; }

Draw::Draw(std::string_view layer, const Shape& shape) : is_still_(!call_seed) {
  if (call_seed) {
    key_ = mixed(*call_seed, this_batch.draws++);
    first_row_ = this_batch.first;
    const bool has_rows = !shape.empty() && shape[0] % this_batch.rows == 0;
    row_elements_ = element_count(shape) / (has_rows ? this_batch.rows : 1);
  } else {
    for (const char letter : layer) key_ = mixed(key_, static_cast<unsigned char>(letter));
    row_elements_ = shape.size() < 2 ? 1 : shape.back();
  }
}

uint64_t Draw::bits(int64_t element) const {
  const int64_t row = is_still_ ? 0 : first_row_ + element / row_elements_;
  return mixed(mixed(key_, row), element % row_elements_);
}

double Draw::uniform(int64_t element) const {
  return std::min(open_unit(bits(element)), 1 - 0x1p-24);
}

// By the method of Box and Muller.
double Draw::normal(int64_t element) const {
  const uint64_t first = bits(element);
  return std::sqrt(-2 * std::log(open_unit(first))) *
         std::cos(2 * M_PI * open_unit(mixed(first, 0)));
}

}  // namespace ferry::noise
