#include "lowering/lowering.h"

#include <algorithm>

#include "core/strided.h"

namespace ferry::lowering {

void Lowering::lower(const std::vector<FusedOperation>& operations,
                     const std::function<void(const FusedOperation&)>& apply_rule) {
  const auto has_elements = [&](ValueId id) { return tensor(id).count() > 0; };
  for (const FusedOperation& fused : operations) {
    operation_ = &fused.operation;
    executable_.add_layer(fused);
    const std::vector<ValueId> results = fused.results();
    if (std::any_of(results.begin(), results.end(), has_elements)) {
      in_layer(fused.operation.label, [&] { apply_rule(fused); });
    } else {
      for (const ValueId id : results) output(id, row_major(tensor(id).shape().size()));
    }
    for (const ValueId id : results) {
      if (segment_.exports(id)) export_value(id);
    }
  }
}

Layout Lowering::layout_of(ValueId id) const {
  const auto found = copies_.find(id);
  return found == copies_.end() ? Layout::plain : found->second.front().layout();
}

View Lowering::view(ValueId id) {
  if (copies_.count(id) == 0) define(id, bring_in(id));
  return copies_[id].front();
}

View Lowering::dense(ValueId id, const Order& order) {
  if (tensor(id).has_data()) return constant(id, order);
  const View made = view(id);
  for (const View& each : copies_[id]) {
    if (each.is_dense(order)) return dense(each, order);
  }
  return copies_[id].emplace_back(copied(made, order));
}

View Lowering::dense(const View& view, const Order& order) {
  if (!view.is_dense(order)) return copied(view, order);
  // An axis of size 1 may have had any stride.
  return view.select({view.shape, dense_strides(view.shape, order)});
}

BufferId Lowering::buffer_with(ValueId id, const Order& order) {
  const View made = view(id);
  for (const View& each : copies_[id]) {
    if (each.offset == 0 && each.is_dense(order)) return each.buffer;
  }
  return copies_[id].emplace_back(copied(made, order)).buffer;
}

View Lowering::temporary(DType type, const Shape& shape, const Order& order) {
  return dense_view(buffers_.add_temporary(type, element_count(shape)), shape, order);
}

View Lowering::output(ValueId id, const Order& order) {
  define(id, temporary(type_of(id), tensor(id).shape(), order));
  return view(id);
}

View Lowering::dense_view(BufferId buffer, const Shape& shape, const Order& order) const {
  return {{shape, dense_strides(shape, order)}, buffers_[buffer].type, buffer, {}};
}

// A value from outside the segment: an input or a constant.
View Lowering::bring_in(ValueId id) {
  const Tensor& value = tensor(id);
  const Order order = row_major(value.shape().size());
  if (!value.has_data())
    return dense_view(buffers_.add_input(id, type_of(id), value.count()), value.shape(), order);
  if (value.count() == 1 && takes_numbers())
    return {{value.shape(), Ints(order.size(), 0)}, type_of(id), kNoBuffer, value};
  return constant(id, order);
}

View Lowering::constant(ValueId id, const Order& order) {
  const Tensor& source = tensor(id);
  const Shape& shape = source.shape();
  const DType type = type_of(id);
  const Ints declared = dense_strides(shape, row_major(order.size()));
  Weights::Packer packer;
  std::string recipe;
  if (!is_dense_in(shape, declared, order)) {
    recipe = recipe_of(shape) + recipe_of(order);
    packer = [source, type, declared, wanted = dense_strides(shape, order)](char* target) {
      StridedCopy(source.shape(), declared, wanted, size_of(type))
          .run(source.converted(type).data(), target);
    };
  } else if (!source.is_stored_as(type)) {
    packer = [source, type](char* target) {
      Tensor::view(type, source.shape(), target).assign(source);
    };
  }
  const Weights weights(source, type, source.count(), std::move(packer));
  return dense_view(buffers_.add_weights(cache_.by_source(weights, recipe)), shape, order);
}

View Lowering::copied(const View& source, const Order& order) {
  View target = temporary(source.type, source.shape, order);
  copy(source, target);
  return target;
}

// The value's own buffer becomes the output's, unless that is no temporary or holds more.
void Lowering::export_value(ValueId id) {
  const Tensor& value = tensor(id);
  const Order order = row_major(value.shape().size());
  if (const View made = view(id); made.type != type_of(id)) copy(made, output(id, order));
  const BufferId own = buffer_with(id, order);
  if (buffers_.move_to_output(own, id, value.count())) return;
  const View second = copied(dense_view(own, value.shape(), order), order);
  buffers_.move_to_output(second.buffer, id, value.count());
}

}  // namespace ferry::lowering
