// The plans that have been made for R, by id. R runs a plan by its id, as often as it likes.
//
// The table keeps only the plan that was last used alive. An older id lasts for as long as the
// engine's own cache holds its compiled plan, so ids cost no memory that the engine has not
// counted.
#pragma once

#include "worker/division.h"
#include "worker/text_call.h"

namespace ferry::worker {

struct CallPlan {
  Workload workload;  // without rows, it runs once as given
  Division division;
  std::shared_ptr<runtime::Plan> compiled;          // for one batch, or for one tile
  std::shared_ptr<const TextCall> texts = nullptr;  // in place of all those; it runs only once
};

// Thrown for an id whose plan has gone. It is no error: R asks for a new plan.
struct StalePlan {};

class PlanTable {
 public:
  int64_t add(CallPlan plan);

  // Throws StalePlan if the plan has gone, or if it is an older one that no longer `suits`.
  const CallPlan& use(int64_t id, const std::function<bool(const CallPlan&)>& suits);

  // Call this before anything that may replace the engine, or that needs its memory.
  void let_go() { latest_.reset(); }

 private:
  struct Entry {
    CallPlan plan;  // without its pointers to the compiled plan
    std::weak_ptr<runtime::Plan> compiled;
  };

  std::map<int64_t, Entry> entries_;
  int64_t next_id_ = 1;
  std::optional<std::pair<int64_t, CallPlan>> latest_;
};

}  // namespace ferry::worker
