// Delimited text. It works on bytes, so any encoding that extends ASCII will do.
#pragma once

#include <deque>
#include <optional>

#include "data/builder.h"

namespace ferry::data {

// Splits text into records. Lines end in LF, CRLF or CR, and blanks around a field do not count.
class CsvScanner {
 public:
  // Unless the text `is_all` that is left, a record that touches its end is not taken.
  CsvScanner(std::string_view text, char delimiter, bool is_all, int64_t first_line);

  // False at the end. The fields last until the next call.
  bool next();
  const std::vector<std::string_view>& fields() const { return fields_; }
  int64_t line() const { return line_; }

  std::string_view rest() const { return text_; }
  int64_t next_line() const { return next_line_; }

 private:
  bool is_blank(char c) const { return c != delimiter_ && (c == ' ' || c == '\t'); }
  bool ends_field(char c) const { return c == delimiter_ || c == '\n' || c == '\r'; }
  size_t skip_blanks(size_t at) const;
  size_t take_plain(size_t at);
  size_t take_quoted(size_t at);

  std::string_view text_;
  char delimiter_;
  bool is_all_;
  int64_t line_ = 0;
  int64_t next_line_;
  int64_t inner_lines_ = 0;
  std::vector<std::string_view> fields_;
  std::deque<std::string> unescaped_;
};

struct CsvColumn {
  std::string name;
  size_t field;
  bool is_number;  // otherwise its bytes are kept
};

// Takes the text that follows the header, in chunks of any size.
class CsvParser {
 public:
  CsvParser(char delimiter, size_t width, std::vector<CsvColumn> columns, int64_t first_line);

  std::shared_ptr<Batch> parse(std::string_view chunk, bool is_last);

 private:
  std::optional<double> read_number(std::string_view text, const CsvColumn& column, int64_t line);
  void note_mark(char mark, std::string_view text, const CsvColumn& column, int64_t line);

  char delimiter_;
  size_t width_;
  std::vector<CsvColumn> columns_;
  int64_t line_;
  std::string unparsed_;

  char mark_ = 0;           // the decimal mark, once one is seen
  std::string first_mark_;  // where that was
  bool is_mark_sure_ = false;
};

}  // namespace ferry::data
