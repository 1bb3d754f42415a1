// What the files of this folder share.
#pragma once

#include <functional>

// With FERRY_PLAIN_POSIX, Linux takes the path that macOS and the BSDs do, so that it can test it.
#if defined(__linux__) && !defined(FERRY_PLAIN_POSIX)
#define FERRY_LINUX
#endif

namespace ferry::os {

// Runs `body` on a thread that nobody waits for, and on which R's signal handlers never run.
// False if no thread can be started.
bool run_in_background(std::function<void()> body) noexcept;

}  // namespace ferry::os
