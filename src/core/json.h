// A JSON tree: file headers, MXNet symbols and the channel's messages.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace ferry {

// Every accessor checks the type, and gives a format error for the wrong one.
class Json {
 public:
  enum class Type : uint8_t { null, boolean, integer, real, string, array, object };
  using Member = std::pair<std::string, Json>;

  Json();
  Json(bool value);
  Json(double value);
  Json(std::string value);
  Json(std::string_view value);
  Json(const char* value);
  template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  Json(T value) : Json(Type::integer, static_cast<int64_t>(value)) {}
  template <class T>
  Json(const std::vector<T>& values) : Json(array()) {
    for (const T& value : values) push(value);
  }

  // Out of line, since inlining them at every use dominates compile time.
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  static Json array();
  static Json object(std::initializer_list<Member> members = {});

  // Refuses trailing text, and nesting or size past the limits.
  static Json parse(std::string_view text);

  // JSON has no Inf or NaN: they are written as "inf", "-inf" and "nan", which real() reads.
  std::string dump() const;

  // The limit for which parse() would refuse its text, as in "128 levels of nesting"; or else "".
  std::string passed_limit() const;

  Type type() const { return type_; }
  bool is_null() const { return type_ == Type::null; }
  bool boolean() const;
  bool is_string() const { return type_ == Type::string; }
  bool is_true() const { return !is_null() && boolean(); }
  int64_t integer() const;
  int64_t integer_or(int64_t if_null) const { return is_null() ? if_null : integer(); }
  std::optional<int64_t> optional_integer() const {
    return is_null() ? std::nullopt : std::optional(integer());
  }
  double real() const;
  const std::string& string() const;
  const std::vector<Json>& items() const;
  const std::vector<Member>& members() const;
  std::vector<int64_t> integers() const;
  std::vector<double> reals() const;
  std::vector<std::string> strings() const;

  // at() needs the entry; [] gives null for one that is absent.
  const Json& at(std::string_view key) const;
  const Json& at(size_t index) const;
  const Json& operator[](std::string_view key) const;

  Json& push(Json value);
  Json& add(std::string key, Json value);

 private:
  struct Contents;
  Json(Type type, int64_t integer);
  void expect(Type type) const;

  Type type_ = Type::null;
  union {
    int64_t integer;
    double real;
  } number_{0};
  std::unique_ptr<Contents> contents_;  // of strings, arrays and objects
};

}  // namespace ferry
