// What a device must provide. A plan gives each operation to the first back end that supports
// it, and each run of consecutive operations on one back end is compiled as a segment.
//
// Values that cross a segment's border lie in host memory, row-major, in their stored type, unless
// a Crossing says otherwise.
// Layouts, fusion and device memory inside a segment are the back end's own business.
#pragma once

#include <functional>
#include <memory>

#include "passes/fused_operations.h"
#include "runtime/stopwatch.h"
#include "runtime/thread_pool.h"

namespace ferry::runtime {

// In bytes.
struct Needs {
  int64_t weights = 0;    // prepared once, and shared with the back end's other plans
  int64_t workspace = 0;  // lent by the plan for the length of a run
  int64_t transient = 0;  // allocated and freed within a run, at the peak
  int64_t device_weights = 0;
  int64_t device_workspace = 0;  // which the back end lends to one segment at a time

  int64_t host() const { return weights + workspace + transient; }
  int64_t device() const { return device_weights + device_workspace; }
};

// What one run's products do. The ratio says how many rows repay reading the weights.
struct Effort {
  double multiply_adds = 0;
  double weights_read = 0;
};

// What is timed and checked as one: an operation, and those that are fused into it.
struct Layer {
  std::vector<const Node*> nodes;
  passes::ValueId output;
  std::vector<const passes::Rewrite*> rewrites;  // those that fused it
  bool on_gpu = false;
};

// The address of each border value, by ValueId.
using Borders = std::vector<char*>;

// A run's inputs and outputs as R has them: in the program's order, each column-major, and in
// pieces that last only for the call that gets them. `type` is the stored one.
class Conduit {
 public:
  using Taker = std::function<void(const char* piece, int64_t bytes)>;
  using Giver = std::function<void(char* piece, int64_t bytes)>;

  virtual ~Conduit() = default;
  virtual void read_input(size_t index, const TensorType& type, const Taker& take) = 0;
  virtual void write_output(size_t index, const TensorType& type, const Giver& give) = 0;
};

// How values get into and out of a segment on a GPU, other than through host memory.
struct Crossing {
  const passes::Program& program;
  // By ValueId: those that stay in the GPU's memory, where their Borders point.
  const std::vector<bool>& is_resident;
  bool takes_conduit;  // for a segment that is the whole program
};

class Executable {
 public:
  virtual ~Executable() = default;

  // For a GPU, once, before anything else.
  virtual void arrange(const Crossing& /*crossing*/) {}

  virtual Needs needs() const = 0;
  virtual Effort effort() const { return {}; }

  // Allocates and packs weights. Nothing large is allocated before this.
  virtual void prepare() = 0;

  // A CPU does all of a run in start(). A GPU has read its inputs when start() returns, and writes
  // its outputs in finish(). It may have two runs under way, which finish in order.
  virtual void start(const Borders& borders, char* workspace, Stopwatch* stopwatch) = 0;
  virtual void finish(const Borders& /*borders*/) {}

  // The same, if it was arranged to take a conduit.
  virtual void start_from(Conduit& /*conduit*/, Stopwatch* /*stopwatch*/) {}
  virtual void finish_into(Conduit& /*conduit*/) {}

  // After an error: drops the runs that are under way, and the memory that they had on a GPU.
  virtual void abandon() noexcept {}

  void add_layer(const passes::FusedOperation& fused) {
    layers_.push_back({fused.nodes, fused.results()[0], fused.epilogue.rewrites});
  }
  const std::vector<Layer>& layers() const { return layers_; }

 private:
  std::vector<Layer> layers_;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual bool is_gpu() const { return false; }

  // Whether its kernels can read and write values that are stored in this type. It is asked whether
  // it supports a call only if it holds all the call's inputs and outputs.
  virtual bool holds(DType stored) const = 0;
  virtual bool supports(const ops::Call& call) const = 0;

  // False to leave operations that it supports to the next back end.
  virtual bool is_worth(const passes::Segment& /*segment*/) const { return true; }

  // The result may point into the segment's program, and into this back end.
  virtual std::unique_ptr<Executable> compile(const passes::Segment& segment) = 0;

  // For a back end whose threads can each take a run of their own: those threads, and an
  // executable that any number of them can run at once, each in its own workspace.
  virtual ThreadPool* pool() { return nullptr; }
  virtual std::unique_ptr<Executable> compile_for_one_thread(const passes::Segment& segment) {
    return compile(segment);
  }
};

}  // namespace ferry::runtime
