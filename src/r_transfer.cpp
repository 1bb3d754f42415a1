#include "r_transfer.h"

#include <cfenv>
#include <cmath>
#include <cstring>

#include "os/host.h"
#include "r_handle.h"
#include "r_values.h"

namespace ferry::bridge {
namespace {

DType stored_type(const Json& name) {
  for (const DType type : {DType::f32, DType::f64, DType::i64}) {
    if (name.string() == name_of(type)) return type;
  }
  channel::refuse_garbage("an unknown element type");
}

// Calls `body` with a value of the C++ type that `stored` names.
template <class Body>
int64_t with_stored_type(DType stored, Body body) {
  return stored == DType::f32   ? body(float{})
         : stored == DType::f64 ? body(double{})
                                : body(int64_t{});
}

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

// The kernel would grant the memory, and kill R as it was filled.
void check_room_for(int64_t bytes) {
  constexpr int64_t kWorthAsking = 8 << 20;
  const int64_t available = bytes < kWorthAsking ? bytes : os::Host().free_memory();
  if (bytes > available)
    fail_memory("The result", bytes, available, "Predict fewer rows at a time.");
}

// With fewer than two axes, a plain vector.
SEXP allocate_array(const Shape& shape, SEXP row_names) {
  const int64_t count = element_count(shape);
  const auto rank = static_cast<R_xlen_t>(shape.size());
  const Rcpp::RObject sizes = to_r(shape);
  return Rcpp::unwindProtect([&] {
    SEXP values = PROTECT(Rf_allocVector(REALSXP, count));
    if (rank > 1) Rf_setAttrib(values, R_DimSymbol, sizes);
    if (Rf_isNull(row_names) == 0) {
      SEXP names = PROTECT(Rf_allocVector(VECSXP, rank));
      SET_VECTOR_ELT(names, 0, row_names);
      Rf_setAttrib(values, rank > 1 ? R_DimNamesSymbol : R_NamesSymbol,
                   rank > 1 ? names : row_names);
      UNPROTECT(1);
    }
    UNPROTECT(1);
    return values;
  });
}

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

const ArrayTransfer::Block& ArrayTransfer::Input::block_of(int64_t column) const {
  return *std::partition_point(blocks.begin(), blocks.end(),
                               [&](const Block& block) { return block.end_column <= column; });
}

double ArrayTransfer::Input::at(const Block& block, int64_t column, int64_t row) const {
  if (examples) {
    double value = 0;
    examples->copy<double>({row, 1, column, 1}, &value);
    return value;
  }
  const int64_t index = (column - block.first_column) * rows + row;
  if (block.reals != nullptr) return block.reals[index];
  return block.integers[index] == NA_INTEGER ? NAN : static_cast<double>(block.integers[index]);
}

double ArrayTransfer::Input::stand_in(int64_t column) {
  stand_ins.resize(std::max<size_t>(stand_ins.size(), column + 1), NAN);
  double& value = stand_ins[column];
  for (int64_t row = 0; std::isnan(value); ++row)
    value = row < rows ? at(block_of(column), column, row) : 0;
  return value;
}

bool ArrayTransfer::Input::varies() {
  for (int64_t row = 0; row < rows; ++row) {
    const double value = at(blocks[0], 0, row);
    if (!std::isnan(value) && value != stand_in(0)) return true;
  }
  return false;
}

ArrayTransfer::ArrayTransfer(const Rcpp::List& stream, const Json& plan)
    : sources_(Rcpp::as<Rcpp::List>(stream["inputs"])),
      by_rows_(Rcpp::as<bool>(stream["by_rows"])) {
  const std::vector<channel::Extent> sent = adopt_inputs();
  for (R_xlen_t i = 0; i < sources_.size(); ++i) {
    if (Rcpp::as<bool>(Rcpp::List(sources_[i])["is_shared"]) && inputs_[i].varies()) {
      const std::string name = to_json(sources_.names()).strings().at(i);
      fail(ErrorKind::input,
           {"Input ", quote(name), " takes one number for all the examples, and got several."},
           "Predict the examples that share a value together.");
    }
  }
  try {
    const int64_t batch = plan["batch"].integer_or(os::kUnlimited);
    if (batch < 1 || batch > os::kUnlimited) channel::refuse_garbage("an impossible batch size");
    sending_.emplace(sent, batch);
    receiving_.emplace(allocate_outputs(plan.at("outputs"), stream), batch);
  } catch (const Error& error) {
    if (error.kind != ErrorKind::format) throw;
    channel::refuse_garbage("an impossible plan");
  }
}

std::vector<channel::Extent> ArrayTransfer::adopt_inputs() {
  std::vector<channel::Extent> extents;
  for (const Rcpp::List source : sources_) {
    SEXP data = source["data"];
    const channel::Extent extent =
        extents.emplace_back(channel::extent_of(to_json(source["shape"]).integers()));
    Input input{{},
                extent.rows,
                stored_type(to_json(source["stored"])),
                numbers_or_none(source["center"]),
                numbers_or_none(source["scale"]),
                {},
                nullptr};
    if (TYPEOF(data) == EXTPTRSXP) {
      input.examples = held<data::Examples>(data);
      input.blocks = {{0, extent.columns, nullptr, nullptr}};
      inputs_.push_back(std::move(input));
      continue;
    }
    const bool is_list = TYPEOF(data) == VECSXP;
    input.blocks.resize(is_list ? Rf_xlength(data) : 1);
    int64_t column = 0;
    bool is_ragged = false;
    // A compact vector such as 1:n is expanded here, which may fail.
    Rcpp::unwindProtect([&] {
      for (size_t i = 0; i < input.blocks.size() && extent.rows > 0; ++i) {
        SEXP part = is_list ? VECTOR_ELT(data, static_cast<R_xlen_t>(i)) : data;
        const bool is_real = TYPEOF(part) == REALSXP;
        const int64_t end = column + Rf_xlength(part) / extent.rows;
        is_ragged = is_ragged || Rf_xlength(part) % extent.rows != 0;
        input.blocks[i] = {std::exchange(column, end), end, is_real ? REAL_RO(part) : nullptr,
                           is_real ? nullptr : INTEGER_RO(part)};
      }
      return R_NilValue;
    });
    if (is_ragged || (extent.rows > 0 && column != extent.columns))
      fail(ErrorKind::input, {"An input's length does not match its shape."});
    inputs_.push_back(std::move(input));
  }
  return extents;
}

std::vector<channel::Extent> ArrayTransfer::allocate_outputs(const Json& outputs,
                                                             const Rcpp::List& stream) {
  std::vector<channel::Extent> extents;
  int64_t bytes = 0;
  for (const Json& output : outputs.items()) {
    const channel::Extent extent =
        extents.emplace_back(channel::extent_of(output.at("shape").integers()));
    if (by_rows_ && extent.rows != inputs_.at(0).rows)
      channel::refuse_garbage("a plan for the wrong rows");
    bytes = std::min(bytes + extent.rows * extent.columns * 8, os::kUnlimited / 8);
  }
  check_room_for(bytes * Rcpp::as<int>(stream["copies"]));
  results_ = Rcpp::List(extents.size());
  for (size_t i = 0; i < extents.size(); ++i) {
    SEXP values = allocate_array(outputs.at(i).at("shape").integers(), stream["row_names"]);
    SET_VECTOR_ELT(results_, static_cast<R_xlen_t>(i), values);
    outputs_.push_back({REAL(values), extents[i].rows, stored_type(outputs.at(i).at("stored"))});
  }
  return extents;
}

template <class Stored>
void ArrayTransfer::send_patch(Input& input, const Block& block, channel::Patch patch,
                               char* target) {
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
        missing_.resize(std::max<size_t>(missing_.size(), row + 1));
        missing_[row] = true;
        value = input.stand_in(column);
      }
      // R has checked that integer inputs are whole and in range.
      const auto stored = static_cast<Stored>((value - center) / scale);
      std::memcpy(target, &stored, sizeof stored);
    }
  }
}

