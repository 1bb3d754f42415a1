// What an Arrow schema says of its fields, and the same schema with plainer types.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/tensor.h"
#include "data/arrow_abi.h"

namespace ferry::data {

// Whether a Column can read values of this type.
bool is_number(const ArrowSchema& field);

// Whether its type says that it holds UUIDs or JSON. Parquet's UUIDs come as 16 plain bytes.
bool is_descriptive(const ArrowSchema& field);

// Text that two fields share only if their values can be joined and mean the same.
std::string form_of(const ArrowSchema& field);

// The fields within it that have no children, or else itself.
std::vector<const ArrowSchema*> leaves_of(const ArrowSchema& field);

// Arrow's fixed-shape tensor: a flat list that is row-major in `shape`. Axis i of the tensor is
// axis `permutation[i]` of that.
struct TensorLayout {
  Shape shape;
  Ints permutation;
};

std::optional<TensorLayout> tensor_layout(const ArrowSchema& field);

enum class Retyping : uint8_t {
  without_views,       // string and binary views become large strings and binaries
  without_extensions,  // all but R's own become what they are stored as
  with_wide_codes,     // dictionaries' codes have at least 32 bits
  as_readable  // dictionaries are decoded, and numbers that a Column cannot read are doubles
};

// Fills `target`, and says whether it differs from `source` at any depth.
bool retype(const ArrowSchema& source, Retyping how, ArrowSchema& target);

}  // namespace ferry::data
