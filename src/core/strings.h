// The elements of a string tensor are ids, eight bytes each, of texts that the process keeps once.
// So operators move strings as they move numbers, and equal strings have equal ids.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/tensor.h"

namespace ferry {

// The empty text has the id 0. Any thread may call these.
int64_t id_of_text(std::string_view text);

// Gives a crash error for an id that stands for no text.
std::string_view text_of_id(int64_t id);

Tensor string_tensor(Shape shape, const std::vector<std::string>& texts);
std::vector<std::string> texts_of(const Tensor& strings);

}  // namespace ferry