// The processor notes an overflow or an underflow for nothing, so the numbers are looked at only
// after one. A subnormal result raises the flag too, but keeps its meaning.
void ArrayTransfer::look_for_misfit(const Input& input, const Block& block, channel::Patch patch) {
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

template <class Stored>
int64_t ArrayTransfer::send_as(char* target, int64_t limit) {
  Input& input = inputs_[sending_->array()];
  return sending_->advance(limit, [&](channel::Patch patch) {
    for (const int64_t end = patch.column + patch.columns; patch.column < end;
         patch.column += patch.columns) {
      const Block& block = input.block_of(patch.column);
      patch.columns = std::min(end, block.end_column) - patch.column;
      send_patch<Stored>(input, block, patch, target);
      if constexpr (std::is_same_v<Stored, float>) look_for_misfit(input, block, patch);
      target += patch.columns * patch.rows * sizeof(Stored);
    }
  });
}

template <class Stored>
int64_t ArrayTransfer::receive_as(const char* source, int64_t limit) {
  const Output& output = outputs_[receiving_->array()];
  return receiving_->advance(limit, [&](channel::Patch patch) {
    const int64_t flagged = std::min(patch.rows, static_cast<int64_t>(missing_.size()) - patch.row);
    for (int64_t column = patch.column; column < patch.column + patch.columns; ++column) {
      double* values = output.values + column * output.rows + patch.row;
      for (int64_t i = 0; i < patch.rows; ++i, source += sizeof(Stored)) {
        Stored stored;
        std::memcpy(&stored, source, sizeof stored);
        values[i] = static_cast<double>(stored);
        // An integer that a double cannot hold becomes Inf, which R turns into an error.
        constexpr int64_t kExact = int64_t{1} << 53;
        if constexpr (std::is_integral_v<Stored>)
          values[i] = stored > kExact || stored < -kExact ? HUGE_VAL : values[i];
      }
      for (int64_t i = 0; i < flagged; ++i) {
        if (missing_[patch.row + i]) values[i] = NA_REAL;
      }
    }
  });
}

bool ArrayTransfer::advance(channel::Channel& channel) {
  bool moved = false;
  for (std::string_view arrived = channel.readable(); !arrived.empty();
       arrived = channel.readable(), moved = true) {
    if (receiving_->is_done()) channel::refuse_garbage("too many results");
    const DType stored = outputs_[receiving_->array()].stored;
    const int64_t limit = static_cast<int64_t>(arrived.size()) / size_of(stored);
    if (limit == 0) channel::refuse_garbage("a part of a number");
    const auto receive = [&](auto type) {
      return receive_as<decltype(type)>(arrived.data(), limit);
    };
    channel.consumed(size_of(stored) * with_stored_type(stored, receive));
  }
  while (!sending_->is_done()) {
    const DType stored = inputs_[sending_->array()].stored;
    const channel::Room room = channel.writable(size_of(stored));
    if (room.bytes == 0) break;
    const int64_t limit = room.bytes / size_of(stored);
    const auto send = [&](auto type) { return send_as<decltype(type)>(room.data, limit); };
    channel.wrote(size_of(stored) * with_stored_type(stored, send));
    moved = true;
  }
  channel.flush();
  return moved;
}

}  // namespace ferry::bridge
