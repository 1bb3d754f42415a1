// Starting, watching and ending a child process, without ever blocking on it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/descriptor.h"

namespace ferry::os {

// Both are unknown (0 and -1) if another library reaped the child first.
struct Ending {
  int signal = 0;
  int status = -1;
};

// "SIGSEGV", or "signal 77".
std::string signal_name(int signal);

class Child {
 public:
  // The child gets `descriptors` as 1, 2, 3 and so on, and /dev/null as its input. It has its own
  // process group, so that the terminal's Ctrl-C reaches only the parent.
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
  std::optional<Ending> ending_;
};

int own_pid();

}  // namespace ferry::os
