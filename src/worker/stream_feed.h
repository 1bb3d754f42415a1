// Runs' inputs and outputs, to and from R.
#pragma once

#include "channel/link.h"
#include "core/noise.h"
#include "os/host.h"
#include "runtime/plan.h"
#include "runtime/row_model.h"

namespace ferry::worker {

// Each batch has `rows`, and `done` came before the first.
class BatchFeed final : public runtime::Feed {
 public:
  BatchFeed(channel::Link& link, const runtime::RowModel& model, int64_t rows, int64_t done)
      : link_(link), model_(model), rows_(rows), done_(done) {}

  void fill_input(size_t index, const Tensor& input, char* spare) override {
    if (index == 0) noise::begin_batch(done_, rows_);
    model_.shared[index] ? link_.read_shared(input, rows_) : link_.read_rows(input, rows_, spare);
  }

  void take_output(size_t index, const Tensor& output, char* spare) override {
    link_.write_rows(model_.by_rows(index, output), rows_, spare);
  }

  void end_batch() override { progress::set_rows(done_ += rows_); }

 private:
  channel::Link& link_;
  const runtime::RowModel& model_;
  int64_t rows_;
  int64_t done_;
};

// R cannot take outputs whose shapes it was not told, so those are kept until it has been.
class WholeFeed final : public runtime::Feed {
 public:
  WholeFeed(channel::Link& link, bool keeps) : link_(link), keeps_(keeps) {}

  void fill_input(size_t /*index*/, const Tensor& input, char* spare) override {
    link_.read_rows(input, os::kUnlimited, spare);
  }

  void take_output(size_t /*index*/, const Tensor& output, char* spare) override {
    if (keeps_) return kept.emplace_back(output.dtype(), output.shape()).assign(output);
    link_.write_rows(output, os::kUnlimited, spare);
  }

  std::vector<Tensor> kept;

 private:
  channel::Link& link_;
  bool keeps_;
};

}  // namespace ferry::worker
