// Which Keras saved a file. Releases differ in what they compute, above all around masks, and a
// model is run as the one that trained it ran it.
#pragma once

#include <cstdint>

namespace ferry::formats::keras {

struct Release {
  int version = 2;  // the major one
  int64_t minor = 0;

  bool is_from_3(int64_t first_minor) const { return version >= 3 && minor >= first_minor; }

  // A layer that takes a list of tensors hands no mask on.
  bool lists_drop_masks() const { return version == 3 && minor < 4; }

  // A merge keeps a step that any input keeps, where earlier ones need every mask to keep it.
  bool merges_masks_by_any() const { return is_from_3(4); }

  // MultiHeadAttention takes the masks off the tensors that it is given.
  bool attention_takes_masks() const { return is_from_3(8); }

  // Where a mask hides a whole row, these give zeros in place of equal weights.
  bool softmax_may_be_zero() const { return is_from_3(10); }
  bool attention_may_be_zero() const { return is_from_3(16); }

  // Recurrent layers and TimeDistributed do not hand a mask on.
  bool steps_drop_masks() const { return version == 3 && minor == 16; }

  double hard_sigmoid_slope() const { return version < 3 ? 0.2 : 1.0 / 6; }
};

}  // namespace ferry::formats::keras
