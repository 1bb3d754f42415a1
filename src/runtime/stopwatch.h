#pragma once

#include <chrono>
#include <map>

#include "core/graph.h"

namespace ferry::runtime {

// Adds up the time that each layer takes.
class Stopwatch {
 public:
  // Charges the time since the last lap to `node`. Null stands for moving data.
  void lap(const Node* node) {
    const auto now = std::chrono::steady_clock::now();
    seconds_[key_of(node)] += std::chrono::duration<double>(now - last_).count();
    last_ = now;
  }

  void restart() { last_ = std::chrono::steady_clock::now(); }

  // Takes in the times of one of `threads` that ran side by side.
  void add_share(const Stopwatch& other, int threads) {
    for (const auto& [key, seconds] : other.seconds_) seconds_[key] += seconds / threads;
  }

  double seconds_for(const Node* node) const {
    const auto found = seconds_.find(key_of(node));
    return found != seconds_.end() ? found->second : 0;
  }

 private:
  // Not the node's address, since each plan has its own copy of the nodes of an expansion.
  static std::vector<std::string> key_of(const Node* node) {
    return node != nullptr ? node->outputs : std::vector<std::string>();
  }

  std::map<std::vector<std::string>, double> seconds_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace ferry::runtime
