// Windows for spectra. Each is a sum of cosines.
#include <cmath>

#include "ops/composite/families.h"
#include "ops/type_setting.h"

namespace ferry::ops::composite {
namespace {

Values cosine_sum(const Call& call, Expansion& e, const std::vector<double>& weights) {
  const Ints size = call.list("", 0).value_or(Ints{});
  if (size.size() != 1 || size[0] < 0) misfit({"Its size must be one number, from 0 up."});
  const auto period =
      static_cast<double>(size[0] - (call.node.integer("periodic", 1) != 0 ? 0 : 1));
  const Value steps = e.counting(size[0], DType::f64);
  Value sum = e.real(weights[0]);
  for (size_t i = 1; i < weights.size(); ++i) {
    const Value angles = e.scaled(steps, 2 * M_PI * static_cast<double>(i) / period);
    sum = e.plus(sum, e.scaled(e.step("Cos", {angles}), weights[i]));
  }
  return {e.cast(sum, type_setting(call.node, "output_datatype", DType::f32))};
}

Values expand_hamming(const Call& call, Expansion& e) {
  const bool is_rounded = call.node.opset >= 29;
  return cosine_sum(call, e,
                    {call.node.real("alpha", is_rounded ? 0.54 : 25.0 / 46),
                     -call.node.real("beta", is_rounded ? 0.46 : 21.0 / 46)});
}

}  // namespace

void declare_windows(Table& table) {
  table.push_back(expanded("BlackmanWindow", 17, {1, 1}, "output_datatype periodic",
                           [](const Call& call, Expansion& e) {
                             return cosine_sum(call, e, {0.42, -0.5, 0.08});
                           }));
  table.push_back(
      expanded("HammingWindow", 17, {1, 1}, "alpha beta output_datatype periodic", expand_hamming));
  table.push_back(expanded("HannWindow", 17, {1, 1}, "output_datatype periodic",
                           [](const Call& call, Expansion& e) {
                             return cosine_sum(call, e, {0.5, -0.5});
                           }));
}

}  // namespace ferry::ops::composite
