// Starting, watching and ending a child process, without ever blocking on it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/descriptor.h"

namespace ferry::os {

// Both are unknown if another library reaped the child first. Windows has no signals, and there a
// crash gives a status such as 0xC0000005.
struct Ending {
  std::string signal;  // "SIGSEGV", "signal 77", or empty
  int64_t status = -1;
};

class Child {
 public:
  // The child gets `descriptors` as 1, 2, 3 and so on, and an empty input. It has its own process
  // group, or its own hidden console, so that the terminal's Ctrl-C reaches only the parent.
  // The command may set variables; see command.h.
  Child(const std::vector<std::string>& command, const std::vector<const Descriptor*>& descriptors);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { kill(); }

  int pid() const { return pid_; }

  // False in a forked copy of the parent, which may neither wait for the child nor end it.
  bool is_ours() const;

  // Nothing if the child is still running after `seconds`.
  std::optional<Ending> ending(double seconds = 0);

  // As of the last call of ending().
  bool is_stopped() const { return stopped_; }

  void kill() noexcept;

 private:
  int pid_ = 0;
  int parent_ = 0;
  bool stopped_ = false;
  // Only Windows has these. The child, and all that it starts, end when the job is closed.
  Descriptor job_;
  Descriptor process_;
  std::optional<Ending> ending_;
};

int own_pid();

}  // namespace ferry::os
