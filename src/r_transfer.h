// Streams R arrays to the worker, and its results into R arrays.
#pragma once

#include <Rcpp/Lightest>

#include "channel/batch_cursor.h"
#include "channel/supervisor.h"

namespace ferry::bridge {

class ArrayTransfer final : public channel::Transfer {
 public:
  // Each input is list(data, shape, stored, center, scale), and `plan` is the worker's reply to a
  // plan command. With `by_rows`, all arrays have the same rows, and a row with NA is sent as
  // zeros and has NA for its results.
  ArrayTransfer(const Rcpp::List& inputs, const Json& plan, bool by_rows);

  // Double vectors without dimensions, filled as the transfer goes.
  const Rcpp::List& results() const { return results_; }

  bool advance(channel::Channel& channel) override;
  bool is_complete() const override { return sending_->is_done() && receiving_->is_done(); }

 private:
  struct Input {
    const double* reals = nullptr;
    const int* integers = nullptr;
    int64_t rows = 0;
    DType stored = DType::f32;
    std::vector<double> center;  // recycled over the columns
    std::vector<double> scale;
  };

  struct Output {
    double* values;
    int64_t rows;
    DType stored;
  };

  std::vector<channel::Extent> adopt_inputs();
  std::vector<channel::Extent> allocate_outputs(const Json& outputs);

  template <class Stored>
  int64_t send_as(char* target, int64_t limit);
  template <class Stored>
  int64_t receive_as(const char* source, int64_t limit);

  Rcpp::List sources_;  // keeps the inputs from the garbage collector
  Rcpp::List results_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  std::optional<channel::BatchCursor> sending_;
  std::optional<channel::BatchCursor> receiving_;
  bool by_rows_;
  std::vector<bool> missing_;  // by row, and only as long as the last row that has an NA
};

}  // namespace ferry::bridge
