#include <filesystem>

#include "support.h"
#include "targets.h"

using namespace ferry;
namespace fs = std::filesystem;

TEST_CASE("the fuzz targets survive every fixture, and every input that once broke one") {
  int replayed = 0;
  for (const char* folder : {FERRY_FIXTURES, FERRY_FINDINGS}) {
    if (!fs::exists(folder)) continue;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      if (!entry.is_regular_file()) continue;
      const std::string path = entry.path().u8string();
      CAPTURE(path);
      for (const auto target :
           {fuzz::channel, fuzz::ferry_file, fuzz::huggingface, fuzz::mxnet_params,
            fuzz::mxnet_symbol, fuzz::onnx, fuzz::tfrecord, fuzz::tokenizer, fuzz::hdf5, fuzz::zip,
            fuzz::keras_file, fuzz::keras_config, fuzz::torch7, fuzz::checkpoint, fuzz::pattern,
            fuzz::csv_fields, fuzz::arrow_schema}) {
        CHECK_NOTHROW(target(test::file_bytes(path).view));
      }
      ++replayed;
    }
  }
  CHECK(replayed > 0);
}
