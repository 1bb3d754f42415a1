// What the fields of delimited text mean, once arrow has split it into them.
#pragma once

#include <optional>

#include "data/builder.h"

namespace ferry::data {

// A number with either decimal mark, or a word for one. NaN is a missing value.
std::optional<double> number_in(std::string_view text);

struct TextColumn {
  std::string name;
  int64_t field;   // its place in the batches that are given
  bool is_number;  // otherwise its bytes are kept, and called UTF-8
};

// Takes one file's batches in turn, since a file has one decimal mark.
class TextFields {
 public:
  // Unless the `mark` `is_stated`, it is only the usual one, and numbers may prove the other.
  TextFields(std::vector<TextColumn> columns, char mark, bool is_stated);

  // `lines` has each row's line in the file, or 0 for a row of missing values, which `strings`
  // does not hold.
  std::shared_ptr<Batch> convert(const ArrowArray& strings, const std::vector<double>& lines);

 private:
  double read_number(std::string_view text, const TextColumn& column, int64_t line);
  void note_mark(char mark, std::string_view text, const TextColumn& column, int64_t line);

  std::vector<TextColumn> columns_;
  char usual_mark_;
  char mark_ = 0;           // the decimal mark, once one is known
  std::string first_mark_;  // how it is known
  bool is_mark_sure_ = false;
};

}  // namespace ferry::data
