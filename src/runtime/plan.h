// A program divided among back ends and compiled, with its memory laid out in one arena.
#pragma once

#include <functional>

#include "runtime/backend.h"

namespace ferry::runtime {

// Where a run's inputs come from and its outputs go. Tensors have their stored types.
// `spare` is free memory as large as the tensor, for reordering it.
class Feed {
 public:
  virtual ~Feed() = default;
  virtual void fill_input(size_t index, const Tensor& input, char* spare) = 0;
  virtual void take_output(size_t index, const Tensor& output, char* spare) = 0;
  virtual void end_batch() {}

  // If there is one, a plan that is wholly on a GPU may use it in place of the first two.
  virtual Conduit* conduit() { return nullptr; }
};

// For a plan that each of several threads runs on its own.
struct SideBySide {
  int threads = 0;           // 0 for a plan whose threads share each layer
  int64_t shared_bytes = 0;  // for the caller, at the start of the arena

  bool operator==(const SideBySide& other) const {
    return threads == other.threads && shared_bytes == other.shared_bytes;
  }
};

// A constant or a border value, in its stored type.
Tensor value_at(const passes::Program& program, passes::ValueId id, const Borders& borders);

class Plan {
 public:
  // `backends` are in order of preference, and the last must support everything. The plan of a
  // body has no room for its inputs, which it reads where they lie. Those of its inputs and outputs
  // that `may_reside` stay in a GPU's memory, if nothing else makes or reads them.
  Plan(passes::Program program, const std::vector<Backend*>& backends, SideBySide side_by_side = {},
       bool is_body = false, const std::vector<passes::ValueId>& may_reside = {});
  Plan(const Plan&) = delete;  // its executables point into its program
  Plan& operator=(const Plan&) = delete;

  const passes::Program& program() const { return program_; }

  // Its `workspace` is the size of the arena that run() needs.
  const Needs& needs() const { return needs_; }

  Effort effort() const;

  // The part of the arena that one of the threads passes to run(), if they run side by side.
  int64_t arena_offset(int thread) const {
    return side_by_side_.shared_bytes + thread * thread_workspace_;
  }

  // What the plan holds for itself alone, which is part of needs().weights.
  int64_t own_bytes() const;

  bool is_prepared() const { return prepared_; }
  void prepare();

  // Runs `batches` times. A plan that is wholly on a GPU fills each batch while the last computes.
  void run(char* arena, Feed& feed, int64_t batches, Stopwatch* stopwatch);

  // Gives back the GPU's memory that plans run in.
  void abandon() noexcept;

  // For a body, whose caller adds the addresses of its inputs and resident values to the borders.
  bool is_resident(passes::ValueId id) const { return is_resident_[id]; }
  Borders borders_in(char* arena) const;
  void run_as_body(const Borders& borders, char* arena) const;

  // In the order in which they run.
  std::vector<Layer> layers() const;

 private:
  struct Stage {
    size_t first;
    size_t last;
    bool on_gpu;
    std::unique_ptr<Executable> executable;
    int64_t workspace_offset = 0;
  };

  void divide(const std::vector<Backend*>& backends);
  bool stays_on_gpu(passes::ValueId id) const;
  void arrange(bool is_body, const std::vector<passes::ValueId>& may_reside);
  void lay_out(bool is_body);
  void run_batches(char* arena, Feed& feed, int64_t batches, Stopwatch* stopwatch);

  passes::Program program_;
  SideBySide side_by_side_;
  int64_t thread_workspace_ = 0;
  std::vector<Stage> stages_;
  std::vector<bool> is_resident_;
  bool overlaps_ = false;  // its batches
  bool takes_conduit_ = false;
  std::vector<std::pair<passes::ValueId, int64_t>> border_offsets_;
  int64_t input_spare_offset_ = 0;
  int64_t output_spare_offset_ = 0;
  Needs needs_;
  bool prepared_ = false;
};

}  // namespace ferry::runtime
