// C++ objects that R holds. R's collector cannot see their size, so they can be let go at once.
#pragma once

#include <Rcpp/Lightest>
#include <memory>

#include "core/error.h"

namespace ferry::bridge {

using Handle = Rcpp::XPtr<std::shared_ptr<void>>;

inline Handle hold(std::shared_ptr<void> object) {
  return Handle(new std::shared_ptr<void>(std::move(object)));
}

template <class Object>
std::shared_ptr<Object> held(SEXP handle) {
  const auto* object = static_cast<std::shared_ptr<void>*>(R_ExternalPtrAddr(handle));
  if (object == nullptr) fail(ErrorKind::crash, {"Data were used after their release."});
  return std::static_pointer_cast<Object>(*object);
}

}  // namespace ferry::bridge
