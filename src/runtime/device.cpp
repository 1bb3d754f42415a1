#include "runtime/device.h"

#include <cstdio>

namespace ferry::runtime {

Finding mismatch(const Gpu& gpu, const Platform& platform, std::string_view subject, double error) {
  char number[32];
  std::snprintf(number, sizeof number, "%.1e", error);
  return {"mismatch",
          cat({gpu.title(), " did not give the CPU's answer on ", subject,
               ": the relative error is ", number, "."}),
          cat({platform.testing_advice, " If it is sound, please report this with the model."})};
}

Mismatch::Mismatch(const Gpu& gpu, const Platform& platform, std::string_view subject, double error)
    : Error(ErrorKind::device, "") {
  const Finding finding = mismatch(gpu, platform, subject, error);
  message = finding.reason;
  remedy = finding.remedy;
  on_gpu = true;
}

}  // namespace ferry::runtime
