// Reading a model of any format, through the table of importers.
#pragma once

#include "formats/source.h"

namespace ferry::formats {

// Tells formats apart by content. The model's tensors view the mapped files.
Model read_model(const Source& source);

// For a model that R holds in memory. One member of `description` has its layers, and that member's
// name tells the format.
Model read_described(const Json& description, const NamedTensors& arrays, const Source& source);

}  // namespace ferry::formats
