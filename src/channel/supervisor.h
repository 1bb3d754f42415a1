// The parent's side of one worker process: starts it, talks to it, and notices how it fails.
#pragma once

#include <atomic>
#include <chrono>

#include "channel/channel.h"
#include "os/child.h"

namespace ferry::channel {

// Arrays on their way to and from the worker during one command.
class Transfer {
 public:
  virtual ~Transfer() = default;

  // Takes all that is readable and writes what fits. Says whether anything moved.
  virtual bool advance(Channel& channel) = 0;
  virtual bool is_complete() const = 0;
};

// How a worker ended, or stood when it was ended.
struct Failure {
  os::Ending ending;
  std::string garbage;  // what it sent, if that is why it was ended
  bool out_of_memory = false;
  bool died_idle = false;  // it was already dying when the command was sent
};

class Supervisor {
 public:
  // The command gets this process's id as a last argument.
  Supervisor(std::vector<std::string> command, const os::Descriptor& model_file);

  int pid() const { return child_->pid(); }

  // False also in a fork of the process that started it.
  bool is_running() { return child_->is_ours() && !child_->ending(); }
  bool is_stopped() const { return child_->is_stopped(); }

  // True from a command until its reply. A worker left so cannot be used again.
  bool is_busy() const { return busy_; }

  // To a worker that is busy, nothing is sent: it is ended, and counts as having died idle.
  void send(Json message, std::unique_ptr<Transfer> transfer = nullptr);

  // The reply, with "result" or "error". Nothing if the time passed, or if failure() is now set.
  std::optional<Json> await(double seconds);

  // Moves the command's arrays until they are through or `stop` is set, and leaves the reply to
  // await(). Another thread may do this, while nothing else is called.
  void stream(const std::atomic<bool>& stop) noexcept;

  const std::optional<Failure>& failure() const { return failure_; }
  double seconds_without_progress() const;
  std::vector<std::string> log_tail();

  // Its `phase`, `layer` and `gpu`, the `rows` done, the seconds that it has `stalled`, whether it
  // is `stopped`, and its `failure`.
  Json state() const;

  void kill() { child_->kill(); }

 private:
  using Clock = std::chrono::steady_clock;

  bool step();
  std::optional<Json> take_reply();
  void drain_log();
  void record_death();
  void give_up(std::string garbage);

  std::optional<Channel> channel_;
  os::Descriptor log_socket_;
  std::string log_;
  std::optional<os::Child> child_;
  int64_t oom_kills_at_start_;

  int64_t serial_ = 0;
  bool busy_ = false;
  std::unique_ptr<Transfer> transfer_;
  uint64_t beats_at_command_ = 0;
  uint64_t beats_seen_ = 0;
  Clock::time_point last_progress_;
  std::chrono::time_point<Clock, std::chrono::duration<double>> awake_until_;
  std::optional<Failure> failure_;
};

}  // namespace ferry::channel
