// A child's command may start with words such as "NAME=value", as in a shell.
#pragma once

#include <string>
#include <vector>

namespace ferry::os {

struct Command {
  // `inherited` are this process's variables, each as "NAME=value".
  Command(const std::vector<std::string>& words, const std::vector<std::string>& inherited);

  std::vector<std::string> arguments;  // from the program on
  std::vector<std::string> variables;  // all that the child gets
};

}  // namespace ferry::os
