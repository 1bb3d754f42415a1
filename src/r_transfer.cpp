#include "r_transfer.h"

#include <cmath>
#include <cstring>

#include "os/host.h"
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

// The common case, without a branch. False if it met a NaN.
template <class Stored>
bool narrow_run(const double* values, char* target, int64_t count) {
  bool clean = true;
  if constexpr (std::is_floating_point_v<Stored>) {
    for (int64_t i = 0; i < count; ++i) {
      const auto stored = static_cast<Stored>(values[i]);
      std::memcpy(target + i * sizeof stored, &stored, sizeof stored);
      clean &= !std::isnan(stored);
    }
  }
  return clean;
}

}  // namespace

double ArrayTransfer::Input::at(int64_t index) const {
  if (reals != nullptr) return reals[index];
  return integers[index] == NA_INTEGER ? NAN : static_cast<double>(integers[index]);
}

double ArrayTransfer::Input::stand_in(int64_t column) {
  stand_ins.resize(std::max<size_t>(stand_ins.size(), column + 1), NAN);
  double& value = stand_ins[column];
  for (int64_t row = 0; std::isnan(value); ++row) value = row < rows ? at(column * rows + row) : 0;
  return value;
}

ArrayTransfer::ArrayTransfer(const Rcpp::List& stream, const Json& plan)
    : sources_(Rcpp::as<Rcpp::List>(stream["inputs"])),
      by_rows_(Rcpp::as<bool>(stream["by_rows"])) {
  const std::vector<channel::Extent> sent = adopt_inputs();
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
    if (extent.rows * extent.columns != Rf_xlength(data))
      fail(ErrorKind::input, {"An input's length does not match its shape."});
    Input input{nullptr,
                nullptr,
                extent.rows,
                stored_type(to_json(source["stored"])),
                numbers_or_none(source["center"]),
                numbers_or_none(source["scale"]),
                {}};
    // A compact vector such as 1:n is expanded here, which may fail.
    Rcpp::unwindProtect([&] {
      if (TYPEOF(data) == REALSXP) {
        input.reals = REAL_RO(data);
      } else {
        input.integers = INTEGER_RO(data);
      }
      return R_NilValue;
    });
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
int64_t ArrayTransfer::send_as(char* target, int64_t limit) {
  Input& input = inputs_[sending_->array()];
  const bool plain = input.reals != nullptr && input.center.empty() && input.scale.empty() &&
                     std::is_floating_point_v<Stored>;
  return sending_->advance(limit, [&](int64_t column, int64_t row, int64_t count) {
    const int64_t start = column * input.rows + row;
    char* out = std::exchange(target, target + count * sizeof(Stored));
    if (plain && narrow_run<Stored>(input.reals + start, out, count)) return;
    const double center = input.center.empty() ? 0 : input.center[column % input.center.size()];
    const double scale = input.scale.empty() ? 1 : input.scale[column % input.scale.size()];
    for (int64_t i = 0; i < count; ++i) {
      double value = input.at(start + i);
      if (std::isnan(value) && by_rows_) {
        missing_.resize(std::max<size_t>(missing_.size(), row + i + 1));
        missing_[row + i] = true;
        value = input.stand_in(column);
      }
      // R has checked that integer inputs are whole and in range.
      const auto stored = static_cast<Stored>((value - center) / scale);
      std::memcpy(out + i * sizeof stored, &stored, sizeof stored);
    }
  });
}

template <class Stored>
int64_t ArrayTransfer::receive_as(const char* source, int64_t limit) {
  const Output& output = outputs_[receiving_->array()];
  return receiving_->advance(limit, [&](int64_t column, int64_t row, int64_t count) {
    double* values = output.values + column * output.rows + row;
    for (int64_t i = 0; i < count; ++i, source += sizeof(Stored)) {
      Stored stored;
      std::memcpy(&stored, source, sizeof stored);
      values[i] = static_cast<double>(stored);
      // An integer that a double cannot hold becomes Inf, which R turns into an error.
      constexpr int64_t kExact = int64_t{1} << 53;
      if constexpr (std::is_integral_v<Stored>)
        values[i] = stored > kExact || stored < -kExact ? HUGE_VAL : values[i];
    }
    for (int64_t i = 0; i < std::min(count, static_cast<int64_t>(missing_.size()) - row); ++i) {
      if (missing_[row + i]) values[i] = NA_REAL;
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
