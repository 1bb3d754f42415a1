// Where a model should run: a pure function of its needs and a list of GPUs.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ferry::runtime {

// How a device stands, or why work went where it did. ferry_devices() documents the statuses.
struct Finding {
  std::string status = "ready";
  std::string reason;
  std::string remedy;
};

struct Gpu {
  int index = 0;
  std::string name;
  int capability = 0;  // 10 x major + minor
  int64_t total_bytes = -1;
  int64_t free_bytes = -1;  // once a process has started on it
  Finding finding;
  int64_t host_bytes = 0;  // what its libraries take of the host's memory

  bool is_usable() const { return finding.status == "ready" || finding.status == "compiling"; }
  std::string id() const { return "gpu:" + std::to_string(index); }
  // "gpu:0 (Tesla T4)"
  std::string title() const { return name.empty() ? id() : id() + " (" + name + ")"; }
};

Finding too_small(const Gpu& gpu, std::string_view what, int64_t needed);

// The nodes [first, last) of a graph.
struct LayerRange {
  size_t first = 0;
  size_t last = 0;

  size_t size() const { return last - first; }
  bool operator==(const LayerRange& other) const {
    return first == other.first && last == other.last;
  }
};

struct Demand {
  size_t layers = 0;
  int64_t least_batch = 1;
  int64_t wanted_batch = 1;
  std::function<int64_t(LayerRange, int64_t batch)> device_bytes;
  // A share of the layers that has none is not worth the copies.
  std::function<bool(LayerRange)> has_weights;
};

struct Decision {
  const Gpu* gpu = nullptr;  // the one that was considered; null if none is usable
  LayerRange layers;         // that go to it, which may be none
  int64_t batch = 0;
  bool is_whole = false;
};

// Leaves room for kernels that load at their first use, and for the allocator's waste.
int64_t with_margin(int64_t planned_bytes);

// The most that a plan may take of this much free memory.
int64_t without_margin(int64_t free_bytes);

// The usable GPU with the most free memory, or null.
const Gpu* roomiest(const std::vector<Gpu>& gpus);

// Takes the roomiest GPU. On it, in order of preference: the wanted batch;
// a smaller one; as many of the first or of the last layers as fit; nothing.
Decision decide_placement(const Demand& demand, const std::vector<Gpu>& gpus);

}  // namespace ferry::runtime
