#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <iostream>

#include "catch.h"
#endif

#include "roles_support.h"

int main(int argc, char** argv) {
  ferry::test::test_program = argv[0];
  if (argc > 2 && argv[1] == ferry::test::kPlayOption)
    return ferry::test::play({argv + 2, argv + argc});
  Catch::Session session;
  // A test that returns before it has asserted anything fails.
  session.configData().warnings = Catch::WarnAbout::NoAssertions;
  const int status = session.run(argc, argv);
#ifdef CATCH_CONFIG_RUNNER
  // tools/count-results.R reads this line.
  if (!skipped_tests.empty())
    std::cout << "Counted as passed above, but skipped: " << skipped_tests.size() << "\n";
#endif
  return status;
}
