// Making a model fit for other engines, which want more declared than ferry does.
#pragma once

#include "core/graph.h"

namespace ferry::passes {

// Every port gets a type and a rank, and scaling becomes leading nodes. `shapes` are inputs that
// suit the model, if any are known; an input error asks for them if they are needed.
// `first_axis_is_open` says that they have a batch of examples, of any size.
Model for_export(Model model, const std::optional<std::vector<Shape>>& shapes,
                 bool first_axis_is_open);

}  // namespace ferry::passes
