#include "data/text_fields.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace ferry::data {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// What people and programs write in place of digits.
std::optional<double> word_value(std::string_view text) {
  constexpr std::pair<std::string_view, double> kWords[] = {{"", NAN},
                                                            {"na", NAN},
                                                            {"n/a", NAN},
                                                            {"#n/a", NAN},
                                                            {"nan", NAN},
                                                            {"null", NAN},
                                                            {"none", NAN},
                                                            {"\\n", NAN},
                                                            {"true", 1},
                                                            {"false", 0},
                                                            {"inf", HUGE_VAL},
                                                            {"-inf", -HUGE_VAL},
                                                            {"+inf", HUGE_VAL},
                                                            {"infinity", HUGE_VAL},
                                                            {"-infinity", -HUGE_VAL}};
  const auto same_letter = [](char given, char lower) {
    return (given >= 'A' && given <= 'Z' ? given - 'A' + 'a' : given) == lower;
  };
  for (const auto& [word, value] : kWords) {
    if (std::equal(text.begin(), text.end(), word.begin(), word.end(), same_letter)) return value;
  }
  return std::nullopt;
}

// As 1,234 could, and 0,123 or 1,23 could not.
bool could_group_thousands(std::string_view text, char mark) {
  if (text[0] == '-' || text[0] == '+') text.remove_prefix(1);
  const size_t at = text.find(mark);
  return at >= 1 && at <= 3 && text[0] != '0' && text.size() == at + 4 &&
         std::all_of(text.begin() + at + 1, text.end(), is_digit);
}

std::string describe_field(std::string_view text, const TextColumn& column, int64_t line) {
  return cat({"Line ", line, " has ", quote(text), " in column ", quote(column.name)});
}

// The decimal mark, or else 0.
char mark_in(std::string_view text) {
  for (const char c : text)
    if (c == '.' || c == ',') return c;
  return 0;
}

// Calls `body` with each row's text and line.
template <class Body>
void for_each_field(const ArrowArray& strings, int64_t field, const std::vector<double>& lines,
                    Body body) {
  int64_t row = 0;
  for (const double line : lines) {
    std::string_view text;
    if (line != 0) {
      const ArrowArray& column = *strings.children[field];
      const int32_t* ends = static_cast<const int32_t*>(column.buffers[1]) + column.offset + row++;
      text = {static_cast<const char*>(column.buffers[2]) + ends[0],
              static_cast<size_t>(ends[1] - ends[0])};
    }
    body(text, static_cast<int64_t>(line));
  }
}

}  // namespace

std::optional<double> number_in(std::string_view text) {
  text = trim(text);
  if (text.empty() || !(is_digit(text.back()) || text.back() == '.')) return word_value(text);
  if (text[0] == '+' && text.substr(1, 1) != "-") text.remove_prefix(1);
  if (mark_in(text) != ',') return parse_real(text);
  std::string pointed(text);
  pointed[text.find(',')] = '.';
  return parse_real(pointed);
}

TextFields::TextFields(std::vector<TextColumn> columns, char mark, bool is_stated)
    : columns_(std::move(columns)), usual_mark_(mark), is_mark_sure_(is_stated) {
  if (!is_stated) return;
  mark_ = mark;
  first_mark_ = "`decimal_mark` is " + quote({&mark, 1});
}

// The mark that is not the usual one is believed only once a number shows that it does not group
// thousands.
void TextFields::note_mark(char mark, std::string_view text, const TextColumn& column,
                           int64_t line) {
  if (mark_ == 0) {
    mark_ = mark;
    first_mark_ = describe_field(text, column, line);
    is_mark_sure_ = mark == usual_mark_;
  }
  if (mark != mark_) {
    fail(ErrorKind::format,
         {"Its numbers have both points and commas. ", first_mark_, ". ",
          describe_field(text, column, line), "."},
         "Save it with one decimal mark, and no thousands separator.");
  }
  is_mark_sure_ = is_mark_sure_ || !could_group_thousands(text, mark);
}

double TextFields::read_number(std::string_view text, const TextColumn& column, int64_t line) {
  const std::optional<double> value = number_in(text);
  if (!value) {
    fail(ErrorKind::format, {describe_field(trim(text), column, line), ", which is not a number."},
         "Write numbers without units or thousands separators, and missing ones as NA.");
  }
  const char mark = mark_in(text);
  if (mark != 0 && (!is_mark_sure_ || mark != mark_)) note_mark(mark, trim(text), column, line);
  return *value;
}

std::shared_ptr<Batch> TextFields::convert(const ArrowArray& strings,
                                           const std::vector<double>& lines) {
  const int64_t rows = static_cast<int64_t>(lines.size());
  if (strings.length != rows - std::count(lines.begin(), lines.end(), 0))
    fail(ErrorKind::format, {"Its lines could not be told apart."});
  std::vector<Builder> builders;
  std::vector<double> numbers;
  for (const TextColumn& column : columns_) {
    Builder& builder =
        builders.emplace_back(column.name, column.is_number ? Builder::kFloat64 : Builder::kText);
    if (column.is_number) {
      numbers.clear();
      for_each_field(strings, column.field, lines, [&](std::string_view text, int64_t line) {
        numbers.push_back(read_number(text, column, line));
      });
      builder.add_numbers({reinterpret_cast<const char*>(numbers.data()), rows * sizeof(double)});
    } else {
      for_each_field(strings, column.field, lines, [&](std::string_view text, int64_t) {
        text.empty() ? builder.add_null() : builder.add_bytes(text);
      });
    }
  }
  if (mark_ != 0 && !is_mark_sure_) {
    fail(ErrorKind::format,
         {first_mark_, ", where the mark may be a decimal or may group thousands."},
         cat({"If it is a decimal, set `csv = list(decimal_mark = ", quote({&mark_, 1}),
              ")`. Otherwise save it with no thousands separator."}));
  }
  return Builder::finish(std::move(builders), rows);
}

}  // namespace ferry::data
