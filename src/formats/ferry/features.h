// What a file lists in `ferry.requires`, so that an older ferry refuses it by name.
// docs/format.md has the table.
#pragma once

#include <set>

#include "core/graph.h"

namespace ferry::formats {

// Empty if ferry 0.1.0 could hold the graph.
std::set<std::string> features_of(const Graph& graph);

// Those that R's encoders put among the annotations, and then those of the graph.
std::vector<std::string> features_of(const Model& model);

// Whether ferry 0.1.0 has its operator.
bool is_in_first_release(const Node& node);

bool is_known_feature(std::string_view feature);

}  // namespace ferry::formats
