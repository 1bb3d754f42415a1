// A child process as R holds it: a model's worker, or a reader.
#pragma once

#include <Rcpp/Lightest>

#include "channel/request_queue.h"

namespace ferry::bridge {

struct Worker {
  Worker(const std::vector<std::string>& command, const os::Descriptor& model_file)
      : supervisor(std::make_unique<channel::Supervisor>(command, model_file)) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  ~Worker() {
    if (!is_lent()) return;
    if (borrower->is_ours()) {
      borrower->stop();
    } else {
      // A fork may have caught the thread halfway through changing it.
      [[maybe_unused]] const auto* abandoned = supervisor.release();
    }
  }

  // While it is, only the queue's thread may touch the supervisor.
  bool is_lent() const { return borrower && borrower->is_serving(); }

  std::unique_ptr<channel::Supervisor> supervisor;
  std::shared_ptr<channel::RequestQueue> borrower;
  os::Descriptor imported_file;  // that an import is filling
};

inline Worker& worker_of(SEXP pointer) {
  auto* worker = static_cast<Worker*>(R_ExternalPtrAddr(pointer));
  if (worker == nullptr) fail(ErrorKind::crash, {"The worker was closed while it was in use."});
  return *worker;
}

}  // namespace ferry::bridge
