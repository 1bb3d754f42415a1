// The elements of a string tensor are ids, eight bytes each, of texts that the process keeps once.
// So operators move strings as they move numbers, and equal strings have equal ids.
//
// A text lasts until drop_unheld_texts(), which a worker calls after each command, unless a tensor
// holds it, as constants do.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/tensor.h"

namespace ferry {

namespace limits {
constexpr int64_t kStringBytes = int64_t{1} << 26;       // of one string
constexpr int64_t kAllStringBytes = int64_t{1} << 32;    // of the distinct ones at any time
constexpr int64_t kGivenStringBytes = int64_t{1} << 30;  // of the distinct ones in a call's inputs
constexpr int64_t kReturnedStringBytes = 64'000'000;     // and in its outputs, as a reply has them
}  // namespace limits

// The empty text has the id 0. Any thread may call these.
int64_t id_of_text(std::string_view text);

// Gives a crash error for an id that stands for no text, as one that was dropped never does again.
std::string_view text_of_id(int64_t id);

// The same elements, whose texts stay for as long as this tensor or a copy of it does.
Tensor holding_texts(const Tensor& strings);

// No kernel may be running.
void drop_unheld_texts();

// What the texts take now, with an allowance for keeping each.
int64_t bytes_of_texts();

// It holds its texts.
Tensor string_tensor(Shape shape, const std::vector<std::string>& texts);
std::vector<std::string> texts_of(const Tensor& strings);

}  // namespace ferry
