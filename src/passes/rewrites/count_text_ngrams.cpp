// A tokeniser's lists are as long as the batch's longest, so the rest of the model could be planned
// only as it ran, and its rows never proved independent. Where the tokens are only counted, one
// operator goes from texts to counts.
#include <algorithm>

#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

// The node that makes `reader`'s first input, if it is an `op`.
const Node* feeding(const Graph& before, const Node& reader, std::string_view op) {
  const auto maker =
      std::find_if(before.nodes.rbegin(), before.nodes.rend(),
                   [&](const Node& node) { return node.outputs[0] == reader.inputs[0]; });
  return maker != before.nodes.rend() && maker->op == op ? &*maker : nullptr;
}

std::optional<Patch> count_text_ngrams(const NodeSite& site) {
  const Node& counter = site.call.node;
  const Node* flatten = feeding(site.before, counter, "Flatten");
  if (!counter.has("pool_strings") || counter.has("pool_int64s") ||
      (flatten != nullptr && flatten->integer("axis", 1) != 1))
    return std::nullopt;
  const Node* tokenizer =
      feeding(site.before, flatten != nullptr ? *flatten : counter, "com.microsoft.Tokenizer");
  if (tokenizer == nullptr) return std::nullopt;
  Node joined{counter.name, "ferry.TextNgrams", 1, {}, counter.outputs, counter.attributes};
  for (const Node* step : {tokenizer, feeding(site.before, *tokenizer, "StringNormalizer")}) {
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
