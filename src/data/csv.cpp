#include "data/csv.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace ferry::data {
namespace {

constexpr size_t kLongestLine = 64 << 20;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// What people and programs write in place of digits. NaN is a missing value.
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

std::string describe_field(std::string_view text, const CsvColumn& column, int64_t line) {
  return cat({"Line ", line, " has ", quote(text), " in column ", quote(column.name)});
}

}  // namespace

CsvScanner::CsvScanner(std::string_view text, char delimiter, bool is_all, int64_t first_line)
    : text_(text), delimiter_(delimiter), is_all_(is_all), next_line_(first_line) {}

size_t CsvScanner::skip_blanks(size_t at) const {
  while (at < text_.size() && is_blank(text_[at])) ++at;
  return at;
}

size_t CsvScanner::take_plain(size_t at) {
  size_t end = at;
  while (end < text_.size() && !ends_field(text_[end])) ++end;
  size_t last = end;
  while (last > at && is_blank(text_[last - 1])) --last;
  fields_.push_back(text_.substr(at, last - at));
  return end;
}

size_t CsvScanner::take_quoted(size_t at) {
  size_t close = text_.find('"', at + 1);
  while (close < text_.size() - 1 && text_[close + 1] == '"') close = text_.find('"', close + 2);
  if (close == std::string_view::npos) {
    if (is_all_) fail(ErrorKind::format, {"A quote on line ", line_, " is never closed."});
    return text_.size();
  }
  std::string_view field = text_.substr(at + 1, close - at - 1);
  inner_lines_ += std::count(field.begin(), field.end(), '\n');
  if (field.find('"') != std::string_view::npos) {
    std::string& plain = unescaped_.emplace_back();
    for (size_t i = 0; i < field.size(); i += field[i] == '"' ? 2 : 1) plain += field[i];
    field = plain;
  }
  fields_.push_back(field);
  const size_t end = skip_blanks(close + 1);
  if (end < text_.size() && !ends_field(text_[end])) {
    fail(ErrorKind::format, {"On line ", line_, ", text follows a closing quote."},
         "Within quotes, write a quote twice.");
  }
  return end;
}

bool CsvScanner::next() {
  if (text_.empty()) return false;
  fields_.clear();
  unescaped_.clear();
  inner_lines_ = 0;
  line_ = next_line_;
  size_t at = 0;
  for (;; ++at) {
    at = skip_blanks(at);
    at = at < text_.size() && text_[at] == '"' ? take_quoted(at) : take_plain(at);
    if (at == text_.size() || text_[at] != delimiter_) break;
  }
  // A last CR may be half of a CRLF.
  if (!is_all_ && (at == text_.size() || text_.substr(at) == "\r")) return false;
  text_.remove_prefix(std::min(at + (text_.substr(at, 2) == "\r\n" ? 2 : 1), text_.size()));
  next_line_ += inner_lines_ + 1;
  return true;
}

CsvParser::CsvParser(char delimiter, size_t width, std::vector<CsvColumn> columns,
                     int64_t first_line)
    : delimiter_(delimiter), width_(width), columns_(std::move(columns)), line_(first_line) {
  for (const CsvColumn& column : columns_) width_ = std::max(width_, column.field + 1);
}

// Semicolons go with decimal commas, and other delimiters with points. The other mark is believed
// only once a number shows that it does not group thousands.
void CsvParser::note_mark(char mark, std::string_view text, const CsvColumn& column, int64_t line) {
  if (mark_ == 0) {
    mark_ = mark;
    first_mark_ = describe_field(text, column, line);
    is_mark_sure_ = mark == (delimiter_ == ';' ? ',' : '.');
  }
  if (mark != mark_) {
    fail(ErrorKind::format,
         {"Its numbers have both points and commas. ", first_mark_, ". ",
          describe_field(text, column, line), "."},
         "Save it with one decimal mark, and no thousands separator.");
  }
  is_mark_sure_ = is_mark_sure_ || !could_group_thousands(text, mark);
}

std::optional<double> CsvParser::read_number(std::string_view text, const CsvColumn& column,
                                             int64_t line) {
  text = trim(text);
  if (text.empty() || !(is_digit(text.back()) || text.back() == '.')) return word_value(text);
  const bool has_plus = text[0] == '+' && text[1 % text.size()] != '-';
  const std::string_view digits = text.substr(has_plus ? 1 : 0);
  const size_t at = digits.find_first_of(".,");
  if (at == std::string_view::npos) return parse_real(digits);
  const std::optional<double> value =
      digits[at] == '.' ? parse_real(digits) : parse_real(std::string(digits).replace(at, 1, "."));
  if (value && (!is_mark_sure_ || digits[at] != mark_)) note_mark(digits[at], text, column, line);
  return value;
}

std::shared_ptr<Batch> CsvParser::parse(std::string_view chunk, bool is_last) {
  std::vector<Builder> builders;
  builders.reserve(columns_.size());
  for (const CsvColumn& column : columns_)
    builders.emplace_back(column.name, column.is_number ? Builder::kFloat64 : Builder::kBytes);

  unparsed_.append(chunk);
  CsvScanner scanner(unparsed_, delimiter_, is_last, line_);
  int64_t rows = 0;
  while (scanner.next()) {
    const std::vector<std::string_view>& fields = scanner.fields();
    size_t filled = fields.size();
    while (filled > 0 && fields[filled - 1].empty()) --filled;
    if (filled == 0) continue;
    if (fields.size() < width_ || filled > width_) {
      fail(ErrorKind::format,
           {"Line ", scanner.line(), " has ", fields.size(),
            fields.size() == 1 ? " field" : " fields", ", but the header has ", width_, "."},
           "Mend or remove that line.");
    }
    for (size_t i = 0; i < columns_.size(); ++i) {
      const std::string_view text = fields[columns_[i].field];
      if (!columns_[i].is_number) {
        text.empty() ? builders[i].add_null() : builders[i].add_bytes(text);
      } else if (const auto number = read_number(text, columns_[i], scanner.line())) {
        builders[i].add(*number);
      } else {
        fail(ErrorKind::format,
             {describe_field(text, columns_[i], scanner.line()), ", which is not a number."},
             "Write numbers without units or thousands separators, and missing ones as NA.");
      }
    }
    ++rows;
  }
  line_ = scanner.next_line();
  unparsed_.erase(0, unparsed_.size() - scanner.rest().size());
  if (unparsed_.size() > kLongestLine)
    fail(ErrorKind::format, {"Line ", line_, " is longer than 64 MB, or has an unclosed quote."});
  if (mark_ != 0 && !is_mark_sure_) {
    fail(ErrorKind::format,
         {first_mark_, ", where the mark may be a decimal or may group thousands."},
         "Save it with commas between fields, decimal points and no thousands separator.");
  }
  return Builder::finish(std::move(builders), rows);
}

}  // namespace ferry::data
