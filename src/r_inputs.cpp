#include "r_inputs.h"

#include <cfenv>
#include <cmath>
#include <cstring>

#include "channel/planned.h"
#include "core/strings.h"
#include "r_handle.h"
#include "r_values.h"

namespace ferry::bridge {
namespace {

std::vector<double> numbers_or_none(SEXP vector) {
  return Rf_isNull(vector) != 0 ? std::vector<double>() : Rcpp::as<std::vector<double>>(vector);
}

// Numbers repeated end to end, or `neutral` if there are none. An image has so many columns that a
// division for each would be most of its time.
class Recycled {
 public:
  Recycled(const std::vector<double>& numbers, double neutral, size_t first)
      : numbers_(numbers), neutral_(neutral), at_(numbers.empty() ? 0 : first % numbers.size()) {}

  double next() {
    if (numbers_.empty()) return neutral_;
    if (at_ == numbers_.size()) at_ = 0;
    return numbers_[at_++];
  }

 private:
  const std::vector<double>& numbers_;
  double neutral_;
  size_t at_;
};

// The common case, without a branch on the values. False if it met a NaN.
template <class Stored>
bool narrow_runs(const double* values, int64_t stride, int64_t runs, int64_t length, char* target) {
  using Reals = double __attribute__((vector_size(32)));
  using Narrowed [[gnu::vector_size(4 * sizeof(Stored))]] = Stored;
  if (length == stride) length *= std::exchange(runs, 1);
  decltype(Narrowed{} != Narrowed{}) nans{};
  bool clean = true;
  for (int64_t run = 0; run < runs; ++run, values += stride) {
    // The processor does not foresee a jump to the next column.
    const double* ahead = values + (run + 4 < runs ? 4 * stride : 0);
    int64_t i = 0;
    for (; i + 4 <= length; i += 4, target += sizeof(Narrowed)) {
      __builtin_prefetch(ahead + i, 0, 2);
      Reals reals;
      std::memcpy(&reals, values + i, sizeof reals);
      const Narrowed narrowed = __builtin_convertvector(reals, Narrowed);
      std::memcpy(target, &narrowed, sizeof narrowed);
      nans |= narrowed != narrowed;  // NOLINT(misc-redundant-expression)
    }
    for (; i < length; ++i, target += sizeof(Stored)) {
      const auto stored = static_cast<Stored>(values[i]);
      std::memcpy(target, &stored, sizeof stored);
      clean &= !std::isnan(stored);
    }
  }
  return clean && (nans[0] | nans[1] | nans[2] | nans[3]) == 0;
}

}  // namespace

const InputArrays::Block& InputArrays::Input::block_of(int64_t column) const {
  return *std::partition_point(blocks.begin(), blocks.end(),
                               [&](const Block& block) { return block.end_column <= column; });
}

double InputArrays::Input::at(const Block& block, int64_t column, int64_t row) const {
  if (examples) {
    double value = 0;
    examples->copy<double>({row, 1, column, 1}, &value);
    return value;
  }
  const int64_t index = (column - block.first_column) * rows + row;
  if (block.reals != nullptr) return block.reals[index];
  return block.integers[index] == NA_INTEGER ? NAN : static_cast<double>(block.integers[index]);
}

double InputArrays::Input::stand_in(int64_t column) {
  stand_ins.resize(std::max<size_t>(stand_ins.size(), column + 1), NAN);
  double& value = stand_ins[column];
  if (std::isnan(value)) value = Recycled(stated_stand_ins, NAN, column).next();
  for (int64_t row = 0; std::isnan(value); ++row)
    value = row < rows ? at(block_of(column), column, row) : 0;
  return value;
}

bool InputArrays::Input::varies() {
  for (int64_t row = 0; row < rows; ++row) {
    const double value = at(blocks[0], 0, row);
    if (!std::isnan(value) && value != stand_in(0)) return true;
  }
  return false;
}

InputArrays::InputArrays(SEXP arrays, bool by_rows) : sources_(arrays), by_rows_(by_rows) {
  for (R_xlen_t i = 0; i < Rf_xlength(arrays); ++i) {
    SEXP array = VECTOR_ELT(arrays, i);
    SEXP port = field(array, "input");
    adopt(array, port);
    if (SEXP texts = field(array, "strings"); TYPEOF(texts) == STRSXP) add_strings(texts);
    SEXP flags = field(array, "is_missing");
    for (R_xlen_t row = 0; TYPEOF(flags) == LGLSXP && row < Rf_xlength(flags); ++row) {
      if (LOGICAL_ELT(flags, row) != 0) mark_missing(row);
    }
    const bool is_shared =
        to_json(field(array, "is_shared")).is_true() || to_json(field(port, "is_scalar")).is_true();
    if (!is_shared || !inputs_.back().varies()) continue;
    const std::string name = to_json(field(port, "name")).string();
    fail(ErrorKind::input,
         {"Input ", quote(name), " takes one number for all the examples, and got several."},
         "Predict the examples that share a value together.");
  }
}

// R's codes count from 1 through the latest input's own texts, so they are shifted on the way.
void InputArrays::add_strings(SEXP texts) {
  if (!strings_) strings_ = std::make_shared<std::string>();
  inputs_.back().center = {static_cast<double>(1 - string_count_)};
  string_count_ += Rf_xlength(texts);
  int64_t bytes = static_cast<int64_t>(strings_->size()) + Rf_xlength(texts);
  for (R_xlen_t i = 0; i < Rf_xlength(texts); ++i) bytes += Rf_xlength(STRING_ELT(texts, i));
  if (bytes > limits::kGivenStringBytes) {
    fail(ErrorKind::memory,
         {"The distinct strings of one call may take at most ",
          format_bytes(limits::kGivenStringBytes), "."},
         "Give fewer rows at a time, or use `ferry_score()`.");
  }
  strings_->reserve(bytes);
  for (R_xlen_t i = 0; i < Rf_xlength(texts); ++i)
    strings_->append(CHAR(STRING_ELT(texts, i))).push_back('\0');
}

void InputArrays::mark_missing(int64_t row) {
  missing_.resize(std::max<size_t>(missing_.size(), row + 1));
  missing_[row] = true;
}

std::optional<int64_t> InputArrays::rows() const {
  return by_rows_ ? std::optional(inputs_.at(0).rows) : std::nullopt;
}

void InputArrays::adopt(SEXP array, SEXP port) {
  SEXP data = field(array, "data");
  const std::vector<double> sizes = numbers_or_none(field(array, "shape"));
  const channel::Extent extent =
      extents_.emplace_back(channel::extent_of(Shape(sizes.begin(), sizes.end())));
  Input input{{},
              extent.rows,
              channel::stored_type(to_json(field(port, "stored"))),
              numbers_or_none(field(port, "center")),
              numbers_or_none(field(port, "scale")),
              numbers_or_none(field(port, "takes_missing")),
              numbers_or_none(field(port, "stand_ins")),
              {},
              nullptr};
  if (TYPEOF(data) == EXTPTRSXP) {
    input.examples = held<data::Examples>(data);
    input.blocks = {{0, extent.columns, nullptr, nullptr}};
    inputs_.push_back(std::move(input));
    return;
  }
  const bool is_list = TYPEOF(data) == VECSXP;
  input.blocks.resize(is_list ? Rf_xlength(data) : 1);
  int64_t column = 0;
  bool is_ragged = false;
  for (size_t i = 0; i < input.blocks.size() && extent.rows > 0; ++i) {
    SEXP part = is_list ? VECTOR_ELT(data, static_cast<R_xlen_t>(i)) : data;
    const int64_t end = column + Rf_xlength(part) / extent.rows;
    is_ragged = is_ragged || Rf_xlength(part) % extent.rows != 0;
    const auto locate = [&] {
      const bool is_real = TYPEOF(part) == REALSXP;
      input.blocks[i] = {std::exchange(column, end), end, is_real ? REAL_RO(part) : nullptr,
                         is_real ? nullptr : INTEGER_RO(part)};
      return R_NilValue;
    };
    // A compact vector such as 1:n is expanded here, which may fail.
    ALTREP(part) != 0 ? allocating(Rf_xlength(part), "the input", locate) : locate();
  }
  if (is_ragged || (extent.rows > 0 && column != extent.columns))
    fail(ErrorKind::input, {"An input's length does not match its shape."});
  inputs_.push_back(std::move(input));
}

template <class Stored>
void InputArrays::copy_block(Input& input, const Block& block, channel::Patch patch, char* target) {
  const bool is_unscaled = input.center.empty() && input.scale.empty();
  const data::Block cells{patch.row, patch.rows, patch.column, patch.columns};
  if (std::is_same_v<Stored, float> && input.examples && is_unscaled &&
      input.examples->copy<float>(cells, target))
    return;
  if (input.examples) {
    gathered_.resize(patch.rows * patch.columns);
    input.examples->copy<double>(cells, gathered_.data());
  }
  const double* gathered = gathered_.data();
  if constexpr (std::is_floating_point_v<Stored>) {
    const int64_t corner = (patch.column - block.first_column) * input.rows + patch.row;
    if (block.reals != nullptr && is_unscaled &&
        narrow_runs<Stored>(block.reals + corner, input.rows, patch.columns, patch.rows, target))
      return;
  }
  Recycled centers(input.center, 0, patch.column);
  Recycled scales(input.scale, 1, patch.column);
  for (int64_t column = patch.column; column < patch.column + patch.columns; ++column) {
    const double center = centers.next();
    const double scale = scales.next();
    for (int64_t row = patch.row; row < patch.row + patch.rows; ++row, target += sizeof(Stored)) {
      double value = input.examples ? *gathered++ : input.at(block, column, row);
      if (std::isnan(value) && by_rows_) {
        const bool is_taken = Recycled(input.takes_missing, 0, column).next() != 0;
        if (!is_taken) mark_missing(row);
        if (!is_taken || std::is_integral_v<Stored>) value = input.stand_in(column);
      }
      // R has checked that integer inputs are whole and in range.
      const auto stored = static_cast<Stored>((value - center) / scale);
      std::memcpy(target, &stored, sizeof stored);
    }
  }
}

// The processor notes an overflow or an underflow for nothing, so the numbers are looked at only
// after one. A subnormal result raises the flag too, but keeps its meaning.
void InputArrays::look_for_misfit(const Input& input, const Block& block, channel::Patch patch) {
  constexpr int kFlags = FE_OVERFLOW | FE_UNDERFLOW;
  if (std::fetestexcept(kFlags) == 0 || misfit_[1] > 0) return;
  Recycled centers(input.center, 0, patch.column);
  Recycled scales(input.scale, 1, patch.column);
  for (int64_t column = patch.column; column < patch.column + patch.columns; ++column) {
    const double center = centers.next();
    const double scale = scales.next();
    for (int64_t row = patch.row; row < patch.row + patch.rows; ++row) {
      const double given = input.at(block, column, row);
      const double value = (given - center) / scale;
      const auto stored = static_cast<float>(value);
      if (std::isfinite(given) && (std::isinf(stored) || (stored == 0 && value != 0))) {
        misfit_[0] = given;
        misfit_[1] = static_cast<double>(&input - inputs_.data() + 1);
        return;
      }
    }
  }
  std::feclearexcept(kFlags);
}

void InputArrays::copy(size_t index, channel::Patch patch, char* target) {
  Input& input = inputs_[index];
  for (const int64_t end = patch.column + patch.columns; patch.column < end;
       patch.column += patch.columns) {
    const Block& block = input.block_of(patch.column);
    patch.columns = std::min(end, block.end_column) - patch.column;
    if (input.stored == DType::f32) {
      copy_block<float>(input, block, patch, target);
      look_for_misfit(input, block, patch);
    } else if (input.stored == DType::f64) {
      copy_block<double>(input, block, patch, target);
    } else {
      copy_block<int64_t>(input, block, patch, target);
    }
    target += patch.columns * patch.rows * size_of(input.stored);
  }
}

}  // namespace ferry::bridge
