#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace ferry::runtime {

// Helpers spin briefly between loops, since layers follow each other closely, and then sleep.
class ThreadPool {
 public:
  // `thread` is below size(), and no two running tasks have the same. The first exception
  // that a task throws is thrown again by run(), once all have ended.
  using Task = std::function<void(int64_t index, int thread)>;

  // The caller counts as one of `threads`. If the system refuses some, there are fewer.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(helpers_.size()) + 1; }

  // The tasks in the last loop that its threads shared.
  int64_t last_shared() const { return count_; }

  // Runs tasks 0 to count - 1, in the caller's SubnormalMode, and returns when all are done.
  // A pool of one thread has no state, so any number of callers may use it at once.
  void run(int64_t count, const Task& task);

  // Divides `count` items, of about `cost` operations each, into ranges worth a task.
  void run_ranges(int64_t count, int64_t cost,
                  const std::function<void(int64_t first, int64_t last)>& body);

 private:
  void serve(int thread);
  void take_tasks(int thread);

  // A thread reads the loop only after it has claimed a task, and the loop cannot change until
  // that task is finished. So a helper that wakes late never holds anyone up.
  const Task* task_ = nullptr;
  int64_t count_ = 0;
  bool flushes_ = false;
  alignas(64) std::atomic<int64_t> unclaimed_{0};
  alignas(64) std::atomic<int64_t> unfinished_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<bool> stopping_{false};
  std::exception_ptr failure_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> helpers_;
};

}  // namespace ferry::runtime
