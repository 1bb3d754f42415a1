// A model's open requests, and the thread that serves them in order.
//
// The queue outlives workers. It borrows one while it has work, and stops when it runs out of work
// or loses the worker. Starting a worker, and judging a GPU's failure, are left to its owner.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "channel/request.h"

namespace ferry::channel {

class RequestQueue {
 public:
  using Ticket = std::shared_ptr<Request>;

  // A forked copy has no thread, and may have a lock that nobody will release. It is never
  // destroyed, and only is_ours() and is_serving() may be called on it.
  static std::shared_ptr<RequestQueue> make();
  RequestQueue(const RequestQueue&) = delete;
  RequestQueue& operator=(const RequestQueue&) = delete;
  ~RequestQueue() { stop(); }

  bool is_ours() const { return os::own_pid() == owner_; }
  bool is_serving() const { return is_serving_; }

  // Gives a memory error unless the queue may hold `bytes` more of input.
  void check_room(int64_t bytes, int64_t limit);
  void add(const Ticket& request);

  // Ends a request that is open. Once nobody wants what is running, the worker is killed.
  void cancel(const Ticket& request);
  void cancel_all();

  // Nothing else may touch the supervisor until is_serving() is false, or stop() has returned.
  void serve(Supervisor& supervisor, std::optional<int64_t> most_batch);
  void stop() noexcept;

  // How many requests are `open`, whether it `is_serving`, the worker's latest `state`, and the
  // `failure` that stopped it, if that is to be judged. If nobody wants what is running, this first
  // waits for the thread to notice.
  Json status();

  // The first request runs again, or else ends with the `failure`.
  void retry_first();
  void end_first(const Json& failure);

  // Whether the request has ended, or with none, whether the queue has stopped. The wait also ends
  // when the queue stops.
  bool wait(const Ticket& request, double seconds);

 private:
  using Batch = std::vector<Ticket>;
  RequestQueue() = default;

  void work(Supervisor& supervisor, std::optional<int64_t> most_batch) noexcept;
  Json run(Supervisor& supervisor, std::optional<int64_t> most_batch,
           StackedTransfer::Arrays& outputs);
  Json await_reply(Supervisor& supervisor);

  // These need the lock.
  Batch next_batch() const;
  bool is_wanted() const;
  void conclude(const Json& outcome, StackedTransfer::Arrays& outputs, bool is_lost);
  void end(const Ticket& ticket, Json outcome);
  void end_late_requests();

  const int owner_ = os::own_pid();
  std::thread thread_;
  std::atomic<bool> is_serving_{false};

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_stopping_ = false;
  std::deque<Ticket> open_;  // with those that are running
  int64_t open_bytes_ = 0;
  Request::Clock::time_point last_sweep_;
  Batch running_;
  Json state_;
  Json failure_;  // of the first open request
};

}  // namespace ferry::channel
