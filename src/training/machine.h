// The device that a model trains on, and the memory that training may take.
#pragma once

#include "os/memory.h"
#include "runtime/engine.h"
#include "runtime/weight_update.h"

namespace ferry::training {

class Machine {
 public:
  // Without a `backend` and its `update`, all is done in double precision, on the reference path.
  // What is free is asked once, so that a batch is divided in the same way from first to last.
  Machine(std::shared_ptr<runtime::Backend> backend, runtime::UpdateKernel update,
          const runtime::MemoryBudget& budget);

  Precision precision() const {
    return update_ != nullptr ? Precision::float32 : Precision::float64;
  }
  DType real_type() const { return update_ != nullptr ? DType::f32 : DType::f64; }
  runtime::UpdateKernel update_kernel() const { return update_; }
  runtime::ThreadPool& pool();

  // It reads its inputs where they lie, and points into the graph.
  std::unique_ptr<runtime::Plan> plan(const Graph& graph, const std::vector<Shape>& shapes) const;

  // The outputs last until the next run of any plan.
  std::vector<Tensor> run(runtime::Plan& plan, const std::vector<Tensor>& inputs);

  // What is held counts all but the memory in which plans run, one at a time.
  int64_t held() const { return held_; }
  int64_t spare() const { return allowance_ - held_; }
  Error shortage(std::string_view subject, int64_t more) const;

  // Gives a memory error about `subject` if there is not so much to spare.
  void hold(int64_t bytes, std::string_view subject);
  void release(int64_t bytes) { held_ -= bytes; }

 private:
  std::vector<std::shared_ptr<runtime::Backend>> backends_;
  runtime::UpdateKernel update_;
  runtime::ThreadPool alone_{1};
  int64_t limit_;
  int64_t allowance_;
  int64_t held_;
  os::Pages arena_;
  int64_t arena_bytes_ = 0;
};

}  // namespace ferry::training
