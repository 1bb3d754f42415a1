// Copying elements between arrays that lie in different orders. Strides count elements.
#pragma once

#include "core/shape.h"

namespace ferry {

// Worked out once for a shape, and then applied to any arrays, whole or in parts.
class StridedCopy {
 public:
  struct Axis {
    int64_t size = 1;
    int64_t from = 0;
    int64_t to = 0;
  };

  StridedCopy(const Shape& shape, const Ints& from, const Ints& to, int64_t element_size);

  // Parts write to different places, so threads may share them out.
  int64_t parts() const { return parts_; }
  int64_t part_elements() const { return height_ * outer_unit_ * width_ * inner_unit_; }
  void run(const void* source, void* target, int64_t first_part, int64_t last_part) const;
  void run(const void* source, void* target) const { run(source, target, 0, parts_); }

 private:
  bool choose_transposition();
  void choose_plane();

  // A part is a plane of up to `height_` positions of `outer_`, by `width_` of `inner_`.
  Axis inner_;
  Axis outer_;
  int64_t height_ = 1;
  int64_t width_ = 1;
  // In a transposition, the source has no gaps down the plane, and the target none across it. Each
  // position is a unit of whole short axes, so that an array of few rows still moves by cache
  // lines.
  int64_t inner_unit_ = 1;
  int64_t outer_unit_ = 1;
  Ints source_offsets_;      // across the plane; empty for any other copy
  Ints target_offsets_;      // down it
  std::vector<Axis> steps_;  // from part to part, fastest first
  size_t down_ = 0;          // which of them moves along `outer_`
  size_t across_ = 0;
  int64_t element_size_;
  int64_t parts_ = 0;
};

// Copies a strided view of `source` into dense row-major `target`.
void gather_strided(const void* source, const Ints& strides, void* target, const Shape& shape,
                    int64_t element_size);

}  // namespace ferry
