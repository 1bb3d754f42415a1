// The layers that turn an encoder's states into logits, and what those logits mean.
#pragma once

#include "formats/huggingface/family.h"

namespace ferry::formats::huggingface {

// A head classifies each whole text or image, or each token.
enum class Head { none, example, token };

// The head that config.json's `architectures` names. Heads for pretraining count as none.
Head head_named_in(const Settings& config, const Family& family, const Builder& net);

// Ends the graph in `logits`, or in `last_hidden_state` if there is no head.
void add_head(Builder& net, Head head, const Family& family, const Encoded& encoded);

// Adds `classes`, and `link` or `outcome`, for a head that gives `count` scores.
void annotate_logits(const Settings& config, int64_t count, Json& annotations);

}  // namespace ferry::formats::huggingface
