// The devices that a model trains on, and the memory that training may take.
#pragma once

#include "os/memory.h"
#include "runtime/device.h"
#include "runtime/engine.h"

namespace ferry::training {

struct Accelerator {
  runtime::Gpu gpu;
  const runtime::Platform* platform;
  std::shared_ptr<runtime::Device> device;
  std::shared_ptr<runtime::Backend> backend;
  double tolerance;  // between its answers and the CPU's, as a relative error
};

// A plan's inputs that are weights in a GPU's memory, and the outputs that are their gradients.
struct Residents {
  size_t first_input = 0;
  size_t first_output = 0;
  std::vector<Tensor> gradients = {};  // where each goes. One that has no data is not wanted
};

class Machine {
 public:
  // Without a `backend` and its `update`, all is done in double precision, on the reference path.
  // With a GPU, they get only what it has no kernel for.
  // What is free is asked once, so that a batch is divided in the same way from first to last.
  Machine(std::shared_ptr<runtime::Backend> backend, runtime::UpdateKernel update,
          const runtime::MemoryBudget& budget, std::optional<Accelerator> gpu = std::nullopt);

  Precision precision() const {
    return update_ != nullptr ? Precision::float32 : Precision::float64;
  }
  DType real_type() const { return update_ != nullptr ? DType::f32 : DType::f64; }
  runtime::UpdateKernel update_kernel() const { return update_; }
  runtime::ThreadPool& pool();
  const Accelerator* gpu() const { return gpu_ ? &*gpu_ : nullptr; }

  // These read their inputs where they lie, and point into the graph.
  std::unique_ptr<runtime::Plan> plan(const Graph& graph, const std::vector<Shape>& shapes,
                                      const Residents& residents) const;
  std::unique_ptr<runtime::Plan> plan_on_cpu(const Graph& graph,
                                             const std::vector<Shape>& shapes) const;

  // The outputs last until the next run of any plan. `residents` are those that it was made with.
  std::vector<Tensor> run(runtime::Plan& plan, std::vector<Tensor> inputs,
                          const Residents& residents = {});

  // A copy of a tensor that lies in the GPU's memory.
  Tensor from_gpu(const Tensor& resident) const;

  // What is held counts all but the memory in which plans run, one at a time.
  int64_t held() const { return held_; }
  int64_t spare() const { return allowance_ - held_; }
  Error shortage(std::string_view subject, int64_t more) const;

  // Gives a memory error about `subject` if there is not so much to spare.
  void hold(int64_t bytes, std::string_view subject);
  void release(int64_t bytes) { held_ -= bytes; }

  // The same for the GPU's memory. Without a GPU, none is spare.
  int64_t spare_on_gpu() const { return gpu_allowance_ - held_on_gpu_; }
  Error shortage_on_gpu(std::string_view subject, int64_t more) const;
  void hold_on_gpu(int64_t bytes, std::string_view subject);
  void release_on_gpu(int64_t bytes) { held_on_gpu_ -= bytes; }

 private:
  passes::Program program_for(const Graph& graph, const std::vector<Shape>& shapes) const;
  std::vector<runtime::Backend*> cpu_backends() const;
  void make_room_for(runtime::Plan& plan);

  std::optional<Accelerator> gpu_;
  std::vector<std::shared_ptr<runtime::Backend>> backends_;  // on the CPU
  runtime::UpdateKernel update_;
  runtime::ThreadPool alone_{1};
  int64_t limit_;
  int64_t allowance_;
  int64_t held_;
  os::Pages arena_;
  int64_t arena_bytes_ = 0;
  int64_t gpu_allowance_;
  int64_t held_on_gpu_ = 0;
  int64_t gpu_arena_bytes_ = 0;  // which its back end keeps
};

}  // namespace ferry::training
