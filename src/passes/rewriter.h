// Applies rewrites. At each place, the first whose pattern and condition hold is the one that
// fires.
#pragma once

#include "passes/rewrite.h"

namespace ferry::passes {

// Goes through the graph's nodes in order, and again until no rewrite fires. Outputs keep their
// order, but may change their names.
Tally rewrite_graph(Graph& graph, const Rewrites& rewrites);

// Starts with an empty epilogue for operation `head`, and lets it grow until no rewrite fires.
// `taken` marks the operations, counted from the segment's first, that another epilogue has.
Epilogue grow_epilogue(const Segment& segment, size_t head, size_t channel_axis,
                       const std::vector<bool>& taken, const Rewrites& rewrites);

struct FoundGroup {
  const Rewrite* rewrite;
  Group group;
};

std::optional<FoundGroup> find_group(const GroupSite& site, const Rewrites& rewrites);

// Nothing if no rewrite gives the site's gradient.
std::optional<Graph> rewrite_backwards(const GradientSite& site, const Rewrites& rewrites,
                                       Tally& tally);

}  // namespace ferry::passes
