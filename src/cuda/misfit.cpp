#include "cuda/misfit.h"

#include <cstdio>

#include "ops/movement.h"

namespace ferry::cuda {
namespace {

[[noreturn]] void refuse_halves(std::string message) {
  Error error(ErrorKind::input, std::move(message));
  error.remedy = "Rescale the data, or load with `precision = \"single\"`.";
  error.on_gpu = true;
  throw std::move(error);
}

}  // namespace

void raise_misfit(const FerryMisfit& misfit) {
  char number[32];
  std::snprintf(number, sizeof number, "%g", misfit.real);
  switch (misfit.kind) {
    case FERRY_BAD_INDEX: ops::resolve_index(misfit.whole, misfit.length); break;
    case FERRY_BAD_LENGTH: ops::misfit({"A sequence cannot have length ", misfit.whole, "."});
    case FERRY_TOO_LARGE:
      refuse_halves(cat({"It got ", number, ", and half precision ends at 65504."}));
    case FERRY_TOO_SMALL:
      refuse_halves("It got only numbers that are too small for half precision.");
  }
}

}  // namespace ferry::cuda
