#include "cuda/lowering.h"

#include "core/strided.h"

namespace ferry::cuda {
namespace {

View dense_view(const Shape& shape, const Order& order, bool is_integer) {
  return {kNoBuffer, is_integer, shape, dense_strides(shape, order), 0, {}};
}

int64_t bytes_in(const View& view) { return view.count() * view.element_bytes(); }

Tensor reordered(const Tensor& source, const Order& order) {
  const Ints from = row_major_strides(source.shape());
  Shape shape;
  Ints strides;
  for (const size_t axis : order) {
    shape.push_back(source.shape()[axis]);
    strides.push_back(from[axis]);
  }
  Tensor result(source.dtype(), shape);
  gather_strided(source.data(), strides, result.data(), shape, size_of(source.dtype()));
  return result;
}

}  // namespace

Lowering::Lowering(const passes::Program& program, Resources& resources)
    : program_(program), resources_(resources), schedule_(std::make_unique<Schedule>(resources)) {}

View Lowering::view(ValueId id) {
  if (views_.count(id) > 0) return views_[id].front();
  const Tensor& value = tensor(id);
  const Order order = row_major(value.shape().size());
  if (value.has_data()) return value.count() == 1 ? View::of_number(value) : resident(value, order);
  View input = dense_view(value.shape(), order, !is_float(value.dtype()));
  input.buffer = schedule_->add_input(id, bytes_in(input));
  define(id, input);
  return input;
}

View Lowering::dense(ValueId id, const Order& order) {
  if (tensor(id).has_data()) return resident(tensor(id), order);
  const View made = view(id);
  for (const View& copy : views_[id]) {
    if (copy.is_dense(order)) return dense(copy, order);
  }
  return views_[id].emplace_back(dense(made, order));
}

View Lowering::dense(const View& view, const Order& order) {
  if (view.is_dense(order))
    return {view.buffer, view.is_integer, view.shape, dense_strides(view.shape, order), view.offset,
            {}};
  View copy = temporary(view.shape, order, view.is_integer);
  map(kCopy, {view}, copy);
  return copy;
}

View Lowering::temporary(const Shape& shape, const Order& order, bool is_integer) {
  View view = dense_view(shape, order, is_integer);
  view.buffer = schedule_->add_temporary(bytes_in(view));
  return view;
}

View Lowering::output(ValueId id, const Order& order) {
  View view = temporary(tensor(id).shape(), order, !is_float(tensor(id).dtype()));
  define(id, view);
  return view;
}

View Lowering::resident(const Tensor& source, const Order& order) {
  View view = dense_view(source.shape(), order, !is_float(source.dtype()));
  const DType type = storage_type(source.dtype(), Precision::float32);
  const bool in_order = view.lies_in(row_major(order.size()));
  const std::string recipe =
      in_order ? "" : runtime::recipe_of(source.shape()) + runtime::recipe_of(order);
  view.buffer = schedule_->add_resident(resources_.residents.get(
      source, recipe, bytes_in(view), in_order && source.is_stored_as(type), [=] {
        return in_order ? source.converted(type) : reordered(source.converted(type), order);
      }));
  return view;
}

View Lowering::by_content(const Tensor& values) {
  View view = dense_view(values.shape(), {0}, !is_float(values.dtype()));
  const std::string content(values.data(), values.bytes());
  view.buffer = schedule_->add_resident(
      resources_.residents.get({}, content, values.bytes(), true, [values] { return values; }));
  return view;
}

View Lowering::table(const std::vector<double>& values) {
  return by_content(Tensor::of_reals(DType::f32, {static_cast<int64_t>(values.size())}, values));
}

View Lowering::table(const Ints& values) { return by_content(Tensor::of_ints(values)); }

void Lowering::begin(const FusedOperation& fused) {
  operation_ = &fused.operation;
  schedule_->add_layer(fused);
}

void Lowering::emit(const std::vector<View>& used, Action action) {
  schedule_->add_step(*operation_, std::move(action), used);
}

void Lowering::map(FerryFunction function, const std::vector<View>& inputs, const View& output) {
  if (output.count() == 0) return;
  std::vector<View> used = inputs;
  used.push_back(output);
  emit(used, [used, described = describe_map(function, inputs, output)](const Frame& frame) {
    FerryMap launch = described;
    for (size_t i = 0; i + 1 < used.size(); ++i) launch.inputs[i].data = frame.at<char>(used[i]);
    launch.output.data = frame.at<char>(used.back());
    frame.device.call(&FerryCuda::map, &launch);
  });
}

void Lowering::export_value(ValueId id) {
  const Order order = row_major(tensor(id).shape().size());
  const View plain = dense(id, order);
  if (plain.offset == 0 && schedule_->move_to_output(plain.buffer, id, bytes_in(plain))) return;
  const View copy = temporary(plain.shape, order, plain.is_integer);
  map(kCopy, {plain}, copy);
  schedule_->move_to_output(copy.buffer, id, bytes_in(copy));
}

std::unique_ptr<Schedule> Lowering::finish() {
  schedule_->lay_out();
  return std::move(schedule_);
}

}  // namespace ferry::cuda
