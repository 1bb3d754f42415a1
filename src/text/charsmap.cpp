#include "text/charsmap.h"

#include <algorithm>

#include "core/byte_reader.h"
#include "text/definition.h"

namespace ferry::text {
namespace {

std::string from_base64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : text.substr(0, text.find('='))) {
    const size_t value = kDigits.find(digit);
    if (value == std::string_view::npos)
      fail(ErrorKind::format, {"Its precompiled_charsmap is not base64."});
    bits = bits << 6 | static_cast<uint32_t>(value);
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

// A unit has a label in its lowest byte, and then a flag for whether an entry ends there. The rest
// leads to its children. A unit with the highest bit set holds an entry's value instead.
constexpr uint32_t kHoldsValue = 1U << 31;
constexpr uint32_t kEndsEntry = 1U << 8;

uint32_t children_offset(uint32_t unit) { return unit >> 10 << ((unit & 1U << 9) != 0 ? 8 : 0); }

}  // namespace

Charsmap::Charsmap(std::string_view base64) {
  const std::string bytes = from_base64(base64);
  ByteReader reader(bytes);
  ByteReader trie(reader.take(reader.read<uint32_t>() / 4 * 4));
  units_.push_back(trie.read<uint32_t>());
  while (trie.left() > 0) units_.push_back(trie.read<uint32_t>());
  replacements_ = reader.take(reader.left());
}

std::optional<std::string_view> Charsmap::replacement_for(std::string_view bytes) const {
  size_t place = children_offset(units_[0]);
  for (const char byte : bytes) {
    const auto label = static_cast<unsigned char>(byte);
    place ^= label;
    if (label == 0 || place >= units_.size() || (units_[place] & (kHoldsValue | 0xFF)) != label)
      break;
    const uint32_t unit = units_[place];
    place ^= children_offset(unit);
    if ((unit & kEndsEntry) == 0) continue;
    if (place >= units_.size() || (units_[place] & ~kHoldsValue) > replacements_.size())
      fail(ErrorKind::format, {"The tokeniser's precompiled_charsmap is damaged."});
    return replacements_.c_str() + (units_[place] & ~kHoldsValue);
  }
  return std::nullopt;
}

bool Charsmap::replace(const Char* first, size_t count, Chars& out) const {
  // The tokenizers library looks up no longer grapheme as a whole.
  constexpr size_t kMostBytes = 5;
  std::string bytes;
  for (size_t i = 0; i < count; ++i) append_utf8(first[i].code, bytes);
  const auto replacement = bytes.size() <= kMostBytes ? replacement_for(bytes) : std::nullopt;
  if (!replacement) return false;
  // As in the library, what is dropped after an expansion counts as the origin of its last part.
  const bool follows_expansion =
      out.size() > 1 && out.back().origin.start == out[out.size() - 2].origin.start;
  if (replacement->empty() && follows_expansion) out.back().origin = first->origin;
  size_t i = 0;
  for (const char32_t code : codes_of(*replacement))
    out.push_back({code, first[std::min(i++, count - 1)].origin});
  return true;
}

Chars Charsmap::operator()(const Chars& chars) const {
  Chars out;
  out.reserve(chars.size());
  for (size_t first = 0, end = 0; first < chars.size(); first = end) {
    check_growth(chars.size(), out.size());
    end = grapheme_end(chars, first);
    if (end > first + 1 && replace(&chars[first], end - first, out)) continue;
    for (size_t i = first; i < end; ++i) {
      if (!replace(&chars[i], 1, out)) out.push_back(chars[i]);
    }
  }
  return out;
}

}  // namespace ferry::text
