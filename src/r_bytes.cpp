// Cutting and joining raw vectors. R's own `[` and c() take several nanoseconds for each byte.
#include "r_values.h"

using ferry::bridge::raw_view;

// All but the first `count`.
// [[Rcpp::export(rng = false)]]
SEXP bytes_after(SEXP bytes, double count) {
  const std::string_view all = raw_view(bytes);
  return ferry::bridge::raw_copy(all.substr(std::min(static_cast<size_t>(count), all.size())));
}

// [[Rcpp::export(rng = false)]]
SEXP bytes_joined(SEXP first, SEXP second) {
  const std::string_view front = raw_view(first);
  const std::string_view back = raw_view(second);
  SEXP joined = Rf_allocVector(RAWSXP, static_cast<R_xlen_t>(front.size() + back.size()));
  char* target = reinterpret_cast<char*>(RAW(joined));
  back.copy(target + front.copy(target, front.size()), back.size());
  return joined;
}
