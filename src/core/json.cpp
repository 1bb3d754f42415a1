#include "core/json.h"

#include <cmath>

#include "core/error.h"

namespace ferry {

struct Json::Contents {
  std::string string;
  std::vector<Json> items;
  std::vector<Member> members;
};

Json::Json() = default;
Json::Json(bool value) : Json(Type::boolean, value ? 1 : 0) {}
Json::Json(double value) : type_(Type::real) { number_.real = value; }
Json::Json(std::string value) : Json(Type::string, 0) { contents_->string = std::move(value); }
Json::Json(std::string_view value) : Json(std::string(value)) {}
Json::Json(const char* value) : Json(std::string(value)) {}

Json::Json(Type type, int64_t integer) : type_(type), number_{integer} {
  if (type >= Type::string) contents_ = std::make_unique<Contents>();
}

Json::Json(const Json& other) : type_(other.type_), number_(other.number_) {
  if (other.contents_) contents_ = std::make_unique<Contents>(*other.contents_);
}

Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(const Json& other) { return *this = Json(other); }
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json Json::array() { return {Type::array, 0}; }

Json Json::object(std::initializer_list<Member> members) {
  Json json(Type::object, 0);
  json.contents_->members = members;
  return json;
}

void Json::expect(Type type) const {
  constexpr const char* kNames[] = {"null",     "a boolean", "an integer", "a number",
                                    "a string", "an array",  "an object"};
  if (type_ == type) return;
  fail(ErrorKind::format, {"Its JSON has ", kNames[static_cast<int>(type_)], " where ",
                           kNames[static_cast<int>(type)], " belongs."});
}

bool Json::boolean() const {
  expect(Type::boolean);
  return number_.integer != 0;
}

int64_t Json::integer() const {
  // Many writers, R among them, hold whole numbers as doubles.
  if (type_ == Type::real && std::fabs(number_.real) <= 0x1p53 &&
      number_.real == std::trunc(number_.real)) {
    return static_cast<int64_t>(number_.real);
  }
  expect(Type::integer);
  return number_.integer;
}

double Json::real() const {
  if (type_ == Type::integer) return static_cast<double>(number_.integer);
  if (type_ == Type::string) {
    if (string() == "inf") return HUGE_VAL;
    if (string() == "-inf") return -HUGE_VAL;
    if (string() == "nan") return NAN;
  }
  expect(Type::real);
  return number_.real;
}

const std::string& Json::string() const {
  expect(Type::string);
  return contents_->string;
}

const std::vector<Json>& Json::items() const {
  expect(Type::array);
  return contents_->items;
}

const std::vector<Json::Member>& Json::members() const {
  expect(Type::object);
  return contents_->members;
}

std::vector<int64_t> Json::integers() const {
  std::vector<int64_t> values;
  for (const Json& item : items()) values.push_back(item.integer());
  return values;
}

std::vector<double> Json::reals() const {
  std::vector<double> values;
  for (const Json& item : items()) values.push_back(item.real());
  return values;
}

std::vector<std::string> Json::strings() const {
  std::vector<std::string> values;
  for (const Json& item : items()) values.push_back(item.string());
  return values;
}

const Json& Json::at(std::string_view key) const {
  const Json& value = (*this)[key];
  if (value.is_null()) fail(ErrorKind::format, {"Its JSON lacks the entry ", quote(key), "."});
  return value;
}

const Json& Json::at(size_t index) const {
  if (index >= items().size())
    fail(ErrorKind::format, {"Its JSON has an array that is too short."});
  return items()[index];
}

const Json& Json::operator[](std::string_view key) const {
  static const Json absent;
  if (is_null()) return absent;
  for (const Member& member : members()) {
    if (member.first == key) return member.second;
  }
  return absent;
}

Json& Json::push(Json value) {
  expect(Type::array);
  return contents_->items.emplace_back(std::move(value));
}

Json& Json::add(std::string key, Json value) {
  expect(Type::object);
  return contents_->members.emplace_back(std::move(key), std::move(value)).second;
}

}  // namespace ferry
