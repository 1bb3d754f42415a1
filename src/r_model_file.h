// A model's bytes as a raw vector that lives off R's heap, in a sealed memory file.
#pragma once

#include <Rcpp/Lightest>

#include "os/descriptor.h"

namespace ferry::bridge {

// `file` must be sealed.
Rcpp::RObject wrap_model_file(os::Descriptor file);

os::Descriptor sealed_file_of(SEXP bytes);

// Null for an ordinary raw vector, which is what version 2 of R's serialisation leaves.
const os::Descriptor* model_file_of(SEXP bytes);

}  // namespace ferry::bridge
