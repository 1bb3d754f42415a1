#include "worker/plan_table.h"

namespace ferry::worker {
namespace {

CallPlan with_compiled(CallPlan plan, const std::shared_ptr<runtime::Plan>& compiled) {
  plan.compiled = compiled;
  if (plan.division.tiling) plan.division.tiling->plan = compiled;
  return plan;
}

}  // namespace

int64_t PlanTable::add(CallPlan plan) {
  constexpr size_t kMostKept = 64;
  if (entries_.size() == kMostKept) entries_.erase(entries_.begin());
  const int64_t id = next_id_++;
  if (!plan.texts) entries_[id] = {with_compiled(plan, nullptr), plan.compiled};
  latest_.emplace(id, std::move(plan));
  return id;
}

const CallPlan& PlanTable::use(int64_t id, const std::function<bool(const CallPlan&)>& suits) {
  if (latest_ && latest_->first == id) return latest_->second;
  const auto found = entries_.find(id);
  if (found == entries_.end()) throw StalePlan{};
  CallPlan plan = with_compiled(found->second.plan, found->second.compiled.lock());
  if (!plan.compiled || !suits(plan)) throw StalePlan{};
  return latest_.emplace(id, std::move(plan)).second;
}

}  // namespace ferry::worker
