// sentence-transformers' modules, which make one embedding of a text from its tokens' states.
#pragma once

#include "formats/huggingface/blocks.h"

namespace ferry::formats::huggingface {

class SentenceModules {
 public:
  // Reads modules.json, which a folder need not have.
  explicit SentenceModules(const Folder& folder);

  // Where the encoder's config, weights and tokeniser are.
  const Folder& encoder_folder() const { return encoder_folder_; }

  // Whether any module follows the encoder. If so, those take the place of its head.
  bool pools() const { return !modules_.empty(); }

  // What is put before each text. It is usually empty.
  std::string prompt() const;

  // Ends the graph in `sentence_embedding`. The states' width is kOpenSize if it is not known.
  void add_to(Builder& net, Features states, const Value& mask) const;

 private:
  struct Module {
    std::string kind;
    std::string path;
  };

  Folder folder_;
  Folder encoder_folder_;
  Settings config_;
  std::vector<Module> modules_;
};

}  // namespace ferry::formats::huggingface
