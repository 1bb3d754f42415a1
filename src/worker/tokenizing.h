// The tokenisers that a worker knows, and their work on the texts that come with a command.
#pragma once

#include "channel/attachment.h"
#include "runtime/engine.h"
#include "runtime/thread_pool.h"
#include "text/tokenizer.h"

namespace ferry::worker {

// Each is known by its annotation's checksum, so that commands need not carry it.
class Tokenizers {
 public:
  // Takes the `tokenizer` and `checksum` of an annotation, which may be null.
  void add(const Json& annotation);

  // Only the latest stays built.
  const text::Tokenizer& get(const std::string& checksum);

  // About the most memory that they take, with one of them built.
  int64_t bytes() const;

 private:
  std::map<std::string, std::string> definitions_;
  std::optional<text::Tokenizer> latest_;
  std::string latest_checksum_;
};

// The annotation for a tokeniser whose `files` are paths, by their names in a folder.
Json read_tokenizer(const Json& files);

// Reads the texts that are attached to a command, whose `text` member is `settings`. Each ends with
// a zero, and those of a pair are neighbours. Origins and sources are kept only if asked for.
// Gives a memory error if they would not fit beside what the `engine` holds.
std::vector<text::Encoding> encode_attached(const text::Tokenizer& tokenizer, const Json& settings,
                                            bool keeps_origins, channel::Link& link,
                                            runtime::ThreadPool* pool,
                                            const runtime::Engine& engine);

int64_t count_truncated(const std::vector<text::Encoding>& texts);

// A row for each token: its example (from 1), id, type, source, start and end.
Tensor token_table(const std::vector<text::Encoding>& texts);

// The distinct `ids` of the texts, and their `tokens`.
Json spellings_of(const text::Tokenizer& tokenizer, const std::vector<text::Encoding>& texts);

}  // namespace ferry::worker
