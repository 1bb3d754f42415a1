// Plans and the channel know only tensors. So a port that is a sequence, or optional, becomes two:
//
//   values  in the port's place: the elements of all its tensors, one tensor after another
//   layout  after all the ports: 0 if it is absent, and else 1, and each tensor's rank and sizes
#pragma once

#include "core/graph.h"

namespace ferry::passes {

bool has_plain_ports(const Graph& graph);
Graph with_plain_ports(Graph graph);

}  // namespace ferry::passes
