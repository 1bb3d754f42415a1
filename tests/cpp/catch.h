#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/interfaces/catch_interfaces_capture.hpp>
#else
#include <catch2/catch.hpp>
#include <set>
#include <string>

// Version 2 cannot skip, and counts such a test as passed. main() reports these afterwards.
inline std::set<std::string> skipped_tests;

#define SKIP(reason)                                                      \
  do {                                                                    \
    skipped_tests.insert(Catch::getResultCapture().getCurrentTestName()); \
    WARN(reason);                                                         \
    SUCCEED();                                                            \
    return;                                                               \
  } while (false)
#endif
