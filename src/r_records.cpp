// Training examples in temporary files, and their order. Paths are raw vectors. Ids, slots and
// places count from 1, with NA for none.
#include <cstring>

#include "channel/planned.h"
#include "core/crc32c.h"
#include "core/mixing.h"
#include "data/image_moves.h"
#include "data/row_order.h"
#include "os/scratch.h"
#include "r_handle.h"
#include "r_inputs.h"
#include "r_values.h"

using ferry::bridge::field;
using ferry::bridge::guarded;
using ferry::bridge::held;
using ferry::bridge::hold;
using ferry::bridge::raw_view;
using ferry::bridge::to_json;
using ferry::data::Blob;
using ferry::data::Records;

namespace {

ferry::Ints from_zero(SEXP numbers) {
  const auto values = Rcpp::as<std::vector<double>>(numbers);
  ferry::Ints indices(values.size());
  for (size_t i = 0; i < values.size(); ++i)
    indices[i] = std::isnan(values[i]) ? -1 : static_cast<int64_t>(values[i]) - 1;
  return indices;
}

int64_t whole_field(SEXP list, const char* name) {
  return static_cast<int64_t>(Rf_asReal(field(list, name)));
}

Rcpp::RObject as_value(SEXP given) {
  const Rcpp::RObject value(given);
  return Rcpp::List::create(Rcpp::Named("value") = value);
}

ferry::data::RowOrder order_of(SEXP order) {
  const bool is_shuffled = Rf_isNull(field(order, "epoch")) == 0;
  return {{whole_field(order, "rows"), whole_field(order, "held"),
           static_cast<uint64_t>(whole_field(order, "seed"))},
          to_json(field(order, "is_held")).is_true(),
          is_shuffled ? std::optional(whole_field(order, "epoch")) : std::nullopt};
}

// `values` are texts, or a list of raw vectors and NULLs.
std::vector<Blob> blobs_in(SEXP values) {
  std::vector<Blob> blobs(Rf_xlength(values));
  for (R_xlen_t i = 0; i < Rf_xlength(values); ++i) {
    if (TYPEOF(values) == STRSXP) {
      if (STRING_ELT(values, i) != NA_STRING) blobs[i] = CHAR(STRING_ELT(values, i));
    } else if (TYPEOF(VECTOR_ELT(values, i)) == RAWSXP) {
      blobs[i] = raw_view(VECTOR_ELT(values, i));
    }
  }
  return blobs;
}

SEXP blob_to_r(std::string_view blob, bool as_text) {
  if (as_text) return Rf_mkCharLenCE(blob.data(), static_cast<int>(blob.size()), CE_UTF8);
  SEXP bytes = Rf_allocVector(RAWSXP, static_cast<R_xlen_t>(blob.size()));
  if (!blob.empty()) std::memcpy(RAW(bytes), blob.data(), blob.size());
  return bytes;
}

}  // namespace

// `order` has a data::Split's members, `is_held`, and perhaps an `epoch`.
// [[Rcpp::export(rng = false)]]
std::vector<double> order_ids(SEXP order, SEXP places) {
  const ferry::data::RowOrder rows = order_of(order);
  std::vector<double> ids;
  for (const int64_t place : from_zero(places))
    ids.push_back(static_cast<double>(rows.row_at(place) + 1));
  return ids;
}

// [[Rcpp::export(rng = false)]]
std::vector<double> order_places(SEXP order, SEXP ids) {
  const ferry::data::RowOrder rows = order_of(order);
  std::vector<double> places;
  for (const int64_t row : from_zero(ids)) {
    const std::optional<int64_t> place = rows.place_of(row);
    places.push_back(place ? static_cast<double>(*place + 1) : NA_REAL);
  }
  return places;
}

// Converts the `rows` after the `first` of a list of one array, as the worker would get them.
// Gives their `records`, which of them `is_missing`, and the `misfit`.
// [[Rcpp::export(rng = false)]]
SEXP records_of(SEXP arrays, double first, double rows) {
  // A block of these fits the processor's cache, and its columns do not share a line there.
  constexpr int64_t kRows = 264;
  constexpr int64_t kElements = 32;
  return guarded([&]() -> Rcpp::RObject {
    ferry::bridge::InputArrays array(arrays, true);
    const auto start = static_cast<int64_t>(first);
    const auto [total, width] = array.extents().at(0);
    const auto count = static_cast<int64_t>(rows);
    if (start < 0 || count < 0 || start + count > total)
      ferry::fail(ferry::ErrorKind::input, {"The array does not have those rows."});
    const auto records = std::make_shared<Records>(array.stored(0), count, width);
    std::vector<char> buffer(kRows * kElements * sizeof(double));
    for (int64_t row = 0; row < count; row += kRows) {
      for (int64_t element = 0; element < width; element += kElements) {
        const ferry::data::Block block{row, std::min(kRows, count - row), element,
                                       std::min(kElements, width - element)};
        array.copy(0, {element, block.elements, start + row, block.rows}, buffer.data());
        records->fill(block, buffer.data());
      }
    }
    const std::vector<bool>& missing = array.missing();
    std::vector<bool> is_missing(count);
    for (size_t i = 0; i < is_missing.size() && start + i < missing.size(); ++i)
      is_missing[i] = missing[start + i];
    return Rcpp::List::create(Rcpp::Named("records") = hold(records),
                              Rcpp::Named("is_missing") = is_missing,
                              Rcpp::Named("misfit") = array.misfit());
  });
}

