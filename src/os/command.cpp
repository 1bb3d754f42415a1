#include "os/command.h"

#include <algorithm>

#include "core/error.h"

namespace ferry::os {
namespace {

// With its "=". Empty if the word sets no variable.
std::string_view variable_set_by(std::string_view word) {
  const size_t end = word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
  return end != std::string_view::npos && word[end] == '=' ? word.substr(0, end + 1) : "";
}

}  // namespace

Command::Command(const std::vector<std::string>& words, const std::vector<std::string>& inherited) {
  const auto program = std::find_if(words.begin(), words.end(), [](const std::string& word) {
    return variable_set_by(word).empty();
  });
  if (program == words.end()) fail(ErrorKind::crash, {"A command names no program."});
  arguments.assign(program, words.end());
  variables.assign(words.begin(), program);
  for (const std::string& entry : inherited) {
    const auto replaces = [&](const std::string& word) {
      return starts_with(entry, variable_set_by(word));
    };
    if (std::none_of(words.begin(), program, replaces)) variables.push_back(entry);
  }
}

}  // namespace ferry::os
