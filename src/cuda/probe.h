// Trying a GPU in a process of its own, since a driver may hang or crash, and since a process keeps
// memory on every GPU that it has touched.
#pragma once

#include <chrono>

#include "core/json.h"
#include "os/child.h"

namespace ferry::cuda {

// As an index: only count the GPUs, ignoring CUDA_VISIBLE_DEVICES.
constexpr int kCountAll = -1;

// A probe sends up to three reports: on the platform, on the GPU, and on the trial. Each has an
// `outcome` and an `error`, and one that failed is the last.
class Probe {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  Probe(const std::string& worker, const std::string& plugin, int index);

  // Null if the probe died or the time passed.
  Json next_report(Deadline deadline);

  // After a null report: how it died, or "" if it is still running.
  std::string death();

 private:
  os::Descriptor socket_;
  std::optional<os::Child> child_;
  std::string received_;
  bool closed_ = false;
};

// The probe's own side.
constexpr int kReportFd = 3;
void run_probe(const std::string& plugin, int index);

}  // namespace ferry::cuda
