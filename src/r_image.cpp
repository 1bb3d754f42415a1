#include "r_image.h"

#include <R_ext/Altrep.h>

#include "os/memory.h"
#include "r_values.h"

namespace ferry::bridge {
namespace {

struct Image {
  os::Descriptor file;
  int64_t bytes;
  os::Pages mapping;  // made only if R code looks at the elements
};

R_altrep_class_t image_class;

Image& image_of(SEXP vector) {
  return *static_cast<Image*>(R_ExternalPtrAddr(R_altrep_data1(vector)));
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

R_xlen_t image_length(SEXP vector) { return image_of(vector).bytes; }

void* image_data(SEXP vector, Rboolean /*writable*/) {
  Image& image = image_of(vector);
  if (!image.mapping && !succeeds([&] {
        image.mapping = os::map_file(image.file, image.bytes, os::Access::private_write);
      })) {
    Rf_error("The model's bytes could not be mapped into memory.");
  }
  return image.mapping.get();
}

SEXP image_state(SEXP vector) {
  const Image& image = image_of(vector);
  SEXP bytes = Rf_allocVector(RAWSXP, image.bytes);
  if (!succeeds([&] { image.file.read_at(0, RAW(bytes), image.bytes); }))
    Rf_error("The model's bytes could not be read.");
  return bytes;
}

// If the bytes cannot move off the heap, they work where they are.
SEXP image_from_state(SEXP /*class*/, SEXP state) {
  SEXP image = state;
  if (TYPEOF(state) != RAWSXP || Rf_xlength(state) == 0) return image;
  succeeds([&] { image = wrap_image(sealed_file_of(state)); });
  return image;
}

}  // namespace

Rcpp::RObject wrap_image(os::Descriptor file) {
  const int64_t bytes = file.size();
  const Rcpp::XPtr<Image> owner(new Image{std::move(file), bytes, nullptr});
  return R_new_altrep(image_class, owner, R_NilValue);
}

os::Descriptor sealed_file_of(SEXP bytes) {
  return os::sealed_copy("ferry-model", raw_view(bytes));
}

const os::Descriptor* file_of_image(SEXP image) {
  return R_altrep_inherits(image, image_class) != 0 ? &image_of(image).file : nullptr;
}

}  // namespace ferry::bridge

// The class's name is written into every saved model, so it can never change.
// [[Rcpp::init]]
void register_image_class(DllInfo* dll) {
  using namespace ferry::bridge;
  image_class = R_make_altraw_class("ferry_image", "ferry", dll);
  R_set_altrep_Length_method(image_class, image_length);
  R_set_altvec_Dataptr_method(image_class, image_data);
  R_set_altrep_Serialized_state_method(image_class, image_state);
  R_set_altrep_Unserialize_method(image_class, image_from_state);
}
