#include "r_values.h"

#include <algorithm>
#include <cstring>

namespace ferry::bridge {
namespace {

Json element_to_json(SEXP vector, R_xlen_t i) {
  switch (TYPEOF(vector)) {
    case LGLSXP: return LOGICAL_ELT(vector, i) != 0;
    case INTSXP: return INTEGER_ELT(vector, i);
    case REALSXP: return REAL_ELT(vector, i);
    case STRSXP: return valid_utf8(Rf_translateCharUTF8(STRING_ELT(vector, i)));
    case VECSXP: return to_json(VECTOR_ELT(vector, i));
    default:
      fail(ErrorKind::input,
           {"A value of type ", Rf_type2char(TYPEOF(vector)), " cannot be sent to the worker."});
  }
}

SEXP r_string(const std::string& text) { return Rf_mkCharCE(valid_utf8(text).c_str(), CE_UTF8); }

SEXPTYPE r_type_of(const Json& json) {
  switch (json.type()) {
    case Json::Type::boolean: return LGLSXP;
    case Json::Type::integer:
    case Json::Type::real: return REALSXP;
    case Json::Type::string: return STRSXP;
    default: return VECSXP;
  }
}

Rcpp::RObject vector_to_r(const Json* items, R_xlen_t count) {
  const bool uniform = count > 0 && std::all_of(items, items + count, [&](const Json& item) {
                         return r_type_of(item) == r_type_of(*items);
                       });
  const SEXPTYPE type = uniform ? r_type_of(*items) : VECSXP;
  Rcpp::RObject vector = Rf_allocVector(type, count);
  for (R_xlen_t i = 0; i < count; ++i) {
    if (type == LGLSXP) LOGICAL(vector)[i] = items[i].boolean() ? 1 : 0;
    if (type == REALSXP) REAL(vector)[i] = items[i].real();
    if (type == STRSXP) SET_STRING_ELT(vector, i, r_string(items[i].string()));
    if (type == VECSXP) SET_VECTOR_ELT(vector, i, to_r(items[i]));
  }
  return vector;
}

}  // namespace

SEXP field(SEXP list, const char* name) {
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  for (R_xlen_t i = 0; i < Rf_xlength(names); ++i) {
    if (std::strcmp(CHAR(STRING_ELT(names, i)), name) == 0) return VECTOR_ELT(list, i);
  }
  return R_NilValue;
}

SEXP allocating(int64_t count, const char* what, std::function<SEXP()> body) {
  // Catching R's errors costs more than predicting a row.
  constexpr int64_t kWorthCatching = 1 << 16;
  if (count < kWorthCatching) return Rcpp::unwindProtect(std::move(body));
  bool has_failed = false;
  const Rcpp::RObject value = Rcpp::unwindProtect([&] {
    return R_tryCatchError([](void* call) { return (*static_cast<decltype(body)*>(call))(); },
                           &body,
                           [](SEXP error, void* flag) {
                             *static_cast<bool*>(flag) = true;
                             return error;
                           },
                           &has_failed);
  });
  if (!has_failed) return value;
  fail(ErrorKind::memory, {"R cannot hold ", what, ": ", to_json(field(value, "message")).string()},
       "Predict fewer rows at a time.");
}

std::string_view raw_view(SEXP bytes) {
  return {reinterpret_cast<const char*>(RAW(bytes)), static_cast<size_t>(Rf_xlength(bytes))};
}

Rcpp::RObject raw_copy(std::string_view bytes) {
  Rcpp::RObject copy = Rcpp::unwindProtect(
      [&] { return Rf_allocVector(RAWSXP, static_cast<R_xlen_t>(bytes.size())); });
  bytes.copy(reinterpret_cast<char*>(RAW(copy)), bytes.size());
  return copy;
}

Bytes bytes_copy(SEXP bytes) {
  const auto copy = std::make_shared<const std::string>(raw_view(bytes));
  return {*copy, copy};
}

Json to_json(SEXP value) {
  if (Rf_isNull(value) != 0) return {};
  const R_xlen_t length = Rf_xlength(value);
  if (TYPEOF(value) == RAWSXP) return raw_view(value);
  if (TYPEOF(value) != VECSXP && length == 1 && Rf_inherits(value, "AsIs") == 0)
    return element_to_json(value, 0);
  const Rcpp::RObject names =
      TYPEOF(value) == VECSXP ? Rf_getAttrib(value, R_NamesSymbol) : R_NilValue;
  Json json = names.isNULL() ? Json::array() : Json::object();
  for (R_xlen_t i = 0; i < length; ++i) {
    if (names.isNULL()) {
      json.push(element_to_json(value, i));
    } else {
      json.add(element_to_json(names, i).string(), element_to_json(value, i));
    }
  }
  return json;
}

Rcpp::RObject to_r(const Json& json) {
  if (json.is_null()) return R_NilValue;
  if (json.type() == Json::Type::array)
    return vector_to_r(json.items().data(), static_cast<R_xlen_t>(json.items().size()));
  if (json.type() != Json::Type::object) return vector_to_r(&json, 1);
  const auto count = static_cast<R_xlen_t>(json.members().size());
  Rcpp::RObject list = Rf_allocVector(VECSXP, count);
  const Rcpp::RObject names = Rf_allocVector(STRSXP, count);
  for (R_xlen_t i = 0; i < count; ++i) {
    SET_STRING_ELT(names, i, r_string(json.members()[i].first));
    SET_VECTOR_ELT(list, i, to_r(json.members()[i].second));
  }
  Rf_setAttrib(list, R_NamesSymbol, names);
  return list;
}

}  // namespace ferry::bridge
