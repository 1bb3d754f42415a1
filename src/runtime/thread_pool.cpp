#include "runtime/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

#include "core/progress.h"
#include "core/shape.h"
#include "os/system.h"
#include "runtime/shares.h"
#include "runtime/subnormal_mode.h"

namespace ferry::runtime {
namespace {

// Yields while it spins, so that a thread with work gets the core if they share one.
template <class Condition>
bool spin_until(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(500);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace

ThreadPool::ThreadPool(int threads) {
  try {
    for (int thread = 1; thread < threads; ++thread)
      helpers_.emplace_back([this, thread] { serve(thread); });
  } catch (const std::system_error&) {
    // size() reports how many there are.
  }
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::serve(int thread) {
  const auto called = [this] { return unclaimed_ > 0 || stopping_; };
  while (!stopping_) {
    take_tasks(thread);
    if (spin_until(called)) continue;
    std::unique_lock<std::mutex> lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, called);
    --sleepers_;
  }
}

void ThreadPool::take_tasks(int thread) {
  for (int64_t left = unclaimed_; left > 0; left = unclaimed_) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    try {
      const SubnormalMode mode(flushes_);
      (*task_)(count_ - left, thread);
    } catch (...) {
      const std::lock_guard<std::mutex> lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
    progress::beat();
    --unfinished_;
  }
}

void ThreadPool::run(int64_t count, const Task& task) {
  if (count == 1) return task(0, 0);
  if (helpers_.empty()) {
    for (int64_t index = 0; index < count; ++index, progress::beat()) task(index, 0);
    return;
  }
  task_ = &task;
  count_ = count;
  flushes_ = SubnormalMode::is_flushing();
  unfinished_ = count;
  unclaimed_ = count;
  if (sleepers_ > 0) {
    const std::lock_guard<std::mutex> lock(mutex_);
    wake_.notify_all();
  }
  take_tasks(0);
  // A last task may be long, or may be waiting for its input.
  spin_until([this] { return unfinished_ == 0; });
  while (unfinished_ > 0) os::nap(20);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::run_ranges(int64_t count, int64_t cost,
                            const std::function<void(int64_t, int64_t)>& body) {
  constexpr int64_t kTaskCost = 1 << 15;  // some ten microseconds
  constexpr int64_t kTasksEach = 16;
  const int64_t length = std::max(ceil_div(kTaskCost, std::max<int64_t>(cost, 1)),
                                  ceil_div(count, kTasksEach * size()));
  run_in_shares(*this, ceil_div(count, length), [&](int64_t index, int /*thread*/) {
    body(index * length, std::min(count, (index + 1) * length));
  });
}

}  // namespace ferry::runtime
