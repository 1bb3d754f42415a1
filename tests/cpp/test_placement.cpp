#include <numeric>

#include "runtime/placement.h"
#include "support.h"

using namespace ferry;
using namespace ferry::runtime;

namespace {

constexpr int64_t kMiB = 1 << 20;

// Each row takes 10 MiB besides the layers' weights.
Demand demand_of(const Ints& weights) {
  const auto total = [weights](LayerRange layers) {
    return std::accumulate(weights.begin() + layers.first, weights.begin() + layers.last,
                           int64_t{0});
  };
  return {weights.size(), 1, 64,
          [=](LayerRange layers, int64_t batch) { return kMiB * (total(layers) + 10 * batch); },
          [=](LayerRange layers) { return total(layers) > 0; }};
}

Gpu gpu_with_room_for(int64_t mebibytes, const char* status = "ready") {
  return {0, "", 80, 0, with_margin(mebibytes * kMiB) + 1, {status, "", ""}};
}

}  // namespace

TEST_CASE("placement takes the usable GPU with the most free memory") {
  const std::vector gpus{gpu_with_room_for(2000), gpu_with_room_for(9000, "architecture"),
                         gpu_with_room_for(3000, "compiling"), gpu_with_room_for(3000)};
  const Decision decision = decide_placement(demand_of({100, 200}), gpus);
  CHECK(decision.gpu == &gpus[2]);
  CHECK(decision.is_whole);
  CHECK(decision.batch == 64);
  CHECK(decide_placement(demand_of({1}), {gpus[1]}).gpu == nullptr);
  CHECK(decide_placement(demand_of({1}), {}).gpu == nullptr);
}

TEST_CASE("placement gives up the batch, then layers, then the GPU") {
  const auto outcome = [](const Ints& weights, int64_t room) {
    const Decision decision = decide_placement(demand_of(weights), {gpu_with_room_for(room)});
    return cat({decision.layers.first, "-", decision.layers.last, " x",
                decision.layers.size() > 0 ? decision.batch : 0});
  };
  const Ints weights{100, 100, 300, 500};
  CHECK(outcome(weights, 1640) == "0-4 x64");
  CHECK(outcome(weights, 1639) == "0-4 x32");
  CHECK(outcome(weights, 1010) == "0-4 x1");
  CHECK(outcome(weights, 1009) == "0-3 x32");
  CHECK(outcome(weights, 215) == "0-2 x1");
  CHECK(outcome(weights, 109) == "0-0 x0");
  CHECK(outcome({5000, 10, 10}, 100) == "1-3 x8");
  CHECK(outcome({5000, 0, 0}, 100) == "0-0 x0");
}
