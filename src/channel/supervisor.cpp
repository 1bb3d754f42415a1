#include "channel/supervisor.h"

#include <cstring>

#include "os/host.h"

namespace ferry::channel {
namespace {

// The worker may be writing the field, or may have left it without an end.
template <size_t Size>
std::string copy_text(const char (&field)[Size]) {
  const std::string copy(field, Size);
  return printable(copy.substr(0, copy.find('\0')));
}

Json describe(const Failure& failure) {
  Json json =
      Json::object({{"out_of_memory", failure.out_of_memory}, {"died_idle", failure.died_idle}});
  if (!failure.ending.signal.empty()) json.add("signal", failure.ending.signal);
  if (failure.ending.status >= 0) json.add("status", failure.ending.status);
  if (!failure.garbage.empty()) json.add("garbage", failure.garbage);
  return json;
}

}  // namespace

Supervisor::Supervisor(std::vector<std::string> command, const os::Descriptor& model_file)
    : oom_kills_at_start_(os::Host().oom_kills()) {
  const os::Descriptor shared = os::create_memory_file("ferry-channel");
  os::fix_size(shared, Channel::kSharedBytes);
  auto [socket, their_socket] = os::socket_pair();
  auto [log, their_log] = os::output_pair();
  channel_.emplace(std::move(socket),
                   os::map_file(shared, Channel::kSharedBytes, os::Access::shared_write),
                   Side::parent);
  log_socket_ = std::move(log);
  command.push_back(std::to_string(os::own_pid()));
  child_.emplace(command, std::vector<const os::Descriptor*>{&their_log, &their_log, &their_socket,
                                                             &shared, &model_file});
}

void Supervisor::send(Json message, std::unique_ptr<Transfer> transfer) {
  if (busy_) {
    child_->kill();
    transfer_.reset();
    failure_ = Failure{{}, "The worker was left with a command unfinished.", false, true};
    return;
  }
  message.add("serial", ++serial_);
  beats_at_command_ = beats_seen_ = channel_->record().beats;
  last_progress_ = Clock::now();
  awake_until_ = last_progress_ + std::chrono::duration<double>(kAwakeSeconds);
  channel_->post(message);
  transfer_ = std::move(transfer);
  busy_ = true;
  // The first data go with the command, so that the worker starts before anyone waits for it.
  try {
    if (transfer_) transfer_->advance(*channel_);
    channel_->send_pending();
  } catch (const Error& error) {
    give_up(error.message);
  }
}

void Supervisor::give_up(std::string garbage) {
  child_->kill();
  failure_ = Failure{{}, std::move(garbage)};
}

bool Supervisor::step() {
  bool moved = channel_->pump();
  if (transfer_) {
    moved = transfer_->advance(*channel_) || moved;
  } else if (!channel_->readable().empty()) {
    refuse_garbage("data that nobody asked for");
  }
  const uint64_t beats = channel_->record().beats;
  if (std::exchange(beats_seen_, beats) != beats || moved) {
    last_progress_ = Clock::now();
    // This process may be watched in its turn.
    progress::beat();
  }
  return moved;
}

void Supervisor::stream(const std::atomic<bool>& stop) noexcept {
  constexpr double kSecondsToNoticeStop = 0.002;
  try {
    while (!stop && transfer_ && !transfer_->is_complete() && !channel_->is_closed()) {
      if (!step()) os::wait_for({channel_->interest()}, kSecondsToNoticeStop);
    }
  } catch (const std::exception& error) {
    give_up(error.what());
  }
}

std::optional<Json> Supervisor::take_reply() {
  std::optional<Json> reply = channel_->take_message();
  if (!reply) return std::nullopt;
  const Json& serial = (*reply)["serial"];
  if (serial.type() != Json::Type::integer || serial.integer() != serial_)
    refuse_garbage("a reply to another request");
  const bool failed = !(*reply)["error"].is_null();
  if ((*reply)[failed ? "error" : "result"].type() != Json::Type::object)
    refuse_garbage("an empty reply");
  if (!failed && transfer_ && !transfer_->is_complete()) refuse_garbage("too few results");
  transfer_.reset();
  busy_ = false;
  return reply;
}

std::optional<Json> Supervisor::await(double seconds) {
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  try {
    while (!failure_) {
      const bool moved = step();
      if (std::optional<Json> reply = take_reply()) return reply;
      const double left = std::chrono::duration<double>(deadline - Clock::now()).count();
      if (channel_->is_closed() || (left <= 0 && child_->ending())) record_death();
      if (left <= 0 || failure_) break;
      if (moved) continue;
      const bool stays_awake = Clock::now() < awake_until_;
      if (!stays_awake) drain_log();
      std::vector<os::Interest> interests{channel_->interest()};
      if (log_socket_) interests.push_back({&log_socket_, false});
      os::wait_for(interests, left, stays_awake ? kAwakeSeconds : 0);
    }
  } catch (const Error& error) {
    give_up(error.message);
  }
  return std::nullopt;
}

void Supervisor::record_death() {
  // A dying process closes its socket a moment before it can be reaped.
  const std::optional<os::Ending> ending = child_->ending(0.5);
  Failure failure{ending.value_or(os::Ending{}), ending ? "" : "The worker closed its connection."};
  failure.out_of_memory =
      failure.ending.signal == "SIGKILL" && os::Host().oom_kills() > oom_kills_at_start_;
  failure.died_idle =
      serial_ > 1 && channel_->record().beats == beats_at_command_ && !child_->is_stopped();
  failure_ = std::move(failure);
  child_->kill();
}

double Supervisor::seconds_without_progress() const {
  return std::chrono::duration<double>(Clock::now() - last_progress_).count();
}

Json Supervisor::state() const {
  const progress::Record& record = channel_->record();
  return Json::object({{"phase", copy_text(record.phase)},
                       {"layer", copy_text(record.layer)},
                       {"gpu", copy_text(record.gpu)},
                       {"rows", int64_t{record.rows}},
                       {"loss", double{record.loss}},
                       {"stalled", seconds_without_progress()},
                       {"stopped", is_stopped()},
                       {"failure", failure_ ? describe(*failure_) : Json()}});
}

void Supervisor::drain_log() {
  constexpr size_t kKept = 4096;
  constexpr int kMostReads = 64;  // a flood must not hold R here
  char block[kKept];
  for (int i = 0; i < kMostReads && log_socket_ && child_->is_ours(); ++i) {
    const std::optional<size_t> count = os::receive_some(log_socket_, block, sizeof block);
    if (!count) log_socket_ = {};
    if (count.value_or(0) == 0) break;
    log_.append(block, *count);
    if (log_.size() > kKept) log_.erase(0, log_.size() - kKept);
  }
}

std::vector<std::string> Supervisor::log_tail() {
  drain_log();
  std::vector<std::string> lines;
  for (std::string_view line : split(log_, '\n')) {
    if (ends_with(line, "\r")) line.remove_suffix(1);
    if (!line.empty()) lines.push_back(printable(line));
  }
  return lines;
}

}  // namespace ferry::channel
