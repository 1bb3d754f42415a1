// JSON to and from R's lists and vectors.
#pragma once

#include <Rcpp/Lightest>
#include <functional>

#include "channel/channel.h"
#include "core/tensor.h"

namespace ferry::bridge {

// A named list is an object. A vector of length 1 is a scalar, unless it is wrapped in I().
// A raw vector is a string of those bytes, which is how paths keep their native encoding.
Json to_json(SEXP value);

// Numbers become doubles, and an array of scalars of one type becomes a vector.
Rcpp::RObject to_r(const Json& json);

// An element of a named list, or NULL if it lacks it.
SEXP field(SEXP list, const char* name);

// The bytes of a raw vector, and a new raw vector.
std::string_view raw_view(SEXP bytes);
Rcpp::RObject raw_copy(std::string_view bytes);

// A copy of a raw vector, which any thread may use.
Bytes bytes_copy(SEXP bytes);

// Calls `body`, in which R may allocate about `count` numbers. If R cannot, this gives a memory
// error that says `what` it could not hold.
SEXP allocating(int64_t count, const char* what, std::function<SEXP()> body);

// Runs `body`, and returns list(error = ) instead of throwing an engine error.
template <class Body>
Rcpp::RObject guarded(Body body) {
  try {
    return body();
  } catch (const std::exception&) {
    return to_r(Json::object({{"error", channel::error_to_json(channel::current_error())}}));
  }
}

}  // namespace ferry::bridge
