// The first stage of a tokeniser, which tidies a text's characters.
#pragma once

#include <functional>

#include "core/json.h"
#include "text/unicode.h"

namespace ferry::text {

class Normalizer {
 public:
  explicit Normalizer(const Json& definition);

  Chars operator()(Chars chars) const;

 private:
  void add(const Json& step);

  std::vector<std::function<Chars(Chars)>> steps_;
};

}  // namespace ferry::text
