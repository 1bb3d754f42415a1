#include "channel/string_codes.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/progress.h"
#include "core/strings.h"

namespace ferry::channel {
namespace {

template <class Change>
void change_each(char* numbers, int64_t count, Change change) {
  for (int64_t i = 0, number = 0; i < count; ++i, numbers += sizeof number) {
    std::memcpy(&number, numbers, sizeof number);
    number = change(number);
    std::memcpy(numbers, &number, sizeof number);
  }
}

// At most. JSON spells a control character in six bytes, and each text has quotes and a comma.
int64_t bytes_in_reply(std::string_view text) {
  const auto is_escaped = [](unsigned char byte) {
    return byte < ' ' || byte == '"' || byte == '\\';
  };
  return static_cast<int64_t>(text.size()) +
         5 * std::count_if(text.begin(), text.end(), is_escaped) + 4;
}

}  // namespace

void StringCodes::take_list(std::string_view texts) {
  for (size_t end = 0; (end = texts.find('\0')) != std::string_view::npos; progress::beat()) {
    given_.push_back(id_of_text(texts.substr(0, end)));
    texts.remove_prefix(end + 1);
  }
}

void StringCodes::to_ids(char* codes, int64_t count) const {
  change_each(codes, count, [&](int64_t code) {
    if (static_cast<uint64_t>(code) >= given_.size())
      fail(ErrorKind::crash, {"A string was not sent with its code."});
    return given_[code];
  });
}

void StringCodes::to_codes(char* ids, int64_t count) {
  change_each(ids, count, [&](int64_t id) {
    const auto [entry, is_new] = codes_.try_emplace(id, returned_.size());
    if (!is_new) return entry->second;
    returned_.push_back(id);
    returned_bytes_ += bytes_in_reply(text_of_id(id));
    if (returned_bytes_ > limits::kReturnedStringBytes) {
      fail(ErrorKind::memory,
           {"The distinct strings of one result may take at most ",
            format_bytes(limits::kReturnedStringBytes), "."},
           "Predict fewer rows at a time.");
    }
    return entry->second;
  });
}

Json StringCodes::list() const {
  Json texts = Json::array();
  for (const int64_t id : returned_) texts.push(valid_utf8(text_of_id(id)));
  return texts;
}

}  // namespace ferry::channel
