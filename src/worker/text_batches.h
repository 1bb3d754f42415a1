// Dividing texts into batches of like length, so that little work goes on padding.
#pragma once

#include "worker/text_model.h"

namespace ferry::worker {

struct TextBatching {
  int64_t tokens;  // in a batch, unless one text has more
  int64_t most_rows;
  int64_t most_padding;  // in a batch: the tokens that cost as much as starting another
  int64_t fixed_length;  // 0 if any will do
};

// Longest first. Texts that have no tokens are left out.
std::vector<TextBatch> batches_of(const text::Encoding* first, const text::Encoding* last,
                                  const TextBatching& batching);

}  // namespace ferry::worker
