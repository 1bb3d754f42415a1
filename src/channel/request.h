// A prediction whose arrays are held outside R, so that a thread can run it while R does something
// else.
#pragma once

#include <cmath>

#include "channel/batch_cursor.h"
#include "channel/supervisor.h"
#include "core/tensor.h"

namespace ferry::channel {

// Each array is a tensor of [columns, rows], which is R's order, in the type that crosses the
// stream.
struct Request {
  using Clock = std::chrono::steady_clock;

  Json plan_command;                // `plan_rows` or `plan_texts`, without its `rows`
  std::optional<Bytes> attachment;  // which follows it
  int64_t rows = 0;
  std::vector<Tensor> inputs;
  Bytes strings;         // the list that their codes count through
  bool may_join = true;  // other requests, in one batch

  Clock::time_point submitted = Clock::now();
  double time_limit = HUGE_VAL;  // in seconds, from then
  double stall_limit = HUGE_VAL;

  // Null until the request ends. It then has the worker's `plan` if one was made, and unless all
  // went well, an `error`, the `state` of a worker that was lost, `is_late` or `is_cancelled`.
  Json outcome;
  std::vector<Tensor> outputs;

  int64_t input_bytes() const;
};

// Streams the rows of several requests as if they were one's.
class StackedTransfer final : public Transfer {
 public:
  using Arrays = std::vector<std::vector<Tensor>>;  // by request, then by input or output

  // Fills `outputs`, as the worker's `plan` describes them.
  StackedTransfer(Arrays inputs, Arrays& outputs, const Json& plan);

  bool advance(Channel& channel) override;
  bool is_complete() const override { return sending_->is_done() && receiving_->is_done(); }

 private:
  // Calls visit(start, bytes) for each run of the patch, in the stream's order.
  template <class Visit>
  void visit_runs(const Arrays& arrays, size_t array, Patch patch, Visit visit) const;

  Arrays inputs_;
  Arrays outputs_;
  Ints first_rows_{0};  // of each request, and then the total
  std::optional<BatchCursor> sending_;
  std::optional<BatchCursor> receiving_;
};

}  // namespace ferry::channel
