// The files that scoring writes.
#include "core/crc32c.h"
#include "os/files.h"
#include "r_values.h"

using ferry::bridge::guarded;
using ferry::bridge::raw_view;

// All three are raw vectors. The paths are as for os::replace_file().
// [[Rcpp::export(rng = false)]]
SEXP file_replace(SEXP path, SEXP temporary, SEXP bytes) {
  return guarded([&] {
    ferry::os::replace_file(
        std::string(raw_view(path)), std::string(raw_view(temporary)),
        [&](const ferry::os::Descriptor& file) { file.write_at(0, raw_view(bytes)); });
    return Rcpp::RObject(R_NilValue);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP json_bytes(SEXP value) {
  return ferry::bridge::raw_copy(ferry::bridge::to_json(value).dump());
}

// Gives list(value = ) or list(error = ).
// [[Rcpp::export(rng = false)]]
SEXP json_parse(SEXP bytes) {
  return guarded([&] {
    return ferry::bridge::to_r(
        ferry::Json::object({{"value", ferry::Json::parse(raw_view(bytes))}}));
  });
}

// [[Rcpp::export(rng = false)]]
std::string checksum(SEXP bytes) { return ferry::crc32c_text(raw_view(bytes)); }
