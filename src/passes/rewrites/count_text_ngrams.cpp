// A tokeniser's lists are as long as the batch's longest, so the rest of the model could be planned
// only as it ran, and its rows never proved independent. Where the tokens are only counted, one
// operator goes from texts to counts.
#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

std::optional<Patch> count_text_ngrams(const NodeSite& site) {
  const Node& counter = site.call.node;
  const Node* flatten = site.maker(counter.inputs[0], "Flatten");
  if (!counter.has("pool_strings") || counter.has("pool_int64s") ||
      (flatten != nullptr && flatten->integer("axis", 1) != 1))
    return std::nullopt;
  const Node* tokenizer =
      site.maker((flatten != nullptr ? *flatten : counter).inputs[0], "com.microsoft.Tokenizer");
  if (tokenizer == nullptr) return std::nullopt;
  Node joined{counter.name, "ferry.TextNgrams", 1, {}, counter.outputs, counter.attributes};
  for (const Node* step : {tokenizer, site.maker(tokenizer->inputs[0], "StringNormalizer")}) {
    if (step == nullptr) continue;
    joined.inputs = step->inputs;
    joined.attributes.insert(step->attributes.begin(), step->attributes.end());
  }
  return Patch{{std::move(joined)}};
}

}  // namespace

extern const Rewrite kCountTextNgrams{"count_text_ngrams",
                                      "Counted a text's n-grams without listing its tokens",
                                      "TfIdfVectorizer", count_text_ngrams};

}  // namespace ferry::passes
