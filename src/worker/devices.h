// The table of GPU platforms.
#pragma once

#include "runtime/device.h"

namespace ferry::worker {

// Null if there is none of that name.
const runtime::Platform* platform_named(std::string_view name);

// The one that forecasts assume, since they describe other machines.
const runtime::Platform& default_platform();

// Of the first platform that has a GPU here, or else of the default. Each may take `seconds`.
runtime::Survey survey_devices(const std::string& worker, double seconds);

}  // namespace ferry::worker
