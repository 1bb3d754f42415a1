// Streams R's arrays to the worker, and its results into R's arrays, with no copy between.
#pragma once

#include "channel/supervisor.h"
#include "r_inputs.h"
#include "r_outputs.h"
#include "r_values.h"

namespace ferry::bridge {

class ArrayTransfer final : public channel::Transfer {
 public:
  // `layout` is as R/call_stream.R describes it.
  ArrayTransfer(SEXP arrays, SEXP layout)
      : inputs_(arrays, to_json(field(layout, "by_rows")).is_true()),
        planned_(channel::read_plan(to_json(field(layout, "plan")), inputs_.rows())),
        outputs_(layout, arrays, planned_),
        sending_(inputs_.extents(), planned_.batch),
        receiving_(planned_.extents(), planned_.batch) {}

  bool advance(channel::Channel& channel) override {
    const bool received = channel::receive_patches(
        channel, receiving_, [&](size_t i) { return outputs_.stored(i); },
        [&](size_t i, channel::Patch patch, const char* source) {
          outputs_.fill(i, patch, source, inputs_.missing());
        });
    const bool sent = channel::send_patches(
        channel, sending_, [&](size_t i) { return inputs_.stored(i); },
        [&](size_t i, channel::Patch patch, char* target) { inputs_.copy(i, patch, target); });
    return received || sent;
  }

  bool is_complete() const override { return sending_.is_done() && receiving_.is_done(); }

  Bytes strings() const { return inputs_.strings(); }

  // These fill as the transfer goes.
  const Rcpp::List& results() const { return outputs_.results(); }
  const Rcpp::NumericVector& misfit() const { return inputs_.misfit(); }

 private:
  InputArrays inputs_;
  channel::Planned planned_;
  OutputArrays outputs_;
  channel::BatchCursor sending_;
  channel::BatchCursor receiving_;
};

}  // namespace ferry::bridge
