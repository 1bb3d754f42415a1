// Streams R arrays to the worker, and its results into R arrays.
#pragma once

#include <Rcpp/Lightest>

#include "channel/batch_cursor.h"
#include "channel/supervisor.h"
#include "data/examples.h"

namespace ferry::bridge {

class ArrayTransfer final : public channel::Transfer {
 public:
  // `plan` is the worker's reply to a plan command. `stream` has:
  //   inputs     each a list(data, shape, stored, center, scale, is_shared). `data` may be a list
  //              of vectors and matrices, which stand side by side, or a handle to Arrow's
  //              examples. An input that is shared must have the same number in every row
  //   by_rows    whether all arrays have the same rows, so that a row with NA can give NA
  //   row_names  for the results, or NULL
  //   copies     how many times their size the results will need, as R goes on to use them
  ArrayTransfer(const Rcpp::List& stream, const Json& plan);

  // Double arrays, filled as the transfer goes. They are complete with their attributes, since
  // setting one in R would copy them.
  const Rcpp::List& results() const { return results_; }

  // The first finite number that became infinite or zero as a float, and its input, from 1. These
  // are zeros until there is one.
  const Rcpp::NumericVector& misfit() const { return misfit_; }

  bool advance(channel::Channel& channel) override;
  bool is_complete() const override { return sending_->is_done() && receiving_->is_done(); }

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
    std::vector<double> stand_ins;                   // by column; NaN until needed
    std::shared_ptr<const data::Examples> examples;  // in place of R's vectors

    const Block& block_of(int64_t column) const;
    double at(const Block& block, int64_t column, int64_t row) const;

    // A value from elsewhere in the column, to send in place of NA. Zero might not be valid input.
    double stand_in(int64_t column);

    bool varies();
  };

  struct Output {
    double* values;
    int64_t rows;
    DType stored;
  };

  std::vector<channel::Extent> adopt_inputs();
  std::vector<channel::Extent> allocate_outputs(const Json& outputs, const Rcpp::List& stream);

  template <class Stored>
  void send_patch(Input& input, const Block& block, channel::Patch patch, char* target);
  void look_for_misfit(const Input& input, const Block& block, channel::Patch patch);
  template <class Stored>
  int64_t send_as(char* target, int64_t limit);
  template <class Stored>
  int64_t receive_as(const char* source, int64_t limit);

  Rcpp::List sources_;  // keeps the inputs from the garbage collector
  Rcpp::List results_;
  Rcpp::NumericVector misfit_ = Rcpp::NumericVector(2);
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  std::optional<channel::BatchCursor> sending_;
  std::optional<channel::BatchCursor> receiving_;
  bool by_rows_;
  std::vector<double> gathered_;  // a patch of Arrow's numbers
  std::vector<bool> missing_;     // by row, and only as long as the last row that has an NA
};

}  // namespace ferry::bridge
