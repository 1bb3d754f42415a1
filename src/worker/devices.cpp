#include "worker/devices.h"

#include "cuda/platform.h"

namespace ferry::worker {
namespace {

// In order of preference.
constexpr const runtime::Platform* kPlatforms[] = {
    &cuda::kPlatform,
};

}  // namespace

const runtime::Platform* platform_named(std::string_view name) {
  for (const runtime::Platform* platform : kPlatforms) {
    if (name == platform->name) return platform;
  }
  return nullptr;
}

const runtime::Platform& default_platform() { return *kPlatforms[0]; }

runtime::Survey survey_devices(const std::string& worker, double seconds) {
  std::vector<runtime::Survey> surveys;
  for (const runtime::Platform* platform : kPlatforms) {
    runtime::Survey& survey = surveys.emplace_back(platform->survey(worker, seconds));
    survey.platform = platform;
    if (!survey.gpus.empty()) return survey;
  }
  return surveys.front();
}

}  // namespace ferry::worker
