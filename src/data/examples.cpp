#include "data/examples.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/error.h"

namespace ferry::data {
namespace {

bool bit_at(const void* bits, int64_t index) {
  return (static_cast<const uint8_t*>(bits)[index / 8] >> (index % 8) & 1) != 0;
}

bool may_have_nulls(const ArrowArray& array) {
  return array.null_count != 0 && array.buffers[0] != nullptr;
}

bool is_null(const ArrowArray& array, int64_t index) {
  return may_have_nulls(array) && !bit_at(array.buffers[0], array.offset + index);
}

// A file's buffers need not be aligned.
template <class Number>
Number load(const void* numbers, int64_t index) {
  Number value;
  std::memcpy(&value, static_cast<const char*>(numbers) + index * sizeof value, sizeof value);
  return value;
}

// Calls `body` with a function from an index to the number there.
template <class Body>
auto with_numbers(char type, const ArrowArray& array, Body body) {
  const void* numbers = array.buffers[1];
  const int64_t offset = array.offset;
  const auto as = [&](auto number) {
    return body([=](int64_t index) { return load<decltype(number)>(numbers, offset + index); });
  };
  switch (type) {
    case 'b': return body([=](int64_t index) { return bit_at(numbers, offset + index); });
    case 'c': return as(int8_t{});
    case 'C': return as(uint8_t{});
    case 's': return as(int16_t{});
    case 'S': return as(uint16_t{});
    case 'i': return as(int32_t{});
    case 'I': return as(uint32_t{});
    case 'l': return as(int64_t{});
    case 'L': return as(uint64_t{});
    case 'f': return as(float{});
    default: return as(double{});
  }
}

// False if there is a NaN.
bool copy_floats(const char* source, int64_t count, char* target) {
  using Floats = float __attribute__((vector_size(16)));
  decltype(Floats{} != Floats{}) nans{};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    Floats values;
    std::memcpy(&values, source + i * sizeof(float), sizeof values);
    std::memcpy(target + i * sizeof(float), &values, sizeof values);
    nans |= values != values;  // NOLINT(misc-redundant-expression)
  }
  for (; i < count; ++i) {
    std::memcpy(target + i * sizeof(float), source + i * sizeof(float), sizeof(float));
    nans[0] |= static_cast<int>(std::isnan(load<float>(source, i)));
  }
  return (nans[0] | nans[1] | nans[2] | nans[3]) == 0;
}

// The offset of each element of a strided tensor, with the first axis fastest.
Ints offsets_by_column(const Shape& shape, const Ints& strides) {
  Ints offsets{0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const size_t inner = offsets.size();
    offsets.resize(inner * shape[axis]);
    for (size_t i = inner; i < offsets.size(); ++i) offsets[i] = offsets[i - inner] + strides[axis];
  }
  return offsets;
}

}  // namespace

// One depth of lists.
struct Column::Level {
  const ArrowArray* array;
  char type;
  int64_t fixed_size;
  bool is_view;

  int64_t start_of(int64_t index) const {
    return type == 'w' ? (array->offset + index) * fixed_size : entry(1, index);
  }

  int64_t size_of(int64_t index) const {
    return is_view ? entry(2, index) : start_of(index + 1) - start_of(index);
  }

  int64_t entry(int buffer, int64_t index) const {
    index += array->offset;
    return type == 'l' ? load<int32_t>(array->buffers[buffer], index)
                       : load<int64_t>(array->buffers[buffer], index);
  }
};

Column::Column(const ArrowSchema& schema, const ArrowArray& array, int64_t first, int64_t rows,
               int64_t position)
    : name_(schema.name), numbers_(&array), first_(first) {
  std::vector<Level> levels;
  std::optional<TensorLayout> layout;  // of the innermost lists
  const ArrowSchema* type = &schema;
  for (;; type = type->children[0], numbers_ = numbers_->children[0]) {
    const std::string_view format = type->format;
    const bool is_fixed = starts_with(format, "+w:");
    const bool is_view = starts_with(format, "+v");
    if (!is_fixed && !is_view && format != "+l" && format != "+L") break;
    levels.push_back({numbers_, format[is_view ? 2 : 1],
                      is_fixed ? parse_integer(format.substr(3)).value_or(0) : 0, is_view});
    layout = tensor_layout(*type);
  }
  type_ = type->format[0];
  if (!is_number(*type))
    fail(ErrorKind::input, {"Column ", quote(name_), " does not hold numbers."});
  if (first < 0 || rows < 0 || first + rows > array.length)
    fail(ErrorKind::format, {"Column ", quote(name_), " is shorter than the others."});

  has_nulls_ = may_have_nulls(*numbers_);
  if (levels.empty()) shape_.emplace();
  for (int64_t row = 0; row < rows && !levels.empty(); ++row) {
    starts_.push_back(locate(levels, first + row, position + row));
    has_nulls_ = has_nulls_ || starts_.back() < 0;
  }
  if (shape_) width_ = element_count(*shape_);
  if (shape_ && layout) lay_out(*layout);
}

