#include "cpu/rules.h"

namespace ferry::cpu {

bool has_constant_weights(const ops::Call& call, std::string_view op) {
  return call.node.op == op && call.constant_from(1);
}

std::vector<double> fused_bias(const ops::Call& call, double factor,
                               const ops::ChannelAffine& affine) {
  std::vector<double> bias = affine.shift;
  if (!call.has(2) || factor == 0) return bias;
  const std::vector<double> own = call.inputs[2].to_reals();
  for (size_t i = 0; i < bias.size(); ++i)
    bias[i] += factor * own[i % own.size()] * affine.scale[i];
  return bias;
}

std::pair<ops::WindowAxis, ops::WindowAxis> planar_window(const ops::Call& call) {
  const ops::Window window = ops::window_of(call);
  return {window.axes.size() == 2 ? window.axes[0] : ops::WindowAxis{}, window.axes.back()};
}

}  // namespace ferry::cpu
