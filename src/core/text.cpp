#include "core/text.h"

#include <charconv>
#include <cmath>

#ifndef __cpp_lib_to_chars
#include <locale>
#include <sstream>
#endif

namespace ferry {
namespace {

std::string escaped(std::string_view bytes, unsigned char lowest_allowed) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out;
  out.reserve(bytes.size());
  while (!bytes.empty()) {
    const auto lead = static_cast<unsigned char>(bytes[0]);
    const size_t length = lead < lowest_allowed ? 0 : character_length(bytes);
    if (length == 0) {
      out += {'\\', 'x', kDigits[lead >> 4], kDigits[lead & 15]};
    } else {
      out += bytes.substr(0, length);
    }
    bytes.remove_prefix(length == 0 ? 1 : length);
  }
  return out;
}

template <class T>
std::optional<T> parse_whole(std::string_view text) {
  T value{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

}  // namespace

size_t character_length(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return 1;
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || length > bytes.size()) return 0;
  uint32_t code = lead & (0xFFU >> (length + 1));
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(bytes[i]);
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  constexpr uint32_t kShortest[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code < kShortest[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

void Piece::append_to(std::string& out) const {
  if (is_number_) {
    out += std::to_string(number_);
  } else {
    out += view_;
  }
}

std::string cat(Pieces pieces) {
  std::string out;
  for (const Piece& piece : pieces) piece.append_to(out);
  return out;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string out;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) out += separator;
    out += parts[i];
  }
  return out;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    parts.push_back(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return starts_with(text, kMark) ? text.substr(kMark.size()) : text;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  const size_t first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlank) - first + 1);
}

bool starts_with(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

bool ends_with(std::string_view text, std::string_view suffix) {
  return text.size() >= suffix.size() && text.substr(text.size() - suffix.size()) == suffix;
}

std::string valid_utf8(std::string_view bytes) { return escaped(bytes, 1); }

std::string printable(std::string_view bytes) { return escaped(bytes, ' '); }

std::string quote(std::string_view name) {
  constexpr size_t kLongest = 200;
  return cat({"\"", printable(name.substr(0, kLongest)), name.size() > kLongest ? "...\"" : "\""});
}

std::string format_bytes(int64_t bytes) {
  if (bytes < 1000) return cat({bytes, bytes == 1 ? " byte" : " bytes"});
  auto amount = static_cast<double>(bytes);
  for (const char* unit : {" kB", " MB", " GB", " TB", " PB"}) {
    amount /= 1000;
    const int64_t tenths = std::llround(amount * 10);
    if (tenths < 10000) return cat({tenths / 10, ".", tenths % 10, unit});
  }
  return "over 1000 PB";
}

std::optional<int64_t> parse_integer(std::string_view text) { return parse_whole<int64_t>(text); }

std::optional<double> parse_real(std::string_view text) {
#ifdef __cpp_lib_to_chars
  return parse_whole<double>(text);
#else
  std::istringstream stream{std::string(text)};
  stream.imbue(std::locale::classic());
  double value = 0;
  if (!(stream >> value) || !stream.eof()) return std::nullopt;
  return value;
#endif
}

}  // namespace ferry