// `values` are records or blobs. Gives the `bytes` and a `digest` of the rows that have `ids`.
// Digests add up, modulo 2^48, to the same however the rows are divided.
// [[Rcpp::export(rng = false)]]
SEXP rows_measure(SEXP values, SEXP ids) {
  const auto records = TYPEOF(values) == EXTPTRSXP ? held<Records>(values) : nullptr;
  const std::vector<Blob> blobs = records ? std::vector<Blob>() : blobs_in(values);
  const ferry::Ints indices = from_zero(ids);
  const auto rows = std::min<size_t>(indices.size(), records ? records->rows : blobs.size());
  uint64_t digest = 0;
  size_t bytes = 0;
  for (size_t i = 0; i < rows; ++i) {
    if (indices[i] < 0) continue;
    const std::string_view row =
        records ? records->row(static_cast<int64_t>(i)) : blobs[i].value_or("");
    digest += ferry::mixed(ferry::crc32c(row), indices[i]);
    bytes += row.size() + (records ? 0 : 2 * sizeof(int64_t));
  }
  return Rcpp::List::create(
      Rcpp::Named("bytes") = static_cast<double>(bytes),
      Rcpp::Named("digest") = static_cast<double>(digest % (uint64_t{1} << 48)));
}

// [[Rcpp::export(rng = false)]]
SEXP rows_write(SEXP path, SEXP values, SEXP slots) {
  return guarded([&] {
    const std::string file(raw_view(path));
    if (TYPEOF(values) == EXTPTRSXP) {
      ferry::data::write_records(file, *held<Records>(values), from_zero(slots));
    } else {
      ferry::data::write_blobs(file, blobs_in(values), from_zero(slots));
    }
    return Rcpp::RObject(R_NilValue);
  });
}

// Gives a `value`: a batch of one column. With `moves`, the rows are images. It has the members
// of a data::ImageAxes and a data::Moves, and the rows' `ids`.
// [[Rcpp::export(rng = false)]]
SEXP records_read(SEXP path, SEXP slots, SEXP stored, double width, SEXP moves) {
  return guarded([&] {
    Records records = ferry::data::read_records(std::string(raw_view(path)),
                                                ferry::channel::stored_type(to_json(stored)),
                                                static_cast<int64_t>(width), from_zero(slots));
    if (Rf_isNull(moves) == 0) {
      ferry::data::move_images(
          records,
          {whole_field(moves, "inner"), whole_field(moves, "height"), whole_field(moves, "width")},
          {to_json(field(moves, "flips")).is_true(), to_json(field(moves, "crops")).is_true(),
           static_cast<uint64_t>(whole_field(moves, "seed")), whole_field(moves, "epoch")},
          from_zero(field(moves, "ids")));
    }
    return as_value(hold(ferry::data::as_batch(std::move(records))));
  });
}

// The numbers of such a batch, in R's order.
// [[Rcpp::export(rng = false)]]
std::vector<double> batch_numbers(SEXP batch) {
  const auto source = held<ferry::data::Batch>(batch);
  const int64_t rows = source->array.length;
  const ferry::data::Examples examples(source, {0}, 0, rows, 1, {});
  const int64_t width = ferry::element_count(examples.shape());
  std::vector<double> numbers(rows * width);
  if (!numbers.empty()) examples.copy<double>({0, rows, 0, width}, numbers.data());
  return numbers;
}

// Gives a `value`: texts in UTF-8, or a list of raw vectors and NULLs.
// [[Rcpp::export(rng = false)]]
SEXP blobs_read(SEXP path, SEXP slots, bool as_text) {
  return guarded([&] {
    std::string storage;
    const std::vector<Blob> blobs =
        ferry::data::read_blobs(std::string(raw_view(path)), from_zero(slots), storage);
    const auto count = static_cast<R_xlen_t>(blobs.size());
    return as_value(Rcpp::unwindProtect([&] {
      SEXP all = PROTECT(Rf_allocVector(as_text ? STRSXP : VECSXP, count));
      for (R_xlen_t i = 0; i < count; ++i) {
        const Blob& blob = blobs[i];
        if (as_text) SET_STRING_ELT(all, i, blob ? blob_to_r(*blob, true) : NA_STRING);
        if (!as_text && blob) SET_VECTOR_ELT(all, i, blob_to_r(*blob, false));
      }
      UNPROTECT(1);
      return all;
    }));
  });
}

// Gives a `value`.
// [[Rcpp::export(rng = false)]]
SEXP disk_free(SEXP folder) {
  return guarded([&] {
    const int64_t bytes = ferry::os::free_disk_bytes(std::string(raw_view(folder)));
    return as_value(Rf_ScalarReal(static_cast<double>(bytes)));
  });
}
