// The random numbers that a model's operators draw. Each is a hash of the call's seed, the
// example's number, how many draws came before in its batch, and the element's place. So it is the
// same on every system, and with examples on the first axis, for any batch size and count of
// threads.
//
// Without a seed the noise is *still*: it depends only on the layer and on the position along the
// last axis. Checks that compare two runs of a model run so.
#pragma once

#include <optional>
#include <string_view>

#include "core/shape.h"

namespace ferry::noise {

// Holds for all threads while it lasts. Make one only while no model is running.
class Seeding {
 public:
  // The seed is any list of integers. With none, the noise is still.
  explicit Seeding(const Ints& seed = {});
  Seeding(const Seeding&) = delete;
  Seeding& operator=(const Seeding&) = delete;
  ~Seeding();

 private:
  std::optional<uint64_t> previous_;
};

bool is_seeded();

// This thread is about to run `rows` examples of the call, from number `first` on.
void begin_batch(int64_t first, int64_t rows);

// Independent numbers for each element of a tensor.
class Draw {
 public:
  Draw(std::string_view layer, const Shape& shape);

  // Above 0 and below 1, also after rounding to float32.
  double uniform(int64_t element) const;
  double normal(int64_t element) const;

  // For a device that works out the same numbers.
  uint64_t key() const { return key_; }
  int64_t first_row() const { return first_row_; }
  int64_t row_elements() const { return row_elements_; }
  bool is_still() const { return is_still_; }

 private:
  uint64_t bits(int64_t element) const;

  uint64_t key_ = 0;
  int64_t first_row_ = 0;
  int64_t row_elements_ = 1;
  bool is_still_;
};

}  // namespace ferry::noise
