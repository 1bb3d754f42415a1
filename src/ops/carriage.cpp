#include "ops/carriage.h"

#include <algorithm>
#include <numeric>

namespace ferry::ops {

Ints last_axes(size_t own, size_t rank) {
  Ints labels(own, kUnknown);
  if (own <= rank) std::iota(labels.begin(), labels.end(), static_cast<int64_t>(rank - own));
  return labels;
}

Ints axes_but(const std::vector<bool>& marked, int64_t label) {
  Ints labels = first_axes(marked.size());
  for (size_t i = 0; i < marked.size(); ++i) labels[i] = marked[i] ? label : labels[i];
  return labels;
}

Ints axes_but(size_t rank, int64_t axis, int64_t label) {
  return axes_but(axis_mask({axis}, static_cast<int64_t>(rank)), label);
}

Carriage elementwise(const Call& call, size_t rank) {
  Carriage carriage{{}, std::vector(call.node.outputs.size(), first_axes(rank))};
  for (const Tensor& input : call.inputs)
    carriage.inputs.push_back(last_axes(input.shape().size(), rank));
  return carriage;
}

Carriage keeping_axes(Ints input) {
  const Ints output = first_axes(input.size());
  return {{std::move(input)}, {output}};
}

Carriage reducing(const std::vector<bool>& marked, size_t rank) {
  const Ints input = axes_but(marked, kCombined);
  Ints output = input;
  if (rank < input.size())
    output.erase(std::remove(output.begin(), output.end(), kCombined), output.end());
  return {{input}, {output}};
}

Carriage combining(size_t rank, int64_t axis) {
  return keeping_axes(axes_but(rank, axis, kCombined));
}

}  // namespace ferry::ops
