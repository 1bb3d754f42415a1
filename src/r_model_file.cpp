#include "r_model_file.h"

#include <R_ext/Altrep.h>

#include "os/memory.h"
#include "r_values.h"

namespace ferry::bridge {
namespace {

struct ModelFile {
  os::Descriptor file;
  int64_t bytes;
  os::Pages mapping;  // made only if R code looks at the elements
};

R_altrep_class_t file_class;

ModelFile& held_by(SEXP vector) {
  return *static_cast<ModelFile*>(R_ExternalPtrAddr(R_altrep_data1(vector)));
}

// R calls the methods below directly, so no exception may leave them.
template <class Body>
bool succeeds(Body body) noexcept {
  try {
    body();
    return true;
  } catch (...) {
    return false;
  }
}

R_xlen_t file_length(SEXP vector) { return held_by(vector).bytes; }

void* file_data(SEXP vector, Rboolean /*writable*/) {
  ModelFile& model = held_by(vector);
  if (!model.mapping && !succeeds([&] {
        model.mapping = os::map_file(model.file, model.bytes, os::Access::private_write);
      })) {
    Rf_error("The model's bytes could not be mapped into memory.");
  }
  return model.mapping.get();
}

SEXP file_state(SEXP vector) {
  const ModelFile& model = held_by(vector);
  SEXP bytes = Rf_allocVector(RAWSXP, model.bytes);
  if (!succeeds([&] { model.file.read_at(0, RAW(bytes), model.bytes); }))
    Rf_error("The model's bytes could not be read.");
  return bytes;
}

// If the bytes cannot move off the heap, they work where they are.
SEXP file_from_state(SEXP /*class*/, SEXP state) {
  SEXP bytes = state;
  if (TYPEOF(state) != RAWSXP || Rf_xlength(state) == 0) return bytes;
  succeeds([&] { bytes = wrap_model_file(sealed_file_of(state)); });
  return bytes;
}

}  // namespace

Rcpp::RObject wrap_model_file(os::Descriptor file) {
  const int64_t bytes = file.size();
  const Rcpp::XPtr<ModelFile> owner(new ModelFile{std::move(file), bytes, nullptr});
  return R_new_altrep(file_class, owner, R_NilValue);
}

os::Descriptor sealed_file_of(SEXP bytes) {
  return os::sealed_copy("ferry-model", raw_view(bytes));
}

const os::Descriptor* model_file_of(SEXP bytes) {
  return R_altrep_inherits(bytes, file_class) != 0 ? &held_by(bytes).file : nullptr;
}

}  // namespace ferry::bridge

// The class's name is written into every saved model, so it can never change.
// [[Rcpp::init]]
void register_model_file_class(DllInfo* dll) {
  using namespace ferry::bridge;
  // The name is stored with each model that saveRDS() keeps.
  file_class = R_make_altraw_class("ferry_image", "ferry", dll);
  R_set_altrep_Length_method(file_class, file_length);
  R_set_altvec_Dataptr_method(file_class, file_data);
  R_set_altrep_Serialized_state_method(file_class, file_state);
  R_set_altrep_Unserialize_method(file_class, file_from_state);
}
