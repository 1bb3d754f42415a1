// PyTorch's default initialisation.
#include <cmath>

#include "core/noise.h"
#include "core/progress.h"
#include "training/weights.h"

namespace ferry::training {
namespace {

double fresh_value(Role role, double bound, const noise::Draw& draw, int64_t element) {
  constexpr double kPositionSpread = 0.02;  // PyTorch has no default; this is ViT's and BERT's
  constexpr double kFirstSlope = 0.25;
  switch (role) {
    case Role::kernel:
    case Role::bias:
    case Role::recurrent: return (2 * draw.uniform(element) - 1) * bound;
    case Role::embedding: return draw.normal(element);
    case Role::position: return kPositionSpread * draw.normal(element);
    case Role::slope: return kFirstSlope;
    case Role::scale:
    case Role::variance: return 1;
    default: return 0;
  }
}

}  // namespace

Tensor fresh_values(const Weight& weight, const TensorType& type) {
  const noise::Draw draw(weight.name, type.shape);
  const double bound = 1 / std::sqrt(static_cast<double>(std::max<int64_t>(weight.fan_in, 1)));
  const Tensor values(DType::f32, type.shape);
  for (int64_t i = 0; i < values.count(); ++i) {
    const bool is_padding = weight.padding_row >= 0 && i / type.shape[1] == weight.padding_row;
    values.data<float>()[i] =
        is_padding ? 0 : static_cast<float>(fresh_value(weight.role, bound, draw, i));
    if (i % (1 << 20) == 0) progress::beat();
  }
  return values.converted(type.dtype);
}

}  // namespace ferry::training
