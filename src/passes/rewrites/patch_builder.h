// For a rewrite that writes several nodes and weights in the place of one node.
#pragma once

#include "passes/rewrite.h"

namespace ferry::passes {

class PatchBuilder {
 public:
  explicit PatchBuilder(const NodeSite& site) : site_(site) {}

  // A node with one output, in the opset of the one that is replaced.
  std::string step(const char* op, std::vector<std::string> inputs, Attributes attributes = {});

  // If the graph has the very same weight under this name, it is shared.
  std::string weight(std::string name, Tensor value);
  std::string weight(Tensor value) { return weight(next_name(), std::move(value)); }

  // The last step takes the name and the output of the node that is replaced.
  Patch finish();
  Patch finish(Node last);

 private:
  std::string next_name();

  const NodeSite& site_;
  Patch patch_;
  int names_ = 0;
};

}  // namespace ferry::passes
