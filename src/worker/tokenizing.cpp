#include "worker/tokenizing.h"

#include <algorithm>
#include <set>

#include "os/files.h"
#include "os/memory.h"
#include "text/folder.h"

namespace ferry::worker {
namespace {

void require_room(int64_t bytes, const runtime::Engine& engine) {
  constexpr int64_t kWorthAsking = 4 << 20;
  const int64_t needed = engine.memory_held() + bytes;
  if (bytes >= kWorthAsking && needed > engine.allowance())
    throw engine.shortage("Tokenising these texts", needed);
}

// At a token for every three bytes, and with the copies of a text that each thread works on.
int64_t bytes_to_encode(const std::vector<std::string_view>& texts, int64_t max_length,
                        int threads) {
  constexpr int64_t kPerText = 200, kPerToken = 14, kPerCharacter = 40;
  int64_t kept = 0;
  int64_t all = 0;
  int64_t longest = 0;
  for (const std::string_view text : texts) {
    const auto size = static_cast<int64_t>(text.size());
    kept += kPerText + kPerToken * std::min(size / 3, max_length);
    all += size;
    longest = std::max(longest, size);
  }
  return all + kept + kPerCharacter * std::min(longest * threads, all);
}

}  // namespace

void Tokenizers::add(const Json& annotation) {
  if (annotation.is_null()) return;
  definitions_.try_emplace(annotation.at("checksum").string(), annotation.at("tokenizer").string());
}

const text::Tokenizer& Tokenizers::get(const std::string& checksum) {
  if (latest_ && latest_checksum_ == checksum) return *latest_;
  const auto found = definitions_.find(checksum);
  if (found == definitions_.end()) fail(ErrorKind::crash, {"The worker lacks the tokeniser."});
  progress::set_phase("Reading the tokeniser");
  latest_checksum_ = checksum;
  return latest_.emplace(Json::parse(found->second));
}

int64_t Tokenizers::bytes() const {
  // For each byte of a definition. WordPiece, BPE and Unigram were measured at 10 to 15.
  constexpr int64_t kWhileBuilt = 15;
  size_t largest = 0;
  for (const auto& definition : definitions_) largest = std::max(largest, definition.second.size());
  return kWhileBuilt * static_cast<int64_t>(largest);
}

Json read_tokenizer(const Json& files) {
  progress::set_phase("Reading the tokeniser");
  const auto read = [&](const std::string& name) -> std::optional<Bytes> {
    if (files[name].is_null()) return std::nullopt;
    return os::map_whole(os::open_regular_file(files[name].string()));
  };
  Json annotation = text::annotation_of_folder(read, std::nullopt);
  if (annotation.is_null()) fail(ErrorKind::format, {"The file holds no tokeniser."});
  return annotation;
}

std::vector<text::Encoding> encode_attached(const text::Tokenizer& tokenizer, const Json& settings,
                                            bool keeps_origins, channel::Link& link,
                                            runtime::ThreadPool* pool,
                                            const runtime::Engine& engine) {
  progress::set_phase("Tokenising");
  const int64_t size = settings.at("bytes").integer();
  require_room(size, engine);
  const std::string bytes = channel::read_attachment(link, size);
  std::vector<std::string_view> texts = split(bytes, '\0');
  texts.pop_back();
  const text::Truncation truncation{settings.at("max_length").integer(),
                                    settings["keeps_end"].is_true()};
  runtime::ThreadPool alone(1);
  runtime::ThreadPool& threads = pool != nullptr ? *pool : alone;
  require_room(bytes_to_encode(texts, truncation.max_length, threads.size()), engine);

  const int64_t parts = settings["is_pair"].is_true() ? 2 : 1;
  std::vector<text::Encoding> encodings(texts.size() / parts);
  const auto count = static_cast<int64_t>(encodings.size());
  constexpr int64_t kOperationsPerByte = 200;
  const int64_t cost = kOperationsPerByte * (size / std::max<int64_t>(count, 1) + 1);
  threads.run_ranges(count, cost, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      text::Encoding found = tokenizer.encode(
          {texts.begin() + i * parts, texts.begin() + (i + 1) * parts}, truncation);
      if (!keeps_origins)
        found = {std::move(found.ids), std::move(found.types), {}, {}, found.is_truncated};
      encodings[i] = std::move(found);
    }
  });
  return encodings;
}

int64_t count_truncated(const std::vector<text::Encoding>& texts) {
  return std::count_if(texts.begin(), texts.end(),
                       [](const text::Encoding& one) { return one.is_truncated; });
}

Tensor token_table(const std::vector<text::Encoding>& texts) {
  constexpr int64_t kColumns = 6;
  int64_t count = 0;
  for (const text::Encoding& one : texts) count += static_cast<int64_t>(one.ids.size());
  Tensor table(DType::i64, {count, kColumns});
  auto* next = table.data<int64_t>();
  int64_t example = 0;
  for (const text::Encoding& one : texts) {
    ++example;
    for (size_t i = 0; i < one.ids.size(); ++i) {
      const int64_t row[kColumns] = {example,        one.ids[i],           one.types[i],
                                     one.sources[i], one.origins[i].start, one.origins[i].end};
      next = std::copy_n(row, kColumns, next);
    }
  }
  return table;
}

Json spellings_of(const text::Tokenizer& tokenizer, const std::vector<text::Encoding>& texts) {
  std::set<int64_t> ids;
  for (const text::Encoding& one : texts) ids.insert(one.ids.begin(), one.ids.end());
  Json tokens = Json::array();
  for (const int64_t id : ids) tokens.push(tokenizer.name_of(static_cast<int32_t>(id)));
  return Json::object({{"ids", Ints(ids.begin(), ids.end())}, {"tokens", tokens}});
}

}  // namespace ferry::worker
