#include "roles_support.h"

#include <chrono>
#include <cstdio>
#include <thread>

#include "os/environment.h"
#include "os/subordinate.h"
#include "support.h"
#include "worker_support.h"

namespace ferry::test {
namespace {

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

[[noreturn]] void wait_to_be_ended() {
  std::this_thread::sleep_for(std::chrono::minutes(2));
  std::_Exit(EXIT_FAILURE);
}

int64_t descend(int64_t depth) {
  volatile char frame[1024] = {};
  return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}

// Starts a worker, and a helper that never looks at a socket, as a busy reader does not. It prints
// their ids once both are at work.
[[noreturn]] void play_parent() {
  SquaringWorker worker;
  Player helper({"helper", cat({os::own_pid()})});
  if (worker.answers() && helper.next_line() == "ready") {
    say(cat({worker.supervisor.pid()}));
    say(cat({helper.child->pid()}));
  }
  wait_to_be_ended();
}

}  // namespace

int play(const std::vector<std::string>& words) {
  is_playing = true;
  const std::string& role = words.at(0);
  if (role == "parent") play_parent();
  if (role == "helper" && os::become_subordinate(std::stoi(words.at(1)), 2)) {
    say("ready");
    wait_to_be_ended();
  }
  if (role == "echo") {
    for (size_t i = 1; i < words.size(); ++i) say("<" + words[i] + ">");
    return 7;
  }
  if (role == "variables") {
    for (size_t i = 1; i < words.size(); ++i) say(os::variable(words[i].c_str()).value_or("unset"));
    return EXIT_SUCCESS;
  }
  os::on_fault([] { say("last words"); });
  if (role == "abort") std::abort();
  if (role == "overflow") descend(0);
  return EXIT_FAILURE;
}

Player::Player(const std::vector<std::string>& words, std::vector<std::string> variables) {
  auto [ours, theirs] = os::output_pair();
  output_ = std::move(ours);
  std::vector<std::string> command = std::move(variables);
  command.insert(command.end(), {test_program, std::string(kPlayOption)});
  command.insert(command.end(), words.begin(), words.end());
  child.emplace(command, std::vector<const os::Descriptor*>{&theirs, &theirs});
}

std::string Player::next_line() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  std::string line;
  while (std::chrono::steady_clock::now() < deadline) {
    char character = 0;
    const std::optional<size_t> count = os::receive_some(output_, &character, 1);
    if (!count) break;
    if (*count == 0) {
      os::wait_for({{&output_, false}}, 1);
    } else if (character == '\n') {
      return line;
    } else if (character != '\r') {
      line += character;
    }
  }
  return "";
}

}  // namespace ferry::test
