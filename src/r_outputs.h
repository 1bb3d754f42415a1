// The worker's results, written into R's arrays.
#pragma once

#include <Rcpp/Lightest>

#include "channel/planned.h"

namespace ferry::bridge {

class OutputArrays {
 public:
  // `stream` has:
  //   row_names  for the results, or NULL
  //   copies     how many times their size the results will need, as R goes on to use them
  OutputArrays(const Rcpp::List& stream, const channel::Planned& planned);

  // Double arrays, which are complete with their attributes, since setting one in R would copy
  // them.
  const Rcpp::List& results() const { return results_; }
  DType stored(size_t output) const { return outputs_[output].stored; }

  // The rows that are `missing` get NA.
  void fill(size_t index, channel::Patch patch, const char* source,
            const std::vector<bool>& missing);

 private:
  struct Output {
    double* values;
    int64_t rows;
    DType stored;
  };

  Rcpp::List results_;
  std::vector<Output> outputs_;
};

}  // namespace ferry::bridge
