// Runs' inputs and outputs, to and from R.
#pragma once

#include <algorithm>

#include "channel/link.h"
#include "core/noise.h"
#include "os/host.h"
#include "runtime/plan.h"
#include "runtime/row_model.h"

namespace ferry::worker {

// For a GPU, which takes the stream's elements as they come.
class LinkConduit : public runtime::Conduit {
 public:
  explicit LinkConduit(channel::Link& link) : link_(link) {}

  void read_input(size_t /*index*/, const TensorType& type, const Taker& take) override {
    link_.read_pieces(type.dtype, element_count(type.shape), take);
  }
  void write_output(size_t /*index*/, const TensorType& type, const Giver& give) override {
    link_.write_pieces(type.dtype, element_count(type.shape), give);
  }

 protected:
  channel::Link& link_;
};

// Each batch has `rows`, and `done` came before the first.
class BatchFeed final : public runtime::Feed, LinkConduit {
 public:
  BatchFeed(channel::Link& link, const runtime::RowModel& model, int64_t rows, int64_t done)
      : LinkConduit(link), model_(model), rows_(rows), begun_(done), done_(done) {}

  void fill_input(size_t index, const Tensor& input, char* spare) override {
    if (index == 0) begin_batch();
    model_.shared[index] ? link_.read_shared(input, rows_) : link_.read_rows(input, rows_, spare);
  }

  void take_output(size_t index, const Tensor& output, char* spare) override {
    link_.write_rows(model_.by_rows(index, output), rows_, spare);
  }

  void end_batch() override { progress::set_rows(done_ += rows_); }

  // Unless the stream's arrays have other shapes than the plan's.
  runtime::Conduit* conduit() override {
    const bool are_alike = rows_ >= model_.least_batch &&
                           std::count(model_.shared.begin(), model_.shared.end(), true) == 0 &&
                           std::all_of(model_.output_runs.begin(), model_.output_runs.end(),
                                       [](int64_t run) { return run == 1; });
    return are_alike ? this : nullptr;
  }

 private:
  void read_input(size_t index, const TensorType& type, const Taker& take) override {
    if (index == 0) begin_batch();
    LinkConduit::read_input(index, type, take);
  }

  void begin_batch() { noise::begin_batch(std::exchange(begun_, begun_ + rows_), rows_); }

  const runtime::RowModel& model_;
  int64_t rows_;
  int64_t begun_;  // which is ahead of `done_` where batches overlap
  int64_t done_;
};

// R cannot take outputs whose shapes it was not told, so those are kept until it has been.
class WholeFeed final : public runtime::Feed, LinkConduit {
 public:
  WholeFeed(channel::Link& link, bool keeps) : LinkConduit(link), keeps_(keeps) {}

  void fill_input(size_t /*index*/, const Tensor& input, char* spare) override {
    link_.read_rows(input, os::kUnlimited, spare);
  }

  void take_output(size_t /*index*/, const Tensor& output, char* spare) override {
    if (keeps_) return kept.emplace_back(output.dtype(), output.shape()).assign(output);
    link_.write_rows(output, os::kUnlimited, spare);
  }

  runtime::Conduit* conduit() override { return keeps_ ? nullptr : this; }

  std::vector<Tensor> kept;

 private:
  bool keeps_;
};

}  // namespace ferry::worker
