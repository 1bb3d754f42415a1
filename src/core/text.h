// Building messages from mixed values, and making foreign bytes safe to show.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ferry {

// One fragment of a message. Valid only within the expression that made it.
class Piece {
 public:
  Piece(const char* text) : view_(text) {}
  Piece(std::string_view text) : view_(text) {}
  Piece(const std::string& text) : view_(text) {}
  template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  Piece(T number) : number_(static_cast<int64_t>(number)), is_number_(true) {}

  void append_to(std::string& out) const;

 private:
  std::string_view view_;
  int64_t number_ = 0;
  bool is_number_ = false;
};

using Pieces = std::initializer_list<Piece>;

std::string cat(Pieces pieces);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
bool starts_with(std::string_view text, std::string_view prefix);
bool ends_with(std::string_view text, std::string_view suffix);

// Editors on Windows put one in front of a file that they save.
std::string_view without_byte_order_mark(std::string_view text);

// The length of the UTF-8 character that starts `bytes`, or 0 if it is malformed.
size_t character_length(std::string_view bytes);

// In these, each byte that is not allowed becomes \xNN.
std::string valid_utf8(std::string_view bytes);  // and no zero byte
std::string printable(std::string_view bytes);   // and no control character

// A name from a file, in quotes, printable and cut to a readable length.
std::string quote(std::string_view name);

// Decimal units, as in "1.5 GB".
std::string format_bytes(int64_t bytes);

// These read the whole text, whatever the locale, or give nothing.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

}  // namespace ferry
