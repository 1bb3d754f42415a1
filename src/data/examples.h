// Rows of an Arrow batch as the examples for one input of a model. Nothing is copied until it
// goes to the worker.
#pragma once

#include <memory>
#include <optional>

#include "core/shape.h"
#include "data/schema.h"

namespace ferry::data {

// Some elements of each of some rows.
struct Block {
  int64_t row;
  int64_t rows;
  int64_t element;
  int64_t elements;
};

// A column of numbers, or of nested lists of numbers that have one shape in all rows.
class Column {
 public:
  // Takes `rows` from `first` on. Messages number the first of them `position`.
  Column(const ArrowSchema& schema, const ArrowArray& array, int64_t first, int64_t rows,
         int64_t position);

  const std::string& name() const { return name_; }
  int64_t width() const { return width_; }

  // Empty for plain numbers, and nothing if every list is null.
  const std::optional<Shape>& shape() const { return shape_; }

  // Reads each row as a row-major tensor. Elements are then counted in R's order.
  void reshape(const Shape& shape);

  // Column-major, with NaN for a null. False if there is a NaN.
  template <class Real>
  bool copy(const Block& block, char* target) const;

 private:
  struct Level;
  int64_t locate(const std::vector<Level>& levels, int64_t index, int64_t position);
  void lay_out(const TensorLayout& layout);

  std::string name_;
  char type_ = 'n';
  const ArrowArray* numbers_ = nullptr;
  int64_t first_ = 0;
  std::vector<int64_t> starts_;  // of each row's list among the numbers; -1 for a null
  bool has_nulls_ = false;
  std::optional<Shape> shape_;
  int64_t width_ = 1;
  std::vector<int64_t> order_;  // where each element is stored, unless they are in order
};

// One column is a tensor. Several stand side by side in a vector.
class Examples {
 public:
  // `expected` is one example's shape, perhaps with open sizes. A flat list takes that shape if
  // it has as many numbers.
  Examples(std::shared_ptr<const Batch> batch, const Ints& columns, int64_t first, int64_t rows,
           int64_t position, const Shape& expected);

  const Shape& shape() const { return shape_; }

  // Refuses any value but a whole number in this range, or a null.
  void check_integers(double least, double most) const;

  // As for a Column, to floats or doubles that need not be aligned.
  template <class Real>
  bool copy(Block block, void* target) const;

 private:
  std::shared_ptr<const Batch> batch_;
  std::vector<Column> columns_;
  Ints first_elements_;  // of each column
  int64_t rows_;
  int64_t position_;
  Shape shape_;
};

// Some rows of a column of strings, with nothing for a null. The texts lie in the batch. A column
// of another type is refused, unless all those rows are null.
std::vector<std::optional<std::string_view>> texts_in(const Batch& batch, int64_t column,
                                                      int64_t first, int64_t rows);

}  // namespace ferry::data
