#include "worker/tiled_run.h"

#include <algorithm>
#include <numeric>

#include "core/noise.h"
#include "core/strided.h"

namespace ferry::worker {
namespace {

// The batches that are under way, in a ring of slots. A slot has each input and then each output,
// column-major. Whichever thread is between tiles reads or writes the stream for all.
class BatchRing {
 public:
  BatchRing(const runtime::Tiling& tiling, int64_t rows, char* memory, channel::Link& link)
      : tiling_(tiling),
        rows_(rows),
        memory_(memory),
        link_(link),
        inputs_(tiling.plan->program().inputs.size()),
        unfinished_(tiling.slots) {
    for (const int64_t bytes : tiling.row_bytes)
      offsets_.push_back(offsets_.back() + bytes * tiling.batch);
  }

  size_t inputs() const { return inputs_; }

  channel::BatchRows rows_of(int64_t tile, size_t array) const {
    const int64_t batch = batch_of(tile);
    const int64_t row = tile * tiling_.tile - batch * tiling_.batch;
    if (tiling_.parts_rows()) return {at(batch, array) + row * tiling_.row_bytes[array], 1, 0};
    return {at(batch, array), height(batch), row};
  }

  // Returns when the tile's inputs have come, or with false once any tile has failed.
  bool begin(int64_t tile) {
    std::unique_lock<std::mutex> lock(mutex_);
    while (!is_abandoned_ && read_ <= batch_of(tile)) {
      if (!move_batch(lock)) changed_.wait(lock);
    }
    return !is_abandoned_;
  }

  void end(int64_t tile) {
    std::unique_lock<std::mutex> lock(mutex_);
    --unfinished_[batch_of(tile) % tiling_.slots];
    progress::set_rows(std::min(++finished_ * tiling_.tile, rows_));
    while (move_batch(lock)) {
    }
  }

  void abandon() {
    const std::lock_guard<std::mutex> lock(mutex_);
    is_abandoned_ = true;
    changed_.notify_all();
  }

 private:
  int64_t batch_of(int64_t tile) const { return tile * tiling_.tile / tiling_.batch; }
  int64_t height(int64_t batch) const {
    return std::min(tiling_.batch, rows_ - batch * tiling_.batch);
  }
  char* at(int64_t batch, size_t array) const {
    return memory_ + batch % tiling_.slots * offsets_.back() + offsets_[array];
  }
  DType type_of(size_t array) const {
    const passes::Program& program = tiling_.plan->program();
    return program.stored_type(array < inputs_ ? program.inputs[array]
                                               : program.outputs[array - inputs_]);
  }
  int64_t columns_of(size_t array) const {
    return tiling_.row_bytes[array] / size_of(type_of(array));
  }
  int64_t count_of(int64_t batch, size_t array) const { return height(batch) * columns_of(array); }

  // Writes the oldest batch if it is finished, or else reads another if there is room.
  bool move_batch(std::unique_lock<std::mutex>& lock) {
    const bool writes = written_ < read_ && unfinished_[written_ % tiling_.slots] == 0;
    const bool reads = read_ * tiling_.batch < rows_ && read_ < written_ + tiling_.slots;
    if (is_moving_ || is_abandoned_ || !(writes || reads)) return false;
    is_moving_ = true;
    lock.unlock();
    writes ? write(written_) : read(read_);
    lock.lock();
    if (!writes) unfinished_[read_ % tiling_.slots] = ceil_div(height(read_), tiling_.tile);
    ++(writes ? written_ : read_);
    is_moving_ = false;
    changed_.notify_all();
    return true;
  }

  void read(int64_t batch) {
    for (size_t i = 0; i < inputs_; ++i) {
      link_.read(type_of(i), streamed(batch, i), count_of(batch, i));
      if (tiling_.parts_rows())
        transpose(i, streamed(batch, i), at(batch, i), columns_of(i), height(batch));
    }
  }

  void write(int64_t batch) {
    for (size_t i = inputs_; i < tiling_.row_bytes.size(); ++i) {
      if (tiling_.parts_rows())
        transpose(i, at(batch, i), streamed(batch, i), height(batch), columns_of(i));
      link_.write(type_of(i), streamed(batch, i), count_of(batch, i));
    }
  }

  // Where an array lies in the stream's order.
  char* streamed(int64_t batch, size_t array) const {
    return tiling_.parts_rows() ? memory_ + tiling_.slots * offsets_.back() : at(batch, array);
  }

  void transpose(size_t array, const char* source, char* target, int64_t runs,
                 int64_t length) const {
    gather_strided(source, {1, length}, target, {length, runs}, size_of(type_of(array)));
  }

  const runtime::Tiling& tiling_;
  int64_t rows_;
  char* memory_;
  channel::Link& link_;
  size_t inputs_;
  Ints offsets_{0};  // of each array in a slot, and of the slot's end

  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t read_ = 0;  // batches
  int64_t written_ = 0;
  int64_t finished_ = 0;  // tiles
  Ints unfinished_;       // by slot
  bool is_moving_ = false;
  bool is_abandoned_ = false;
};

class TileFeed final : public runtime::Feed {
 public:
  TileFeed(const BatchRing& ring, const runtime::RowModel& model, int64_t tile)
      : ring_(ring), model_(model), tile_(tile) {}

  void fill_input(size_t index, const Tensor& input, char* /*spare*/) override {
    ring_.rows_of(tile_, index).copy_to(input);
  }

  void take_output(size_t index, const Tensor& output, char* /*spare*/) override {
    ring_.rows_of(tile_, ring_.inputs() + index).copy_from(model_.by_rows(index, output));
  }

 private:
  const BatchRing& ring_;
  const runtime::RowModel& model_;
  int64_t tile_;
};

}  // namespace

void run_in_tiles(runtime::Engine& engine, const runtime::RowModel& model,
                  const runtime::Tiling& tiling, int64_t rows, channel::Link& link,
                  runtime::Stopwatch* stopwatch) {
  runtime::Plan& plan = *tiling.plan;
  runtime::ThreadPool& pool = *engine.pool();
  char* arena = engine.arena_for(plan);
  BatchRing ring(tiling, rows, arena, link);
  std::vector<runtime::Stopwatch> stopwatches(pool.size());
  // The pool hands tiles out in order, so none waits for a batch whose slot a later one holds.
  pool.run(ceil_div(rows, tiling.tile), [&](int64_t tile, int thread) {
    try {
      if (!ring.begin(tile)) return;
      noise::begin_batch(tile * tiling.tile, tiling.tile);
      TileFeed feed(ring, model, tile);
      plan.run(arena + plan.arena_offset(thread), feed, 1,
               stopwatch != nullptr ? &stopwatches[thread] : nullptr);
      ring.end(tile);
    } catch (...) {
      ring.abandon();
      throw;
    }
  });
  for (size_t i = 0; stopwatch != nullptr && i < stopwatches.size(); ++i)
    stopwatch->add_share(stopwatches[i], pool.size());
}

}  // namespace ferry::worker