// Lists of equal lengths lie end to end, so a row is one run at every depth.
int64_t Column::locate(const std::vector<Level>& levels, int64_t index, int64_t position) {
  Shape shape;
  int64_t begin = index;
  int64_t end = index + 1;
  for (const Level& level : levels) {
    const int64_t size = begin < end ? level.size_of(begin) : 0;
    const int64_t start = begin < end ? level.start_of(begin) : 0;
    for (int64_t i = begin; i < end; ++i) {
      if (is_null(*level.array, i)) return -1;
      if (level.size_of(i) != size) {
        fail(ErrorKind::input,
             {"In row ", position, ", the lists of column ", quote(name_), " differ in length."},
             "Pad them to one length.");
      }
      if (level.is_view && size > 0 && level.start_of(i) != start + (i - begin) * size) {
        fail(ErrorKind::unsupported,
             {"In row ", position, ", the list views of column ", quote(name_), " are scattered."},
             "Write them as ordinary lists.");
      }
    }
    shape.push_back(size);
    end = start + (end - begin) * size;
    begin = start;
    if (begin < 0 || end < begin || end > level.array->children[0]->length)
      fail(ErrorKind::format, {"In row ", position, ", column ", quote(name_), " is damaged."});
  }
  if (!shape_) shape_ = shape;
  if (shape != *shape_) {
    fail(ErrorKind::input,
         {"In row ", position, ", column ", quote(name_), " has shape ", format_shape(shape),
          ", after rows of shape ", format_shape(*shape_), "."},
         "Pad the lists to one length.");
  }
  return begin;
}

// Elements are then counted in the row-major order of the permuted tensor.
void Column::lay_out(const TensorLayout& layout) {
  if (element_count(layout.shape) != shape_->back())
    fail(ErrorKind::format, {"The tensors of column ", quote(name_), " do not fit their shape."});
  Shape shape = *shape_;
  Ints strides = row_major_strides(shape);
  shape.pop_back();
  strides.pop_back();
  const Ints stored_strides = row_major_strides(layout.shape);
  for (const int64_t axis : layout.permutation) {
    shape.push_back(layout.shape[axis]);
    strides.push_back(stored_strides[axis]);
  }
  order_ = offsets_by_column({shape.rbegin(), shape.rend()}, {strides.rbegin(), strides.rend()});
  shape_ = shape;
}

void Column::reshape(const Shape& shape) {
  width_ = element_count(shape);
  if (shape.size() < 2) return;
  Ints order = offsets_by_column(shape, row_major_strides(shape));
  if (!order_.empty())
    for (int64_t& offset : order) offset = order_[offset];
  order_ = std::move(order);
}

template <class Real>
bool Column::copy(const Block& block, char* target) const {
  const int64_t row = block.row;
  if (std::is_same_v<Real, float> && type_ == 'f' && starts_.empty() && !has_nulls_) {
    const auto* numbers = static_cast<const char*>(numbers_->buffers[1]);
    return copy_floats(numbers + (numbers_->offset + first_ + row) * sizeof(float), block.rows,
                       target);
  }
  const int64_t* starts = starts_.empty() ? nullptr : &starts_[row];
  const int64_t first = first_ + row;
  return with_numbers(type_, *numbers_, [&, has_nulls = has_nulls_](auto number_at) {
    bool is_clean = true;
    char* out = target;
    for (int64_t e = block.element, end = e + block.elements; e < end; ++e) {
      const int64_t offset = order_.empty() ? e : order_[e];
      for (int64_t i = 0, count = block.rows; i < count; ++i, out += sizeof(Real)) {
        const int64_t start = starts == nullptr ? first + i : starts[i];
        const bool is_missing = has_nulls && (start < 0 || is_null(*numbers_, start + offset));
        const Real value = is_missing ? Real{NAN} : static_cast<Real>(number_at(start + offset));
        std::memcpy(out, &value, sizeof value);
        is_clean &= !std::isnan(value);
      }
    }
    return is_clean;
  });
}

