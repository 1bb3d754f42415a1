// The worker's results, written into R's arrays.
#pragma once

#include <Rcpp/Lightest>

#include "channel/planned.h"

namespace ferry::bridge {

class OutputArrays {
 public:
  // `layout` is as R/call_stream.R describes it, and the `arrays` are those that were sent.
  OutputArrays(SEXP layout, SEXP arrays, const channel::Planned& planned);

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
  bool has_gaps_;
};

}  // namespace ferry::bridge
