#include "cuda/probe.h"

#include <algorithm>
#include <cstdlib>

#include "core/progress.h"
#include "cuda/device.h"
#include "cuda/platform.h"
#include "os/environment.h"
#include "os/files.h"
#include "os/host.h"
#include "os/socket.h"

namespace ferry::cuda {
namespace {

void send_report(const os::Descriptor& socket, Json report, FerryOutcome outcome,
                 const char* error) {
  report.add("outcome", static_cast<int>(outcome));
  report.add("error", outcome == FERRY_OK ? "" : printable(error));
  // Three short lines always fit in a socket's buffer.
  os::send_some(socket, report.dump() + "\n");
}

// Of this process, or 0 if the system does not say.
int64_t resident_bytes() {
  const std::string status = os::read_small_file("/proc/self/status");
  constexpr std::string_view kLabel = "VmRSS:";
  const size_t at = status.find(kLabel);
  return at == std::string::npos
             ? 0
             : 1024 * std::strtoll(status.c_str() + at + kLabel.size(), nullptr, 10);
}

}  // namespace

Probe::Probe(const std::string& worker, const std::string& plugin, int index) {
  auto [ours, theirs] = os::socket_pair();
  socket_ = std::move(ours);
  const os::Descriptor log = os::duplicate_error_stream();
  child_.emplace(std::vector<std::string>{worker, std::to_string(os::own_pid()), kPlatform.name,
                                          plugin, std::to_string(index)},
                 std::vector<const os::Descriptor*>{&log, &log, &theirs});
}

Json Probe::next_report(Deadline deadline) {
  for (;;) {
    char block[1024];
    const std::optional<size_t> count = os::receive_some(socket_, block, sizeof block);
    received_.append(block, count.value_or(0));
    const size_t end = received_.find('\n');
    if (end != std::string::npos) {
      Json report = Json::parse(received_.substr(0, end));
      received_.erase(0, end + 1);
      return report;
    }
    if (count.value_or(0) > 0) continue;
    closed_ = !count;
    if (closed_ || std::chrono::steady_clock::now() >= deadline) return {};
    progress::beat();
    os::wait_for({{&socket_, false}}, 0.02);
  }
}

std::string Probe::death() {
  if (!closed_) return "";
  const os::Ending ending = child_->ending(0.5).value_or(os::Ending{});
  return ending.signal.empty() ? cat({"exit status ", ending.status}) : ending.signal;
}

void run_probe(const std::string& plugin, int index) {
  const os::Descriptor socket = os::Descriptor::inherited(kReportFd);
  if (index == kCountAll) os::unset_variable("CUDA_VISIBLE_DEVICES");
  const FerryCuda* cuda = nullptr;
  try {
    cuda = &load_plugin(plugin);
  } catch (const Error& error) {
    return send_report(socket, Json::object({{"unloadable", true}}), FERRY_FAULT, error.what());
  }
  const auto succeeds = [&](FerryOutcome outcome, Json report) {
    send_report(socket, std::move(report), outcome, cuda->last_error());
    return outcome == FERRY_OK;
  };

  FerryPlatform platform{};
  FerryOutcome outcome = cuda->describe_platform(&platform);
  const std::vector<int> built(
      std::begin(platform.architectures),
      std::find(std::begin(platform.architectures), std::end(platform.architectures), 0));
  if (!succeeds(outcome, Json::object({{"toolkit", platform.toolkit},
                                       {"driver", platform.driver},
                                       {"architectures", built},
                                       {"devices", platform.devices}})) ||
      index == kCountAll) {
    return;
  }

  FerryDevice device{};
  outcome = cuda->describe_device(index, &device);
  if (!succeeds(outcome, Json::object({{"name", printable(device.name)},
                                       {"capability", device.capability},
                                       {"total", device.total_bytes}})))
    return;

  FerryContext* context = nullptr;
  int64_t available = -1;
  outcome = cuda->open(index, &context);
  if (outcome == FERRY_OK) outcome = cuda->free_bytes(context, &available);
  // An integrated GPU shares the host's memory, and CUDA does not count reclaimable cache as free.
  // It gets half of what the host has free, since the host holds a copy of the weights too.
  if (outcome == FERRY_OK && device.integrated != 0) available = os::Host().free_memory() / 2;
  const int64_t resident = resident_bytes();
  // Closed before the report, so that a GPU in exclusive mode is free for the worker.
  if (context != nullptr) cuda->close(context);
  succeeds(outcome, Json::object({{"free", available}, {"resident", resident}}));
}

}  // namespace ferry::cuda
