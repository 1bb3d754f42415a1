#include <filesystem>

#include "support.h"
#include "targets.h"

using namespace ferry;

TEST_CASE("inputs that once broke a fuzz target now give errors or answers") {
  const std::map<std::string, void (*)(std::string_view)> targets{
      {"channel", fuzz::channel},
      {"ferry_file", fuzz::ferry_file},
      {"mxnet_params", fuzz::mxnet_params},
      {"mxnet_symbol", fuzz::mxnet_symbol},
      {"onnx", fuzz::onnx}};
  int replayed = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(FERRY_FINDINGS)) {
    if (!entry.is_regular_file()) continue;
    const std::string path = entry.path();
    CAPTURE(path);
    CHECK_NOTHROW(targets.at(entry.path().parent_path().filename())(test::file_bytes(path).view));
    ++replayed;
  }
  CHECK(replayed > 0);
}
