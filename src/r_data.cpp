// Parsers, Arrow batches and pixels, for R code that runs in a reader.
#include "data/csv.h"
#include "data/examples.h"
#include "data/resampling.h"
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

template <class Parser>
SEXP parse_chunk(SEXP parser, SEXP chunk, bool is_last) {
  return guarded([&] { return for_import(held<Parser>(parser)->parse(raw_view(chunk), is_last)); });
}

template <class Number>
std::array<Number, 2> pair_of(SEXP numbers) {
  const auto values = Rcpp::as<std::vector<double>>(numbers);
  return {static_cast<Number>(values.at(0)), static_cast<Number>(values.at(1))};
}

}  // namespace

// [[Rcpp::export(rng = false)]]
void handle_release(SEXP handle) { ferry::bridge::Handle(handle).release(); }

// Calls `fill` with the address of an Arrow stream, and takes that stream's first batch.
// [[Rcpp::export(rng = false)]]
SEXP batch_take(SEXP fill) {
  using namespace ferry::data;
  const auto stream = std::make_shared<Owned<ArrowArrayStream>>();
  const Rcpp::Function export_to(fill);
  export_to(address_in(stream, stream.get()));
  const auto batch = std::make_shared<Batch>();
  if (stream->release == nullptr || stream->get_schema(stream.get(), &batch->schema) != 0 ||
      stream->get_next(stream.get(), &batch->array) != 0 || batch->array.release == nullptr)
    Rcpp::stop("arrow gave no batch.");
  stream->release(stream.get());
  return hold(batch);
}

// Calls `fill` with the address of an Arrow schema, and says which of its fields are numbers.
// [[Rcpp::export(rng = false)]]
std::vector<bool> schema_numbers(SEXP fill) {
  const auto batch = std::make_shared<Batch>();
  const Rcpp::Function export_to(fill);
  export_to(address_in(batch, &batch->schema));
  std::vector<bool> answers(batch->schema.n_children);
  for (size_t i = 0; i < answers.size(); ++i)
    answers[i] = ferry::data::is_number(*batch->schema.children[i]);
  return answers;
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

// Up to `most` records, each with its `fields`, and the `end` and `next_line` that follow it.
// They stop at the first that is not well formed.
// [[Rcpp::export(rng = false)]]
SEXP csv_records(SEXP text, char delimiter, bool is_all, int most) {
  Rcpp::List records;
  ferry::data::CsvScanner scanner(raw_view(text), delimiter, is_all, 1);
  try {
    while (records.size() < most && scanner.next()) {
      Rcpp::CharacterVector fields(scanner.fields().size());
      for (R_xlen_t i = 0; i < fields.size(); ++i)
        fields[i] = std::string(scanner.fields()[i]).c_str();
      records.push_back(
          Rcpp::List::create(Rcpp::Named("fields") = fields,
                             Rcpp::Named("end") = raw_view(text).size() - scanner.rest().size(),
                             Rcpp::Named("next_line") = static_cast<double>(scanner.next_line())));
    }
  } catch (const ferry::Error&) {
    // It may be the wrong delimiter. With the right one, the parser reports this.
  }
  return records;
}

// Each of `columns` has the members of a data::CsvColumn.
// [[Rcpp::export(rng = false)]]
SEXP csv_parser(char delimiter, int width, SEXP columns, double first_line) {
  std::vector<ferry::data::CsvColumn> wanted;
  const ferry::Json described = ferry::bridge::to_json(columns);
  for (const ferry::Json& column : described.items()) {
    wanted.push_back({column.at("name").string(), static_cast<size_t>(column.at("field").integer()),
                      column.at("is_number").boolean()});
  }
  return hold(std::make_shared<ferry::data::CsvParser>(delimiter, width, wanted, first_line));
}

// [[Rcpp::export(rng = false)]]
SEXP csv_parse(SEXP parser, SEXP chunk, bool is_last) {
  return parse_chunk<ferry::data::CsvParser>(parser, chunk, is_last);
}

// [[Rcpp::export(rng = false)]]
bool tfrecord_starts(SEXP head) { return ferry::data::is_tfrecord(raw_view(head)); }

// [[Rcpp::export(rng = false)]]
SEXP tfrecord_parser() { return hold(std::make_shared<ferry::data::TfRecordParser>()); }

// [[Rcpp::export(rng = false)]]
SEXP tfrecord_parse(SEXP parser, SEXP chunk, bool is_last) {
  return parse_chunk<ferry::data::TfRecordParser>(parser, chunk, is_last);
}

// Holds a column-major tensor, off R's heap, where a batch of them would force full collections.
// `image` is a nativeRaster or an array of doubles, and `framing` has a data::Framing's members.
// [[Rcpp::export(rng = false)]]
SEXP image_frame(SEXP image, int depth, SEXP framing) {
  const auto [height, width] = pair_of<int64_t>(Rf_getAttrib(image, R_DimSymbol));
  const bool is_packed = TYPEOF(image) == INTSXP;
  const Rcpp::List settings(framing);
  return hold(std::make_shared<Frame>(ferry::data::frame_image(
      {height, width, depth,
       is_packed ? reinterpret_cast<const uint32_t*>(INTEGER(image)) : nullptr,
       is_packed ? nullptr : REAL(image)},
      {pair_of<int64_t>(settings["resized"]), pair_of<int64_t>(settings["offset"]),
       pair_of<int64_t>(settings["size"]), Rcpp::as<std::string>(settings["channels"]),
       Rcpp::as<std::string>(settings["layout"]) == "channels_first",
       pair_of<double>(settings["range"])})));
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
    const size_t bytes = frame->size() * sizeof(float);
    columns[0].items().reserve(rows * bytes);
    columns[0].items().add_numbers({reinterpret_cast<const char*>(frame->data()), bytes});
    columns[0].end_list();
  }
  return hold(Builder::finish(std::move(columns), rows));
}
