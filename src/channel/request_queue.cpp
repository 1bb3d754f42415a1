#include "channel/request_queue.h"

#include "channel/attachment.h"
#include "os/host.h"

namespace ferry::channel {
namespace {

using Lock = std::unique_lock<std::mutex>;
using Seconds = std::chrono::duration<double>;

// How often the thread looks at time limits and cancellations.
constexpr double kSliceSeconds = 0.02;

Json with_member(Json object, const char* key, Json value) {
  object.add(key, std::move(value));
  return object;
}

Json state_of(Supervisor& supervisor) {
  return with_member(supervisor.state(), "log", supervisor.log_tail());
}

bool has_failed(const Json& outcome) {
  return !outcome["error"].is_null() || !outcome["state"].is_null();
}

}  // namespace

std::shared_ptr<RequestQueue> RequestQueue::make() {
  return {new RequestQueue, [](const RequestQueue* queue) {
            if (queue->is_ours()) delete queue;
          }};
}

void RequestQueue::check_room(int64_t bytes, int64_t limit) {
  const Lock lock(mutex_);
  constexpr int64_t kWorthAsking = 8 << 20;
  const int64_t needed = open_bytes_ + bytes;
  // The other half is left for the worker, the results and R.
  const int64_t allowed = std::min(
      limit, needed < kWorthAsking ? needed : (os::Host().free_memory() + open_bytes_) / 2);
  if (needed <= allowed) return;
  Error error = allowance_error("Holding the input of the open requests", needed, allowed, limit);
  error.remedy = "Let some requests finish first, or submit fewer rows at a time.";
  throw std::move(error);
}

void RequestQueue::add(const Ticket& request) {
  const Lock lock(mutex_);
  open_.push_back(request);
  open_bytes_ += request->input_bytes();
}

void RequestQueue::end(const Ticket& ticket, Json outcome) {
  const auto found = std::find(open_.begin(), open_.end(), ticket);
  if (found == open_.end()) return;
  if (found == open_.begin()) failure_ = {};
  // The ticket may be the one that is erased.
  const Ticket request = std::move(*found);
  open_.erase(found);
  open_bytes_ -= request->input_bytes();
  request->inputs.clear();
  request->attachment.reset();
  request->strings = {};
  request->outcome = std::move(outcome);
  changed_.notify_all();
}

void RequestQueue::cancel(const Ticket& request) {
  const Lock lock(mutex_);
  end(request, Json::object({{"is_cancelled", true}}));
}

void RequestQueue::cancel_all() {
  const Lock lock(mutex_);
  while (!open_.empty()) end(open_.front(), Json::object({{"is_cancelled", true}}));
}

void RequestQueue::end_late_requests() {
  const auto now = Request::Clock::now();
  if (Seconds(now - last_sweep_).count() < kSliceSeconds / 2) return;
  last_sweep_ = now;
  for (const Ticket& request : Batch(open_.begin(), open_.end())) {
    if (Seconds(now - request->submitted).count() < request->time_limit) continue;
    const bool is_running = running_ == Batch{request};
    end(request, Json::object({{"is_late", true}, {"state", is_running ? state_ : Json()}}));
  }
}

void RequestQueue::serve(Supervisor& supervisor, std::optional<int64_t> most_batch) {
  stop();
  const Lock lock(mutex_);
  state_ = state_of(supervisor);
  // The thread needs the lock first, so it sees this as serving.
  thread_ = std::thread([this, &supervisor, most_batch] { work(supervisor, most_batch); });
  is_serving_ = true;
}

void RequestQueue::stop() noexcept {
  if (!thread_.joinable()) return;
  Lock lock(mutex_);
  is_stopping_ = true;
  lock.unlock();
  thread_.join();
  is_stopping_ = false;
}

Json RequestQueue::status() {
  Lock lock(mutex_);
  end_late_requests();
  changed_.wait_for(lock, Seconds(50 * kSliceSeconds),
                    [&] { return running_.empty() || is_wanted(); });
  return Json::object({{"open", open_.size()},
                       {"is_serving", is_serving()},
                       {"state", state_},
                       {"failure", failure_}});
}

void RequestQueue::retry_first() {
  const Lock lock(mutex_);
  failure_ = {};
}

void RequestQueue::end_first(const Json& failure) {
  const Lock lock(mutex_);
  if (!open_.empty()) end(open_.front(), failure.is_null() ? failure_ : failure);
}

bool RequestQueue::wait(const Ticket& request, double seconds) {
  Lock lock(mutex_);
  const auto has_ended = [&] { return request ? !request->outcome.is_null() : !is_serving_; };
  changed_.wait_for(lock, Seconds(seconds), [&] { return has_ended() || !is_serving_; });
  return has_ended();
}

bool RequestQueue::is_wanted() const {
  return !is_stopping_ && std::any_of(running_.begin(), running_.end(),
                                      [](const Ticket& one) { return one->outcome.is_null(); });
}

// Neighbours join while they are few enough that none waits noticeably for the others.
RequestQueue::Batch RequestQueue::next_batch() const {
  constexpr int64_t kMostRows = 256;
  constexpr int64_t kMostBytes = 4 << 20;
  Batch batch{open_.front()};
  const std::string command = batch[0]->plan_command.dump();
  int64_t rows = batch[0]->rows;
  int64_t bytes = batch[0]->input_bytes();
  for (size_t i = 1; i < open_.size() && batch[0]->may_join; ++i) {
    const Request& next = *open_[i];
    rows += next.rows;
    bytes += next.input_bytes();
    if (!next.may_join || rows > kMostRows || bytes > kMostBytes ||
        next.plan_command.dump() != command)
      break;
    batch.push_back(open_[i]);
  }
  return batch;
}

// The worker's reply, or else its `state` once it has been lost or given up.
Json RequestQueue::await_reply(Supervisor& supervisor) {
  for (;;) {
    if (const std::optional<Json> reply = supervisor.await(kSliceSeconds))
      return Json::object({{"result", (*reply)["result"]}, {"error", (*reply)["error"]}});
    const Json state = state_of(supervisor);
    const Lock lock(mutex_);
    state_ = state;
    end_late_requests();
    const bool has_stalled = supervisor.seconds_without_progress() >= running_[0]->stall_limit;
    if (supervisor.failure() || has_stalled || !is_wanted())
      return Json::object({{"state", state}});
  }
}

Json RequestQueue::run(Supervisor& supervisor, std::optional<int64_t> most_batch,
                       StackedTransfer::Arrays& outputs) {
  Lock lock(mutex_);
  StackedTransfer::Arrays inputs;
  int64_t rows = 0;
  for (const Ticket& request : running_) {
    inputs.push_back(request->inputs);
    rows += request->rows;
  }
  // One may have been cancelled since the batch was chosen.
  if (std::any_of(inputs.begin(), inputs.end(), [](const auto& own) { return own.empty(); }))
    return {};
  Json command = with_member(running_[0]->plan_command, "rows", rows);
  const std::optional<Bytes> attachment = running_[0]->attachment;
  const Bytes strings = running_[0]->strings;
  lock.unlock();
  if (most_batch) command.add("most_batch", *most_batch);
  supervisor.send(command, attachment ? std::make_unique<Attachment>(*attachment) : nullptr);
  Json reply = await_reply(supervisor);
  if (has_failed(reply)) return reply;
  const Json plan = reply["result"];
  if (inputs.size() > 1 && !plan["doubt"].is_null()) return {};
  send_arrays(
      supervisor,
      Json::object({{"command", "run"}, {"plan", plan.at("id")}, {"seed", command["seed"]}}),
      strings, std::make_unique<StackedTransfer>(std::move(inputs), outputs, plan));
  return with_member(await_reply(supervisor), "plan", plan);
}

// A null outcome says that the requests should not have been joined.
void RequestQueue::conclude(const Json& outcome, StackedTransfer::Arrays& outputs, bool is_lost) {
  const bool is_blameless =
      !outcome.is_null() && (is_stopping_ || outcome["state"]["failure"]["died_idle"].is_true());
  for (size_t i = 0; i < running_.size(); ++i) {
    const Ticket& request = running_[i];
    if (!request->outcome.is_null()) continue;
    if (!outcome.is_null() && !has_failed(outcome)) {
      request->outputs = std::move(outputs[i]);
      end(request, outcome);
    } else if (running_.size() > 1 || is_blameless) {
      request->may_join = false;
    } else if (is_lost || !outcome["error"]["on_gpu"].is_null()) {
      failure_ = outcome;
    } else {
      end(request, outcome);
    }
  }
}

void RequestQueue::work(Supervisor& supervisor, std::optional<int64_t> most_batch) noexcept {
  Lock lock(mutex_);
  for (bool is_lost = false; !is_lost && !is_stopping_ && failure_.is_null();) {
    end_late_requests();
    if (open_.empty()) break;
    running_ = next_batch();
    lock.unlock();
    StackedTransfer::Arrays outputs;
    Json outcome;
    try {
      outcome = run(supervisor, most_batch, outputs);
      // A worker that has caused a crash error is not trusted again.
      is_lost = supervisor.is_busy() || outcome["error"]["kind"].dump() == "\"crash\"";
    } catch (const std::exception&) {
      const Error error = current_error();
      outcome = Json::object({{"error", error_to_json(error)}});
      is_lost = supervisor.is_busy() || error.kind != ErrorKind::memory;
    }
    if (is_lost) supervisor.kill();
    lock.lock();
    conclude(outcome, outputs, is_lost);
    running_.clear();
    changed_.notify_all();
  }
  is_serving_ = false;
  changed_.notify_all();
}

}  // namespace ferry::channel
