#pragma once

#include <memory>
#include <vector>

#include "core/dtype.h"
#include "core/shape.h"

namespace ferry {

struct TensorType {
  DType dtype = DType::f32;
  Shape shape;
};

// A dense row-major array. Copies share their elements.
//
// A tensor without data stands for a value whose type is known but whose elements are not.
// One that views a foreign file may be unaligned: read it through converted() or the to_ methods.
class Tensor {
 public:
  Tensor() = default;

  // Allocates, and leaves the elements unset.
  Tensor(DType dtype, Shape shape);

  static Tensor placeholder(TensorType type);
  static Tensor view(DType dtype, Shape shape, const void* data,
                     std::shared_ptr<const void> owner = nullptr);
  static Tensor of_ints(const Ints& values);
  static Tensor of_reals(DType dtype, Shape shape, const std::vector<double>& values);

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int64_t rank() const { return static_cast<int64_t>(type_.shape.size()); }
  int64_t count() const { return count_; }
  int64_t bytes() const { return bytes_for(type_.dtype, count_); }
  bool has_data() const { return data_ != nullptr; }

  template <class T = char>
  T* data() const {
    return static_cast<T*>(data_);
  }

  Tensor reshaped(Shape shape) const;

  // The same bytes, taken for other elements.
  Tensor reinterpreted(DType dtype, Shape shape) const;

  // Whether the elements have this type, and are aligned for it.
  bool is_stored_as(DType dtype) const;

  // Shares the elements if they are already stored so.
  Tensor converted(DType dtype) const;

  // Fills this tensor from one with as many elements, of any type.
  void assign(const Tensor& source) const;

  Ints to_ints() const;
  std::vector<double> to_reals() const;

 private:
  TensorType type_;
  int64_t count_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

// max|a - b| / max|b|. Infinite if the shapes differ, or NaN or Inf stand in different places.
double relative_error(const Tensor& actual, const Tensor& expected);

// A run of bytes, and whatever keeps them alive.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

}  // namespace ferry