Examples::Examples(std::shared_ptr<const Batch> batch, const Ints& columns, int64_t first,
                   int64_t rows, int64_t position, const Shape& expected)
    : batch_(std::move(batch)), rows_(rows), position_(position) {
  const ArrowArray& all = batch_->array;
  int64_t width = 0;
  for (const int64_t i : columns) {
    if (i < 0 || i >= all.n_children) fail(ErrorKind::input, {"A column is missing."});
    const Column& column = columns_.emplace_back(*batch_->schema.children[i], *all.children[i],
                                                 all.offset + first, rows, position);
    first_elements_.push_back(std::exchange(width, width + column.width()));
  }
  shape_ = {width};
  if (columns_.size() != 1) return;

  Shape guess = expected;
  std::replace(guess.begin(), guess.end(), kOpenSize, int64_t{1});
  const std::optional<Shape>& found = columns_[0].shape();
  const bool is_folded = !found || (found->size() < 2 && element_count(guess) == width);
  shape_ = is_folded ? guess : found->empty() ? shape_ : *found;
  columns_[0].reshape(shape_);
}

void Examples::check_integers(double least, double most) const {
  std::vector<double> values(rows_);
  for (const Column& column : columns_) {
    for (int64_t element = 0; element < column.width(); ++element) {
      column.copy<double>({0, rows_, element, 1}, reinterpret_cast<char*>(values.data()));
      for (int64_t row = 0; row < rows_; ++row) {
        const double value = values[row];
        if (std::isnan(value) || (value >= least && value <= most && value == std::trunc(value)))
          continue;
        fail(ErrorKind::input, {"In row ", position_ + row, ", column ", quote(column.name()),
                                " is not a whole number from ", static_cast<int64_t>(least), " to ",
                                static_cast<int64_t>(most), ", as the model needs."});
      }
    }
  }
}

template <class Real>
bool Examples::copy(Block block, void* target) const {
  auto* out = static_cast<char*>(target);
  const int64_t end = block.element + block.elements;
  size_t column = std::upper_bound(first_elements_.begin(), first_elements_.end(), block.element) -
                  first_elements_.begin() - 1;
  bool is_clean = true;
  for (int64_t at = block.element; at < end; at += block.elements, ++column) {
    block.element = at - first_elements_[column];
    block.elements = std::min(end - at, columns_[column].width() - block.element);
    is_clean &= columns_[column].copy<Real>(block, out);
    out += block.rows * block.elements * sizeof(Real);
  }
  return is_clean;
}

template bool Examples::copy<float>(Block, void*) const;
template bool Examples::copy<double>(Block, void*) const;

std::vector<std::optional<std::string_view>> texts_in(const Batch& batch, int64_t column,
                                                      int64_t first, int64_t rows) {
  if (column < 0 || column >= batch.array.n_children)
    fail(ErrorKind::input, {"A column is missing."});
  const ArrowArray& array = *batch.array.children[column];
  const ArrowSchema& schema = *batch.schema.children[column];
  const std::string_view format = schema.format;
  first += batch.array.offset;
  if (first < 0 || rows < 0 || first + rows > array.length)
    fail(ErrorKind::format, {"Column ", quote(schema.name), " is shorter than the others."});
  const auto start_of = [&](int64_t row) {
    return format == "u" ? load<int32_t>(array.buffers[1], array.offset + row)
                         : load<int64_t>(array.buffers[1], array.offset + row);
  };
  std::vector<std::optional<std::string_view>> texts(rows);
  for (int64_t row = first; row < first + rows && format != "n"; ++row) {
    if (array.n_buffers > 0 && is_null(array, row)) continue;
    if (format != "u" && format != "U") {
      fail(ErrorKind::input, {"Column ", quote(schema.name), " does not hold text."},
           "Write it as strings, spelled as the model learnt them.");
    }
    const int64_t start = start_of(row);
    const int64_t end = start_of(row + 1);
    if (start < 0 || end < start || end > start_of(array.length))
      fail(ErrorKind::format, {"Column ", quote(schema.name), " is damaged."});
    texts[row - first].emplace(static_cast<const char*>(array.buffers[2]) + start, end - start);
  }
  return texts;
}

}  // namespace ferry::data
