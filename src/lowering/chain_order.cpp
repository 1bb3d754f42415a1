#include "lowering/chain_order.h"

#include <algorithm>

namespace ferry::lowering {
namespace {

bool is_stretched(const View& view) {
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] == 0) return true;
  }
  return false;
}

}  // namespace

size_t innermost_axis(const Shape& shape, const Order& order) {
  const auto axis =
      std::find_if(order.rbegin(), order.rend(), [&](auto a) { return shape[a] > 1; });
  return axis == order.rend() ? shape.size() : *axis;
}

Order chain_order(Lowering& lowering, const passes::Chain& chain) {
  const Order plain = row_major(chain.shape.size());
  std::optional<Order> chosen;
  for (const ValueId id : chain.inputs) {
    if (lowering.tensor(id).has_data()) continue;
    const View view = lowering.view(id).broadcast(chain.shape);
    if (is_stretched(view)) continue;
    Order order = view.order();
    if (innermost_axis(chain.shape, order) != innermost_axis(chain.shape, plain)) return order;
    if (!chosen || view.is_dense(plain)) chosen = view.is_dense(plain) ? plain : order;
  }
  return chosen.value_or(plain);
}

}  // namespace ferry::lowering
