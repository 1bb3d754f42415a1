#include "core/tensor.h"

#include <algorithm>
#include <cmath>
#include <new>
#include <utility>

#include "core/error.h"

namespace ferry {

Tensor::Tensor(DType dtype, Shape shape) : type_{dtype, std::move(shape)} {
  static constexpr std::align_val_t kCacheLine{64};
  count_ = element_count(type_.shape);
  data_ = ::operator new(static_cast<size_t>(bytes()), kCacheLine);
  owner_ = std::shared_ptr<void>(data_, [](void* data) { ::operator delete(data, kCacheLine); });
}

Tensor Tensor::placeholder(TensorType type) {
  Tensor tensor;
  tensor.count_ = element_count(type.shape);
  tensor.type_ = std::move(type);
  return tensor;
}

Tensor Tensor::view(DType dtype, Shape shape, const void* data, std::shared_ptr<const void> owner) {
  Tensor tensor = placeholder({dtype, std::move(shape)});
  if (tensor.count_ == 0) return {dtype, tensor.shape()};
  tensor.data_ = const_cast<void*>(data);
  tensor.owner_ = std::move(owner);
  return tensor;
}

Tensor Tensor::of_ints(const Ints& values) {
  Tensor tensor(DType::i64, {static_cast<int64_t>(values.size())});
  convert_elements(DType::i64, values.data(), DType::i64, tensor.data_, tensor.count_);
  return tensor;
}

Tensor Tensor::of_reals(DType dtype, Shape shape, const std::vector<double>& values) {
  Tensor tensor(dtype, std::move(shape));
  tensor.assign(view(DType::f64, {static_cast<int64_t>(values.size())}, values.data()));
  return tensor;
}

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != count_) {
    fail(ErrorKind::format,
         {"Shape ", format_shape(type_.shape), " cannot become ", format_shape(shape), "."});
  }
  Tensor tensor = *this;
  tensor.type_.shape = std::move(shape);
  return tensor;
}

Tensor Tensor::reinterpreted(DType dtype, Shape shape) const {
  if (bytes_for(dtype, element_count(shape)) != bytes()) {
    fail(ErrorKind::format, {format_bytes(bytes()), " cannot hold ", name_of(dtype), " of shape ",
                             format_shape(shape), "."});
  }
  return view(dtype, std::move(shape), data_, owner_);
}

bool Tensor::is_stored_as(DType dtype) const {
  return dtype == type_.dtype && reinterpret_cast<uintptr_t>(data_) % size_of(dtype) == 0;
}

Tensor Tensor::converted(DType dtype) const {
  if (is_stored_as(dtype)) return *this;
  Tensor tensor(dtype, type_.shape);
  tensor.assign(*this);
  return tensor;
}

void Tensor::assign(const Tensor& source) const {
  convert_elements(source.dtype(), source.reshaped(type_.shape).data_, dtype(), data_, count_);
}

Ints Tensor::to_ints() const {
  Ints values(count_);
  convert_elements(dtype(), data_, DType::i64, values.data(), count_);
  return values;
}

std::vector<double> Tensor::to_reals() const {
  std::vector<double> values(count_);
  convert_elements(dtype(), data_, DType::f64, values.data(), count_);
  return values;
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return HUGE_VAL;
  const std::vector<double> a = actual.to_reals();
  const std::vector<double> b = expected.to_reals();
  double error = 0;
  double largest = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::isfinite(a[i]) && std::isfinite(b[i])) {
      error = std::max(error, std::fabs(a[i] - b[i]));
      largest = std::max(largest, std::fabs(b[i]));
    } else if (a[i] != b[i] && !(std::isnan(a[i]) && std::isnan(b[i]))) {
      return HUGE_VAL;
    }
  }
  return error == 0 ? 0 : error / largest;
}

}  // namespace ferry
