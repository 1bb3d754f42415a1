// The one exception type of the engine. Each kind is a condition class in R.
#pragma once

#include <exception>
#include <string>
#include <vector>

#include "core/text.h"

namespace ferry {

enum class ErrorKind { input, format, unsupported, memory, device, crash, io, training };

const char* name_of(ErrorKind kind);

struct Error : std::exception {
  Error(ErrorKind error_kind, std::string text);
  const char* what() const noexcept override { return message.c_str(); }

  ErrorKind kind;
  std::string message;               // what happened, as a sentence
  std::vector<std::string> details;  // further facts
  std::string remedy;                // what to do; R has a default for each kind
  std::string layer;                 // where, if in a layer
  int64_t bytes_needed = -1;         // for memory errors
  int64_t bytes_free = -1;
  bool on_gpu = false;  // the GPU failed or ran short, so the CPU might not
};

[[noreturn]] void fail(ErrorKind kind, Pieces message, std::string_view remedy = {});
Error memory_error(std::string_view subject, int64_t needed, int64_t available);
[[noreturn]] void fail_memory(std::string_view subject, int64_t needed, int64_t available,
                              std::string_view remedy = {});

// `allowed` is the lesser of what is free and the user's `limit`. The error blames that one.
Error allowance_error(std::string_view subject, int64_t needed, int64_t allowed, int64_t limit);

// Runs `body`, and marks any error that leaves it as coming from `layer`.
template <class Body>
auto in_layer(std::string_view layer, Body&& body) {
  try {
    return body();
  } catch (Error& error) {
    if (error.layer.empty()) error.layer = layer;
    throw;
  }
}

// Runs `body`, and changes the kind of an error, for a caller that knows whose fault it is.
template <class Body>
auto relabelled(ErrorKind from, ErrorKind to, Body&& body) {
  try {
    return body();
  } catch (Error& error) {
    if (error.kind == from) error.kind = to;
    throw;
  }
}

}  // namespace ferry
