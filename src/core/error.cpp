#include "core/error.h"

#include <utility>

namespace ferry {

const char* name_of(ErrorKind kind) {
  constexpr const char* kNames[] = {"input",  "format", "unsupported", "memory",
                                    "device", "crash",  "io",          "training"};
  return kNames[static_cast<int>(kind)];
}

Error::Error(ErrorKind error_kind, std::string text) : kind(error_kind), message(std::move(text)) {}

void fail(ErrorKind kind, Pieces message, std::string_view remedy) {
  Error error(kind, cat(message));
  error.remedy = remedy;
  throw std::move(error);
}

Error memory_error(std::string_view subject, int64_t needed, int64_t available) {
  Error error(ErrorKind::memory, cat({subject, " needs ", format_bytes(needed), ", but only ",
                                      format_bytes(available), " is free."}));
  error.bytes_needed = needed;
  error.bytes_free = available;
  return error;
}

void fail_memory(std::string_view subject, int64_t needed, int64_t available,
                 std::string_view remedy) {
  Error error = memory_error(subject, needed, available);
  error.remedy = remedy;
  throw std::move(error);
}

Error allowance_error(std::string_view subject, int64_t needed, int64_t allowed, int64_t limit) {
  Error error = memory_error(subject, needed, allowed);
  error.remedy = "Free some memory, or use a larger machine.";
  if (allowed == limit) {
    error.message = cat({subject, " needs ", format_bytes(needed),
                         ", but `memory_limit` allows only ", format_bytes(limit), "."});
    error.remedy = "Load the model with a higher `memory_limit`, or with none.";
  }
  return error;
}

}  // namespace ferry
