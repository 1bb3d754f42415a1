// Strings cross the stream as codes, which count from 0 through a list of distinct texts. The list
// for a command's inputs is its attachment, and that for its outputs is in its reply.
#pragma once

#include <unordered_map>

#include "core/json.h"
#include "core/shape.h"

namespace ferry::channel {

class StringCodes {
 public:
  // Each text ends with a zero byte.
  void take_list(std::string_view texts);

  // Each of these changes `count` int64 in place. They need not be aligned.
  void to_ids(char* codes, int64_t count) const;
  void to_codes(char* ids, int64_t count);

  // The texts that to_codes() has met.
  Json list() const;

 private:
  Ints given_;  // ids, by code
  Ints returned_;
  std::unordered_map<int64_t, int64_t> codes_;  // of those returned, by id
  int64_t returned_bytes_ = 0;
};

}  // namespace ferry::channel
