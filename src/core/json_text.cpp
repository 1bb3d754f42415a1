// Json to and from text. The only file that sees RapidJSON.
#include <algorithm>
#include <cmath>
#include <cstring>

#define RAPIDJSON_ASSERT(condition) static_cast<void>(sizeof(condition))
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "core/error.h"
#include "core/json.h"
#include "core/limits.h"

namespace ferry {
namespace {

// The method names are RapidJSON's.
class TreeBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, TreeBuilder> {
 public:
  bool Null() { return put(Json()); }
  bool Bool(bool value) { return put(value); }
  bool String(const char* text, unsigned size, bool /*copy*/) {
    return put(std::string(text, size));
  }
  bool StartObject() { return put(Json::object()); }
  bool StartArray() { return put(Json::array()); }
  bool EndObject(unsigned /*count*/) { return close(); }
  bool EndArray(unsigned /*count*/) { return close(); }

  bool Key(const char* text, unsigned size, bool /*copy*/) {
    key_.assign(text, size);
    return true;
  }

  // RapidJSON's own conversion is not exact in every version.
  bool RawNumber(const char* text, unsigned size, bool /*copy*/) {
    if (const auto integer = parse_integer({text, size})) return put(*integer);
    // Python writes these, though JSON has no such numbers.
    if (text[0] == 'N') return put(std::nan(""));
    if (std::memchr(text, 'I', size) != nullptr) return put(text[0] == '-' ? -HUGE_VAL : HUGE_VAL);
    const auto real = parse_real({text, size});
    return real && put(*real);
  }

  Json take() { return std::move(root_); }

 private:
  bool put(Json value) {
    if (++values_ > limits::kJsonValues) {
      fail(ErrorKind::format, {"Its JSON is past the limit of ", limits::kJsonValues, " values."});
    }
    const bool nests = value.type() >= Json::Type::array;
    Json* placed = &root_;
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (open_.back()->type() == Json::Type::array) {
      placed = &open_.back()->push(std::move(value));
    } else {
      placed = &open_.back()->add(key_, std::move(value));
    }
    if (nests) open_.push_back(placed);
    if (open_.size() > limits::kJsonNesting) {
      fail(ErrorKind::format,
           {"Its JSON nests past the limit of ", limits::kJsonNesting, " levels."});
    }
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  Json root_;
  std::vector<Json*> open_;  // only the last grows, so the pointers stay valid
  std::string key_;
  int64_t values_ = 0;
};

void write_json(const Json& json, rapidjson::Writer<rapidjson::StringBuffer>& writer) {
  switch (json.type()) {
    case Json::Type::null: writer.Null(); break;
    case Json::Type::boolean: writer.Bool(json.boolean()); break;
    case Json::Type::integer: writer.Int64(json.integer()); break;
    case Json::Type::real:
      if (std::isfinite(json.real())) {
        writer.Double(json.real());
      } else {
        writer.String(std::isnan(json.real()) ? "nan" : json.real() > 0 ? "inf" : "-inf");
      }
      break;
    case Json::Type::string:
      writer.String(json.string().data(), static_cast<unsigned>(json.string().size()));
      break;
    case Json::Type::array:
      writer.StartArray();
      for (const Json& item : json.items()) write_json(item, writer);
      writer.EndArray();
      break;
    case Json::Type::object:
      writer.StartObject();
      for (const auto& [key, value] : json.members()) {
        writer.Key(key.data(), static_cast<unsigned>(key.size()));
        write_json(value, writer);
      }
      writer.EndObject();
      break;
  }
}

// Adds to the count of `values`, and stops at the first that lies too deep.
bool fits_nesting(const Json& json, int depth, int64_t& values) {
  ++values;
  if (json.type() < Json::Type::array) return true;
  if (depth == limits::kJsonNesting) return false;
  const auto fits = [&](const Json& inner) { return fits_nesting(inner, depth + 1, values); };
  if (json.type() == Json::Type::array)
    return std::all_of(json.items().begin(), json.items().end(), fits);
  return std::all_of(json.members().begin(), json.members().end(),
                     [&](const Json::Member& member) { return fits(member.second); });
}

}  // namespace

std::string Json::passed_limit() const {
  int64_t values = 0;
  if (!fits_nesting(*this, 0, values)) return cat({limits::kJsonNesting, " levels of nesting"});
  return values > limits::kJsonValues ? cat({limits::kJsonValues, " values"}) : "";
}

Json Json::parse(std::string_view text) {
  text = without_byte_order_mark(text);
  // The iterative parser cannot overflow the stack.
  constexpr unsigned kFlags = rapidjson::kParseIterativeFlag |
                              rapidjson::kParseNumbersAsStringsFlag |
                              rapidjson::kParseNanAndInfFlag;
  rapidjson::MemoryStream stream(text.data(), text.size());
  TreeBuilder builder;
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, builder);
  if (result.IsError()) {
    fail(ErrorKind::format,
         {"Its JSON ", result.Offset() >= text.size() ? "is cut short" : "is damaged", " at byte ",
          result.Offset() + 1, ": ", rapidjson::GetParseError_En(result.Code())});
  }
  if (stream.Tell() != text.size()) {
    fail(ErrorKind::format, {"Its JSON has a stray zero at byte ", stream.Tell() + 1, "."});
  }
  return builder.take();
}

std::string Json::dump() const {
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer> writer(buffer);
  write_json(*this, writer);
  return {buffer.GetString(), buffer.GetSize()};
}

}  // namespace ferry
