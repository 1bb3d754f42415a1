#include "worker/text_batches.h"

#include <algorithm>

namespace ferry::worker {
namespace {

int64_t tokens_in(const text::Encoding* text) { return static_cast<int64_t>(text->ids.size()); }

// Each length needs a plan of its own, so long texts share lengths that are up to 3% too long.
int64_t shared_length(int64_t length) {
  int64_t step = 1;
  while (64 * step < length) step *= 2;
  return round_up(length, step);
}

}  // namespace

std::vector<TextBatch> batches_of(const text::Encoding* first, const text::Encoding* last,
                                  const TextBatching& batching) {
  std::vector<const text::Encoding*> order;
  for (; first != last; ++first) {
    if (!first->ids.empty()) order.push_back(first);
  }
  std::stable_sort(order.begin(), order.end(),
                   [](const auto* a, const auto* b) { return tokens_in(a) > tokens_in(b); });
  std::vector<TextBatch> batches;
  for (auto next = order.begin(); next != order.end();) {
    const int64_t own = tokens_in(*next);
    // The model may have no more positions than the longest text needs.
    const int64_t open =
        batching.most_padding == 0 ? own : std::min(shared_length(own), tokens_in(order[0]));
    TextBatch& batch = batches.emplace_back(
        TextBatch{{}, batching.fixed_length > 0 ? batching.fixed_length : open});
    const int64_t rows = std::clamp<int64_t>(batching.tokens / batch.length, 1, batching.most_rows);
    const auto end = next + std::min<int64_t>(rows, order.end() - next);
    for (int64_t padding = 0; next != end; ++next) {
      padding += batching.fixed_length > 0 ? 0 : own - tokens_in(*next);
      if (padding > batching.most_padding) break;
      batch.texts.push_back(*next);
    }
  }
  return batches;
}

}  // namespace ferry::worker
