#include "support.h"
#include "worker/text_batches.h"

using namespace ferry;

TEST_CASE("text batches hold each text once, and spend little on padding") {
  std::mt19937 random(1);
  std::vector<text::Encoding> texts(2000);
  int64_t tokens = 0;
  for (text::Encoding& one : texts) {
    one.ids.resize(1 + random() % (1 + random() % 203));
    tokens += static_cast<int64_t>(one.ids.size());
  }
  texts[0].ids.resize(203);
  for (const int64_t most_padding : {0, 48}) {
    std::vector<int> uses(texts.size());
    int64_t padding = 0;
    bool fits = true;
    for (const worker::TextBatch& batch : worker::batches_of(
             texts.data(), texts.data() + texts.size(), {192, 10, most_padding, 0})) {
      const auto rows = static_cast<int64_t>(batch.texts.size());
      fits = fits && rows <= 10 && batch.length <= 203 && (rows == 1 || rows * batch.length <= 192);
      for (const text::Encoding* one : batch.texts) {
        ++uses[one - texts.data()];
        const int64_t spare = batch.length - static_cast<int64_t>(one->ids.size());
        fits = fits && spare >= 0;
        padding += spare;
      }
    }
    CHECK(fits);
    CHECK(uses == std::vector<int>(texts.size(), 1));
    CHECK(padding <= (most_padding == 0 ? 0 : tokens / 50));
  }
}
