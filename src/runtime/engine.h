// A model ready to run: its back ends, its plans by input shape, and its memory budget.
#pragma once

#include <list>

#include "os/host.h"
#include "os/memory.h"
#include "runtime/plan.h"

namespace ferry::runtime {

struct MemoryBudget {
  int64_t limit = os::kUnlimited;  // on everything, `fixed` included
  int64_t fixed = 0;               // held whatever runs: the process and the model's bytes
  std::function<int64_t()> free_now = [] { return os::Host().free_memory(); };
  int64_t device_limit = os::kUnlimited;  // on GPU memory
};

class Engine {
 public:
  // `graph` must have passed ops::check_support(). The reference back end is added after
  // `backends`.
  Engine(std::shared_ptr<const Graph> graph, std::vector<std::shared_ptr<Backend>> backends,
         Precision precision, MemoryBudget budget = {});

  const Graph& graph() const { return *graph_; }
  Precision precision() const { return precision_; }

  // A new plan has allocated nothing large. Those that get prepared are cached.
  std::shared_ptr<Plan> plan(const std::vector<Shape>& input_shapes, SideBySide side_by_side = {});

  // Null unless plans can run side by side.
  ThreadPool* pool() const { return backends_.front()->pool(); }

  // A plan whose outputs are the `watched` values, which are numbered alike in every engine of one
  // graph. It is not cached.
  std::shared_ptr<Plan> plan_watching(const std::vector<Shape>& input_shapes,
                                      const std::vector<passes::ValueId>& watched) const;

  // All that the process would hold while it ran the plan.
  int64_t memory_for(const Plan& plan) const {
    return budget_.fixed + computed_bytes_ + plan.needs().host();
  }

  int64_t memory_held() const {
    return budget_.fixed + computed_bytes_ + weight_bytes_ + arena_bytes_;
  }

  // The most that the process may hold, as things stand now.
  int64_t allowance() const;

  Error shortage(std::string_view subject, int64_t needed) const {
    return allowance_error(subject, needed, allowance(), budget_.limit);
  }

  bool fits(const Plan& plan) const;

  // Gives a memory error about `subject` unless the plan fits.
  void require_fit(const Plan& plan, std::string_view subject) const;

  void prepare(Plan& plan);

  // Prepares the plan, and gives memory to run it in, which lasts until another is prepared.
  char* arena_for(Plan& plan);

  // If the plan's program stops early, the rest is planned and run as the data decide.
  void run(Plan& plan, Feed& feed, int64_t batches = 1, Stopwatch* stopwatch = nullptr);

  // For callers that hold whole tensors, of any type. Outputs have their stored types.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs);
  std::vector<Tensor> run(Plan& plan, const std::vector<Tensor>& inputs,
                          Stopwatch* stopwatch = nullptr);

  // The plan, and if it is staged, those that followed in the last such run. Of a long loop's, only
  // the first.
  std::vector<const Plan*> stages_of(const Plan& plan) const;

 private:
  using PlanKey = std::pair<std::vector<Shape>, SideBySide>;

  std::shared_ptr<Plan> compile(passes::Program program, SideBySide side_by_side = {}) const;
  void run_plan(Plan& plan, Feed& feed, int64_t batches, Stopwatch* stopwatch);
  std::shared_ptr<Plan> plan_next(const Plan& stopped, std::vector<Tensor>& computed);
  void run_stages(Plan& first, Feed& feed, Stopwatch* stopwatch);

  std::shared_ptr<const Graph> graph_;
  std::vector<std::shared_ptr<Backend>> backends_;
  Precision precision_;
  MemoryBudget budget_;
  std::list<std::pair<PlanKey, std::shared_ptr<Plan>>> plans_;  // most recently used first
  std::vector<std::shared_ptr<Plan>>
      later_plans_;  // of the last run, which keep their weights packed
  os::Pages arena_;  // shared by all plans
  int64_t arena_bytes_ = 0;
  int64_t weight_bytes_ = 0;
  int64_t computed_bytes_ = 0;  // held between the stages of a run
};

// The type of a staged model's output, which a run gives only in its stored type.
DType output_type(const Port& port, const Tensor& stored);

std::vector<Shape> shapes_of(const std::vector<Tensor>& tensors);

}  // namespace ferry::runtime
