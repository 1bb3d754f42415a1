// A child process as R holds it: a model's worker, or a reader.
#pragma once

#include <Rcpp/Lightest>

#include "channel/supervisor.h"

namespace ferry::bridge {

struct Worker {
  Worker(const std::vector<std::string>& command, const os::Descriptor& image)
      : supervisor(command, image) {}

  channel::Supervisor supervisor;
  os::Descriptor new_image;  // that an import is filling
  Json last_plan;
};

inline Worker& worker_of(SEXP pointer) {
  auto* worker = static_cast<Worker*>(R_ExternalPtrAddr(pointer));
  if (worker == nullptr) fail(ErrorKind::crash, {"The worker was closed while it was in use."});
  return *worker;
}

}  // namespace ferry::bridge
