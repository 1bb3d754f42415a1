// Giving a model a last layer for other classes, or another number of outcomes.
#pragma once

#include "training/tail.h"

namespace ferry::training {

// The lineage's graph with its last dense layer made anew, with weights of zero. If its output
// comes from no such layer, one is added, which for a text's tokens reads the first. With
// `keeps_link`, an output of probabilities stays one. The caller checks that the result suits the
// target.
Graph with_new_head(const Lineage& lineage, const Tail& tail, const Target& target, bool keeps_link,
                    bool takes_text);

}  // namespace ferry::training
