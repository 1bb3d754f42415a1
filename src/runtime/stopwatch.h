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
    seconds_[node] += std::chrono::duration<double>(now - last_).count();
    last_ = now;
  }

  void restart() { last_ = std::chrono::steady_clock::now(); }

  // Takes in the times of one of `threads` that ran side by side.
  void add_share(const Stopwatch& other, int threads) {
    for (const auto& [node, seconds] : other.seconds_) seconds_[node] += seconds / threads;
  }

  double seconds_for(const Node* node) const {
    return seconds_.count(node) > 0 ? seconds_.at(node) : 0;
  }

 private:
  std::map<const Node*, double> seconds_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace ferry::runtime
