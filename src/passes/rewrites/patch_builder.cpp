#include "passes/rewrites/patch_builder.h"

#include <cstring>

namespace ferry::passes {

std::string PatchBuilder::next_name() {
  return site_.unused_name(cat({site_.call.node.shown_name(), "/", ++names_}));
}

std::string PatchBuilder::step(const char* op, std::vector<std::string> inputs,
                               Attributes attributes) {
  std::string name = next_name();
  patch_.nodes.push_back(
      {name, op, site_.call.node.opset, std::move(inputs), {name}, std::move(attributes)});
  return name;
}

std::string PatchBuilder::weight(std::string name, Tensor value) {
  for (; site_.unused_name(name) != name; name += '_') {
    const Tensor* other = site_.weight(name);
    if (other != nullptr && other->dtype() == value.dtype() && other->shape() == value.shape() &&
        std::memcmp(other->data(), value.data(), value.bytes()) == 0)
      return name;
  }
  patch_.weights[name] = std::move(value);
  return name;
}

Patch PatchBuilder::finish() {
  patch_.nodes.back().name = site_.call.node.name;
  patch_.nodes.back().outputs = site_.call.node.outputs;
  return std::move(patch_);
}

Patch PatchBuilder::finish(Node last) {
  patch_.nodes.push_back(std::move(last));
  return finish();
}

}  // namespace ferry::passes
