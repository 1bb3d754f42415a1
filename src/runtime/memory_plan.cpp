#include "runtime/memory_plan.h"

#include <algorithm>
#include <map>

namespace ferry::runtime {
namespace {

class ArenaLayout {
 public:
  // The smallest hole that is large enough; failing that, the arena grows.
  int64_t take(int64_t bytes) {
    auto best = holes_.end();
    for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
      if (hole->second >= bytes && (best == holes_.end() || hole->second < best->second))
        best = hole;
    }
    if (best == holes_.end()) {
      give_back(size_, bytes);
      best = std::prev(holes_.end());
      best->second = bytes;
      size_ = best->first + bytes;
    }
    const auto [offset, room] = *best;
    holes_.erase(best);
    if (room > bytes) holes_[offset + bytes] = room - bytes;
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    auto next = holes_.lower_bound(offset);
    if (next != holes_.end() && next->first == offset + bytes) {
      bytes += next->second;
      next = holes_.erase(next);
    }
    if (next != holes_.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
      std::prev(next)->second += bytes;
    } else {
      holes_[offset] = bytes;
    }
  }

  int64_t size() const { return size_; }

 private:
  std::map<int64_t, int64_t> holes_;  // size by offset
  int64_t size_ = 0;
};

}  // namespace

MemoryPlan plan_memory(const std::vector<Lifetime>& buffers, int64_t alignment) {
  // A step's new buffers are placed (at even times) before its finished ones are freed (at odd
  // times), so that an output never overlaps an input.
  std::vector<std::pair<size_t, size_t>> events;
  for (size_t i = 0; i < buffers.size(); ++i) {
    events.emplace_back(2 * buffers[i].first_step, i);
    events.emplace_back(2 * buffers[i].last_step + 1, i);
  }
  std::sort(events.begin(), events.end());

  ArenaLayout layout;
  MemoryPlan plan{Ints(buffers.size(), 0)};
  for (const auto& [time, buffer] : events) {
    const int64_t bytes = round_up(std::max<int64_t>(buffers[buffer].bytes, 1), alignment);
    if (time % 2 == 0) {
      plan.offsets[buffer] = layout.take(bytes);
    } else {
      layout.give_back(plan.offsets[buffer], bytes);
    }
  }
  plan.bytes = layout.size();
  return plan;
}

}  // namespace ferry::runtime
