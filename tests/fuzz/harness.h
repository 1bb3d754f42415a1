// What the fuzz targets share.
#pragma once

#include "core/error.h"
#include "core/graph.h"

namespace ferry::fuzz {

template <class Body>
void allowing_errors(Body body) {
  try {
    body();
  } catch (const Error&) {
    // A refusal is the right outcome for most inputs.
  }
}

// Aligned as a mapped file is, and of exactly the right size, so that ASan sees any overrun.
Bytes owned_copy(std::string_view bytes);

// Takes a parsed model as far as the worker would: saved, simplified, planned and run.
void exercise(Model model);

}  // namespace ferry::fuzz
