// Parsers, Arrow batches and pixels, for R code that runs in a reader.
#include "core/text.h"
#include "data/examples.h"
#include "data/resampling.h"
#include "data/schema.h"
#include "data/text_fields.h"
#include "data/tfrecord.h"
#include "r_handle.h"
#include "r_values.h"

using ferry::bridge::guarded;
using ferry::bridge::held;
using ferry::bridge::hold;
using ferry::bridge::raw_view;
using ferry::data::Batch;
using ferry::data::Builder;

namespace {

using Frame = std::vector<float>;

// An address for arrow, which stays valid as long as it is held.
Rcpp::RObject address_in(const std::shared_ptr<void>& owner, void* address) {
  return R_MakeExternalPtr(address, R_NilValue, hold(owner));
}

Rcpp::RObject for_import(const std::shared_ptr<Batch>& batch) {
  const Rcpp::RObject array = address_in(batch, &batch->array);
  const Rcpp::RObject schema = address_in(batch, &batch->schema);
  return Rcpp::List::create(Rcpp::Named("array") = array, Rcpp::Named("schema") = schema);
}

template <class Number>
std::array<Number, 2> pair_of(SEXP numbers) {
  const auto values = Rcpp::as<std::vector<double>>(numbers);
  return {static_cast<Number>(values.at(0)), static_cast<Number>(values.at(1))};
}

// Calls `fill` with the address of an Arrow schema.
std::shared_ptr<Batch> exported_schema(SEXP fill) {
  auto batch = std::make_shared<Batch>();
  const Rcpp::Function export_to(fill);
  export_to(address_in(batch, &batch->schema));
  return batch;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
void handle_release(SEXP handle) { ferry::bridge::Handle(handle).release(); }

// Calls `fill` with the address of an Arrow stream, and takes that stream's first batch. NULL
// if that does not have all the `rows`.
// [[Rcpp::export(rng = false)]]
SEXP batch_take(SEXP fill, double rows) {
  using namespace ferry::data;
  const auto stream = std::make_shared<Owned<ArrowArrayStream>>();
  const Rcpp::Function export_to(fill);
  export_to(address_in(stream, stream.get()));
  const auto batch = std::make_shared<Batch>();
  if (stream->release == nullptr || stream->get_schema(stream.get(), &batch->schema) != 0 ||
      stream->get_next(stream.get(), &batch->array) != 0 || batch->array.release == nullptr)
    Rcpp::stop("arrow gave no batch.");
  stream->release(stream.get());
  if (static_cast<double>(batch->array.length) < rows) return R_NilValue;
  return hold(batch);
}

// Of each field of the schema that `fill` exports: its `form`, and whether it `is_number` or
// `is_descriptive`. Of each of their `leaves`: its `field`, from 1, its values' `format`, whether
// it `is_coded` by a dictionary, and whether that `is_ordered`.
// [[Rcpp::export(rng = false)]]
SEXP schema_fields(SEXP fill) {
  using Rcpp::Named;
  const auto batch = exported_schema(fill);
  std::vector<std::string> forms;
  std::vector<bool> are_numbers;
  std::vector<bool> are_descriptive;
  std::vector<int> fields;
  std::vector<std::string> formats;
  std::vector<bool> are_coded;
  std::vector<bool> are_ordered;
  for (int i = 0; i < batch->schema.n_children; ++i) {
    const auto& field = *batch->schema.children[i];
    forms.push_back(ferry::valid_utf8(ferry::data::form_of(field)));
    are_numbers.push_back(ferry::data::is_number(field));
    are_descriptive.push_back(ferry::data::is_descriptive(field));
    for (const auto* leaf : ferry::data::leaves_of(field)) {
      fields.push_back(i + 1);
      are_coded.push_back(leaf->dictionary != nullptr);
      are_ordered.push_back((leaf->flags & ferry::data::kOrderedFlag) != 0);
      formats.emplace_back((are_coded.back() ? leaf->dictionary : leaf)->format);
    }
  }
  return Rcpp::List::create(Named("form") = forms, Named("is_number") = are_numbers,
                            Named("is_descriptive") = are_descriptive,
                            Named("leaves") = Rcpp::List::create(
                                Named("field") = fields, Named("format") = formats,
                                Named("is_coded") = are_coded, Named("is_ordered") = are_ordered));
}

// The address of a schema to import, or NULL if it would be the one that `fill` exports. `how` is
// a data::Retyping.
// [[Rcpp::export(rng = false)]]
SEXP schema_retyped(SEXP fill, int how) {
  const auto source = exported_schema(fill);
  const auto target = std::make_shared<Batch>();
  if (!ferry::data::retype(source->schema, static_cast<ferry::data::Retyping>(how), target->schema))
    return R_NilValue;
  return address_in(target, &target->schema);
}

// The arguments are those of data::Examples. With a `range`, the values must be whole and in it.
// [[Rcpp::export(rng = false)]]
SEXP batch_examples(SEXP batch, SEXP columns, double first, double rows, double position,
                    SEXP expected, SEXP range) {
  return guarded([&]() -> Rcpp::RObject {
    const auto integers = [](SEXP numbers) {
      const auto values = Rcpp::as<std::vector<double>>(numbers);
      return ferry::Ints(values.begin(), values.end());
    };
    const auto examples = std::make_shared<ferry::data::Examples>(
        held<Batch>(batch), integers(columns), first, rows, position, integers(expected));
    if (Rf_isNull(range) == 0) examples->check_integers(REAL(range)[0], REAL(range)[1]);
    std::vector<double> shape{rows};
    shape.insert(shape.end(), examples->shape().begin(), examples->shape().end());
    return Rcpp::List::create(Rcpp::Named("data") = hold(examples), Rcpp::Named("shape") = shape);
  });
}

// The `texts` of some rows of a column, which is counted from 0.
// [[Rcpp::export(rng = false)]]
SEXP batch_texts(SEXP batch, int column, double first, double rows) {
  return guarded([&]() -> Rcpp::RObject {
    const auto found = ferry::data::texts_in(
        *held<Batch>(batch), column, static_cast<int64_t>(first), static_cast<int64_t>(rows));
    const auto count = static_cast<R_xlen_t>(found.size());
    for (const auto& text : found) {
      if (text && text->find('\0') != std::string_view::npos)
        ferry::fail(ferry::ErrorKind::input,
                    {"The text ", ferry::quote(*text), " has a zero byte."});
    }
    const Rcpp::RObject texts = Rcpp::unwindProtect([&] {
      SEXP all = PROTECT(Rf_allocVector(STRSXP, count));
      for (R_xlen_t i = 0; i < count; ++i) {
        const std::string_view text = found[i].value_or("");
        const auto size = static_cast<int>(std::min<size_t>(text.size(), INT_MAX));
        SET_STRING_ELT(all, i, found[i] ? Rf_mkCharLenCE(text.data(), size, CE_UTF8) : NA_STRING);
      }
      UNPROTECT(1);
      return all;
    });
    return Rcpp::List::create(Rcpp::Named("texts") = texts);
  });
}

// [[Rcpp::export(rng = false)]]
std::vector<bool> read_as_numbers(const std::vector<std::string>& texts) {
  std::vector<bool> answers(texts.size());
  for (size_t i = 0; i < texts.size(); ++i)
    answers[i] = ferry::data::number_in(texts[i]).has_value();
  return answers;
}

// The first three have an element for each data::TextColumn.
// [[Rcpp::export(rng = false)]]
SEXP text_fields(const std::vector<std::string>& names, const std::vector<int>& fields,
                 const std::vector<bool>& are_numbers, char mark, bool is_stated) {
  std::vector<ferry::data::TextColumn> columns(names.size());
  for (size_t i = 0; i < names.size(); ++i)
    columns[i] = {names[i], fields.at(i), are_numbers.at(i)};
  return hold(std::make_shared<ferry::data::TextFields>(std::move(columns), mark, is_stated));
}

// `strings` is a batch, which is released, or NULL for no rows.
// [[Rcpp::export(rng = false)]]
SEXP text_fields_convert(SEXP fields, SEXP strings, const std::vector<double>& lines) {
  return guarded([&] {
    const auto batch = Rf_isNull(strings) != 0 ? std::make_shared<Batch>() : held<Batch>(strings);
    if (Rf_isNull(strings) == 0) handle_release(strings);
    return for_import(held<ferry::data::TextFields>(fields)->convert(batch->array, lines));
  });
}

// [[Rcpp::export(rng = false)]]
bool tfrecord_starts(SEXP head) { return ferry::data::is_tfrecord(raw_view(head)); }

// [[Rcpp::export(rng = false)]]
SEXP tfrecord_parser() { return hold(std::make_shared<ferry::data::TfRecordParser>()); }

// [[Rcpp::export(rng = false)]]
SEXP tfrecord_parse(SEXP parser, SEXP chunk, bool is_last) {
  return guarded([&] {
    return for_import(held<ferry::data::TfRecordParser>(parser)->parse(raw_view(chunk), is_last));
  });
}

// A handle, from a list with a data::Framing's members.
// [[Rcpp::export(rng = false)]]
SEXP image_framing(SEXP framing) {
  const Rcpp::List settings(framing);
  return hold(std::make_shared<ferry::data::Framing>(ferry::data::Framing{
      pair_of<int64_t>(settings["resized"]), pair_of<int64_t>(settings["offset"]),
      pair_of<int64_t>(settings["size"]), Rcpp::as<std::string>(settings["channels"]),
      Rcpp::as<std::string>(settings["layout"]) == "channels_first",
      pair_of<double>(settings["range"]),
      Rcpp::as<bool>(settings["is_bicubic"]) ? ferry::data::Filter::bicubic
                                             : ferry::data::Filter::bilinear,
      Rcpp::as<bool>(settings["as_pillow"])}));
}

// Holds a column-major tensor, off R's heap, where a batch of them would force full collections.
// `image` is a nativeRaster or an array of doubles.
// [[Rcpp::export(rng = false)]]
SEXP image_frame(SEXP image, int depth, SEXP framing) {
  const int* sizes = INTEGER(Rf_getAttrib(image, R_DimSymbol));
  const bool is_packed = TYPEOF(image) == INTSXP;
  return hold(std::make_shared<Frame>(ferry::data::frame_image(
      {sizes[0], sizes[1], depth,
       is_packed ? reinterpret_cast<const uint32_t*>(INTEGER(image)) : nullptr,
       is_packed ? nullptr : REAL(image)},
      *held<ferry::data::Framing>(framing))));
}

// The numbers of such a tensor, which is released.
// [[Rcpp::export(rng = false)]]
std::vector<double> image_values(SEXP tensor) {
  const std::shared_ptr<Frame> frame = held<Frame>(tensor);
  handle_release(tensor);
  return {frame->begin(), frame->end()};
}

// A batch of one column, from a list of NULLs and such tensors, which are released.
// [[Rcpp::export(rng = false)]]
SEXP image_batch(SEXP tensors) {
  const R_xlen_t rows = Rf_xlength(tensors);
  std::vector<Builder> columns{Builder::list_of("image", Builder::kFloat32)};
  for (R_xlen_t i = 0; i < rows; ++i) {
    SEXP tensor = VECTOR_ELT(tensors, i);
    if (Rf_isNull(tensor) != 0) {
      columns[0].add_null();
      continue;
    }
    const std::shared_ptr<Frame> frame = held<Frame>(tensor);
    handle_release(tensor);
    columns[0].items().reserve(rows * frame->size() * sizeof(float));
    columns[0].items().add_all(*frame);
    columns[0].end_list();
  }
  return hold(Builder::finish(std::move(columns), rows));
}
