#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/interfaces/catch_interfaces_capture.hpp>
#else
#include <catch2/catch.hpp>
// Version 2 cannot skip.
#define SKIP(reason) \
  do {               \
    WARN(reason);    \
    return;          \
  } while (false)
#endif
