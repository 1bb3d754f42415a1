// Follows the examples through a program, by its operators' traits, to tell whether each answer
// depends on its own example alone.
#pragma once

#include "passes/program.h"

namespace ferry::passes {

struct Proof {
  enum class Verdict { independent, unknown, mixed };

  Verdict verdict = Verdict::independent;
  std::string reason;  // a sentence that names the layer, unless they are independent

  bool holds() const { return verdict == Verdict::independent; }
};

// A program, and how many examples it was specialised for.
struct Batched {
  const Program& program;
  int64_t batch;
};

// The proof holds if both programs apply one and the same function to each example, and give the
// results in order on the first axis. It says nothing of other batch sizes. `base` must have at
// least two examples, and may be its own `twin`. Inputs that are `shared` have no axis of examples.
Proof prove_rows(const Batched& base, const Batched& twin, const std::vector<bool>& shared);

// Whether they have the same layers, as they do unless an If depends on the batch.
bool take_same_branches(const Program& a, const Program& b);

}  // namespace ferry::passes
