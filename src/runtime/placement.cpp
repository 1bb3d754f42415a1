#include "runtime/placement.h"

#include <algorithm>

#include "core/text.h"

namespace ferry::runtime {
namespace {

constexpr int64_t kFixedMargin = 128 << 20;
constexpr int64_t kMarginShare = 20;  // and a twentieth of the plan

}  // namespace

int64_t with_margin(int64_t planned_bytes) {
  return planned_bytes + planned_bytes / kMarginShare + kFixedMargin;
}

int64_t without_margin(int64_t free_bytes) {
  return std::max<int64_t>(free_bytes - kFixedMargin, 0) * kMarginShare / (kMarginShare + 1);
}

Finding too_small(const Gpu& gpu, std::string_view what, int64_t needed) {
  return {"memory",
          cat({gpu.title(), " has too little memory: ", format_bytes(gpu.free_bytes),
               " is free, and ", what, " needs ", format_bytes(needed), "."}),
          "End other programs that use the GPU, or choose a larger one with `ferry_plan(model, "
          "instance = \"all\")`."};
}

const Gpu* roomiest(const std::vector<Gpu>& gpus) {
  const Gpu* best = nullptr;
  for (const Gpu& gpu : gpus) {
    if (gpu.is_usable() && (best == nullptr || gpu.free_bytes > best->free_bytes)) best = &gpu;
  }
  return best;
}

Decision decide_placement(const Demand& demand, const std::vector<Gpu>& gpus) {
  Decision decision;
  decision.gpu = roomiest(gpus);
  if (decision.gpu == nullptr) return decision;
  const auto fits = [&](LayerRange layers, int64_t batch) {
    return demand.device_bytes(layers, batch) <= without_margin(decision.gpu->free_bytes);
  };
  decision.is_whole = fits({0, demand.layers}, demand.least_batch);
  if (decision.is_whole) decision.layers = {0, demand.layers};
  // The last layers matter where the first is too large alone, as a table of embeddings may be.
  for (const bool from_end : {false, true}) {
    const auto range_of = [&](size_t count) {
      return from_end ? LayerRange{demand.layers - count, demand.layers} : LayerRange{0, count};
    };
    size_t most = decision.layers.size();
    for (size_t too_many = demand.layers; most + 1 < too_many;) {
      const size_t count = (most + too_many) / 2;
      (fits(range_of(count), demand.least_batch) ? most : too_many) = count;
    }
    if (most > decision.layers.size() && demand.has_weights(range_of(most)))
      decision.layers = range_of(most);
  }
  decision.batch = demand.wanted_batch;
  while (decision.batch > demand.least_batch && !fits(decision.layers, decision.batch))
    decision.batch /= 2;
  decision.batch = std::max(decision.batch, demand.least_batch);
  return decision;
}

}  // namespace ferry::runtime
