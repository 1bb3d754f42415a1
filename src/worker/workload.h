// What is known of the inputs that a model will get.
#pragma once

#include "core/json.h"
#include "runtime/batching.h"
#include "runtime/device.h"

namespace ferry::worker {

struct Workload {
  // The smallest inputs that suit the model; nothing if some size is unknown.
  std::optional<std::vector<Shape>> smallest;
  std::shared_ptr<const runtime::RowModel> rows;  // null unless it runs in batches

  static Workload of_rows(std::shared_ptr<const runtime::RowModel> rows);

  std::vector<Shape> shapes_at(int64_t batch) const {
    return rows ? rows->input_shapes(batch) : smallest.value();
  }
};

// What the workload would take of a GPU, found without one. Unknown shapes count the weights alone.
runtime::Demand gpu_demand(const runtime::Platform& platform,
                           const std::shared_ptr<const Graph>& graph, const Workload& workload,
                           std::optional<int64_t> batch, bool is_half);

// Reads the shapes in commands, and remembers what it found out about the latest.
class ShapeReader {
 public:
  ShapeReader(std::shared_ptr<const Graph> graph, int threads)
      : graph_(std::move(graph)), threads_(threads) {}

  std::vector<Shape> shapes_in(const Json& list) const;

  // For a command that must have `examples`. It may number the inputs that are `shared`.
  Workload rows_in(const Json& command);

  // For one that may. Unless the user `stated` them, the model may also have no axis of examples.
  Workload known_in(const Json& command);

  // Completes the latest rows, if they are those of a staged model, by running an example.
  void try_out(runtime::Engine& engine, const Model& model);

  // For the latest rows, on the CPU.
  int64_t least_tile(runtime::Engine& engine);

  // For a batch of the latest rows, as runtime::prove_batch() gives it.
  std::optional<passes::Proof> proof_at(int64_t batch);

  // How many rows of the latest shapes have passed a trial. Plans for those shapes share the count.
  const std::shared_ptr<int64_t>& rows_tried() const { return findings_.rows_tried; }

 private:
  struct Findings {
    int64_t least_tile = 0;  // until it is known
    std::shared_ptr<int64_t> rows_tried = std::make_shared<int64_t>(0);
    std::map<int64_t, std::optional<passes::Proof>> proofs;
  };

  Workload study(const std::vector<Shape>& examples, const Json& shared);
  [[noreturn]] void explain_misfit(Error error) const;

  std::shared_ptr<const Graph> graph_;
  int threads_;
  std::shared_ptr<runtime::RowModel> latest_;
  Ints latest_shared_;
  Findings findings_;
};

}  // namespace ferry::worker
