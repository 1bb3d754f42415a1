// R's arrays, read where they lie and converted to what the worker takes.
#pragma once

#include <Rcpp/Lightest>

#include "channel/batch_cursor.h"
#include "data/examples.h"

namespace ferry::bridge {

class InputArrays {
 public:
  // `arrays` are as R/encode.R describes them. One that is shared, or whose input is a scalar, must
  // have the same number in every row. With `by_rows`, all have the same rows, and a row with NA
  // can give NA.
  InputArrays(SEXP arrays, bool by_rows);

  const std::vector<channel::Extent>& extents() const { return extents_; }
  DType stored(size_t input) const { return inputs_[input].stored; }
  std::optional<int64_t> rows() const;  // if `by_rows`

  // The list that the codes of all the inputs' strings count through; see channel/string_codes.h.
  Bytes strings() const { return strings_ ? Bytes{*strings_, strings_} : Bytes{}; }

  void copy(size_t index, channel::Patch patch, char* target);

  // Which of the rows copied so far have an NA that the model does not take. It is only as long as
  // the last that does.
  const std::vector<bool>& missing() const { return missing_; }

  // The first finite number that became infinite or zero as a float, and its input, from 1. These
  // are zeros until there is one.
  const Rcpp::NumericVector& misfit() const { return misfit_; }

 private:
  // Neighbouring columns that one R vector holds.
  struct Block {
    int64_t first_column;
    int64_t end_column;
    const double* reals;
    const int* integers;
  };

  struct Input {
    std::vector<Block> blocks;
    int64_t rows = 0;
    DType stored = DType::f32;
    std::vector<double> center;  // recycled over the columns
    std::vector<double> scale;
    std::vector<double> takes_missing;               // likewise; see ops/missing.h
    std::vector<double> stated_stand_ins;            // likewise, with NaN for none
    std::vector<double> stand_ins;                   // by column; NaN until needed
    std::shared_ptr<const data::Examples> examples;  // in place of R's vectors

    const Block& block_of(int64_t column) const;
    double at(const Block& block, int64_t column, int64_t row) const;

    // What is sent for an NA that the model does not take. Zero might not be valid input, so unless
    // one is stated, it is a value from elsewhere in the column.
    double stand_in(int64_t column);

    bool varies();
  };

  void adopt(SEXP array, SEXP port);
  void add_strings(SEXP texts);
  void mark_missing(int64_t row);

  template <class Stored>
  void copy_block(Input& input, const Block& block, channel::Patch patch, char* target);
  void look_for_misfit(const Input& input, const Block& block, channel::Patch patch);

  Rcpp::RObject sources_;  // keeps the inputs from the garbage collector
  bool by_rows_;
  std::vector<Input> inputs_;
  std::vector<channel::Extent> extents_;
  std::vector<double> gathered_;  // a patch of Arrow's numbers
  std::vector<bool> missing_;
  std::shared_ptr<std::string> strings_;
  int64_t string_count_ = 0;
  Rcpp::NumericVector misfit_ = Rcpp::NumericVector(2);
};

}  // namespace ferry::bridge
