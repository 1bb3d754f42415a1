// The tokeniser of a Hugging Face folder, as a model's `text` annotation.
#pragma once

#include <functional>

#include "core/json.h"
#include "core/tensor.h"

namespace ferry::text {

// Gives a file of the folder, or nothing if there is none of that name.
using ReadFile = std::function<std::optional<Bytes>(const std::string& name)>;

// The annotation that docs/format.md describes, or null if the folder has neither tokenizer.json
// nor vocab.txt. `most_positions` is the number of tokens that the model can take, if that is
// known.
Json annotation_of_folder(const ReadFile& read, std::optional<int64_t> most_positions);

}  // namespace ferry::text
