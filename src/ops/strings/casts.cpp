#include "ops/strings/casts.h"

#include <cmath>
#include <cstdio>

#include "ops/strings/families.h"

namespace ferry::ops::strings {
namespace {

std::string spelling_of(double value) {
  if (!std::isfinite(value)) return std::isnan(value) ? "NaN" : value > 0 ? "INF" : "-INF";
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.8g", value);
  return digits;
}

double real_in(std::string_view text) {
  std::string plain(trim(text));
  if (starts_with(plain, "+")) plain.erase(0, 1);
  for (char& letter : plain)
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 32) : letter;
  if (plain == "nan") return NAN;
  if (plain == "inf" || plain == "-inf") return plain == "inf" ? HUGE_VAL : -HUGE_VAL;
  const std::optional<double> value = parse_real(plain);
  if (!value) misfit({"The string ", quote(text), " is not a number."});
  return *value;
}

}  // namespace

Tensor spelled(const Tensor& numbers) {
  const Tensor wide = numbers.converted(widest_type(numbers.dtype()));
  Tensor strings(DType::string, numbers.shape());
  for (int64_t i = 0; i < wide.count(); ++i, progress::beat()) {
    strings.data<int64_t>()[i] =
        id_of_text(is_float(wide.dtype())          ? spelling_of(wide.data<double>()[i])
                   : numbers.dtype() == DType::u64 ? std::to_string(wide.data<uint64_t>()[i])
                                                   : std::to_string(wide.data<int64_t>()[i]));
  }
  return strings;
}

Tensor parsed(const Tensor& strings, DType type) {
  Tensor numbers(widest_type(type), strings.shape());
  for (int64_t i = 0; i < numbers.count(); ++i, progress::beat()) {
    const std::string_view text = text_at(strings, i);
    // A double would round a long integer.
    if (const auto whole = is_float(type) ? std::nullopt : parse_integer(text)) {
      numbers.data<int64_t>()[i] = *whole;
      continue;
    }
    const double value = real_in(text);
    convert_elements(DType::f64, &value, numbers.dtype(), numbers.data<int64_t>() + i, 1);
  }
  return numbers;
}

}  // namespace ferry::ops::strings
