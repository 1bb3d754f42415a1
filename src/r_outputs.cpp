#include "r_outputs.h"

#include <cmath>
#include <cstring>

#include "os/memory.h"
#include "r_values.h"

namespace ferry::bridge {
namespace {

// With fewer than two axes, a plain vector.
SEXP allocate_array(const Shape& shape, SEXP row_names) {
  const int64_t count = element_count(shape);
  const auto rank = static_cast<R_xlen_t>(shape.size());
  const Rcpp::RObject sizes = to_r(shape);
  return allocating(count, "the result", [&] {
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

bool is_gap(double value) { return std::isnan(value); }

template <class Stored>
void widen(const char* source, int64_t count, double* values) {
  int64_t i = 0;
  if constexpr (std::is_same_v<Stored, float>) {
    using Floats = float __attribute__((vector_size(16)));
    using Reals = double __attribute__((vector_size(32)));
    for (; i + 4 <= count; i += 4, source += sizeof(Floats)) {
      Floats floats;
      std::memcpy(&floats, source, sizeof floats);
      const Reals reals = __builtin_convertvector(floats, Reals);
      std::memcpy(values + i, &reals, sizeof reals);
    }
  }
  for (; i < count; ++i, source += sizeof(Stored)) {
    Stored stored;
    std::memcpy(&stored, source, sizeof stored);
    values[i] = static_cast<double>(stored);
    // An integer that a double cannot hold becomes Inf, which R turns into an error.
    constexpr int64_t kExact = int64_t{1} << 53;
    if constexpr (std::is_integral_v<Stored>)
      values[i] = stored > kExact || stored < -kExact ? HUGE_VAL : values[i];
  }
}

}  // namespace

OutputArrays::OutputArrays(SEXP layout, SEXP arrays, const channel::Planned& planned)
    : results_(planned.outputs.size()), has_gaps_(to_json(field(layout, "has_gaps")).is_true()) {
  channel::check_room_for(planned.elements() * 8 * Rcpp::as<int>(field(layout, "copies")));
  const bool keeps_row_names = to_json(field(layout, "keeps_row_names")).is_true();
  SEXP row_names = keeps_row_names ? field(VECTOR_ELT(arrays, 0), "row_names") : R_NilValue;
  SEXP names = field(layout, "names");
  if (Rf_xlength(names) == results_.size()) Rf_setAttrib(results_, R_NamesSymbol, names);
  for (const channel::PlannedOutput& output : planned.outputs) {
    SEXP values = allocate_array(output.shape, row_names);
    os::prefer_huge_pages(REAL(values), Rf_xlength(values) * size_of(DType::f64));
    SET_VECTOR_ELT(results_, static_cast<R_xlen_t>(outputs_.size()), values);
    outputs_.push_back({REAL(values), output.extent.rows, output.stored});
  }
}

void OutputArrays::fill(size_t index, channel::Patch patch, const char* source,
                        const std::vector<bool>& missing) {
  const Output& output = outputs_[index];
  const auto widen_run = output.stored == DType::f32   ? widen<float>
                         : output.stored == DType::f64 ? widen<double>
                                                       : widen<int64_t>;
  double* corner = output.values + patch.column * output.rows + patch.row;
  // Whole columns lie end to end, and an image has very many short ones.
  const int64_t runs = patch.rows == output.rows ? 1 : patch.columns;
  const int64_t length = patch.rows * (patch.rows == output.rows ? patch.columns : 1);
  for (int64_t run = 0; run < runs; ++run, source += length * size_of(output.stored)) {
    double* values = corner + run * output.rows;
    widen_run(source, length, values);
    if (has_gaps_) std::replace_if(values, values + length, is_gap, NA_REAL);
  }
  const int64_t flagged = std::min(patch.rows, static_cast<int64_t>(missing.size()) - patch.row);
  for (int64_t column = 0; flagged > 0 && column < patch.columns; ++column) {
    for (int64_t i = 0; i < flagged; ++i) {
      if (missing[patch.row + i]) corner[column * output.rows + i] = NA_REAL;
    }
  }
}

}  // namespace ferry::bridge
