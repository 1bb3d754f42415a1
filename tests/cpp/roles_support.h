// The test program can also play a part in a test, as a process of its own.
#pragma once

#include "os/child.h"

namespace ferry::test {

// main() sets this.
inline std::string test_program;

constexpr std::string_view kPlayOption = "--play";

// Plays the role that the first word names, and gives the exit status.
int play(const std::vector<std::string>& words);

// A process that plays a role, and what it prints.
class Player {
 public:
  explicit Player(const std::vector<std::string>& words, std::vector<std::string> variables = {});

  // Empty if the process ends first, or a minute passes.
  std::string next_line();

  std::optional<os::Child> child;

 private:
  os::Descriptor output_;
};

}  // namespace ferry::test
