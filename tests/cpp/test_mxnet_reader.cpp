#include <numeric>

#include "formats/mxnet/checkpoint.h"
#include "formats/mxnet/params.h"
#include "formats/mxnet/translation.h"
#include "os/files.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;
namespace mxnet = formats::mxnet;

namespace {

std::string one_layer(std::string_view op, std::string_view settings) {
  return cat(
      {R"({"nodes": [{"op": "null", "name": "data", "inputs": []}, {"op": "null", "name": "w", "inputs": []},)",
       R"({"name": "layer", "inputs": [[0, 0], [1, 0]], "op": ")", op, R"(", "attrs": {)", settings,
       R"(}}], "heads": [[2, 0]]})"});
}

std::string refusal(const std::string& symbol, const NamedTensors& params) {
  return error_of([&] { mxnet::import_symbol(mxnet::read_symbol(symbol), params); });
}

}  // namespace

TEST_CASE("settings are read in each of MXNet's spellings") {
  mxnet::Settings settings;
  for (const char* text : {"(3,3)", "(3L, 3L)", "[3, 3]"}) {
    settings.set("kernel", text);
    CHECK(settings.tuple("kernel") == Ints{3, 3});
  }
  for (const char* text : {"(3,)", "3"}) {
    settings.set("kernel", text);
    CHECK(settings.tuple("kernel") == Ints{3});
  }
  for (const char* text : {"()", "None"}) {
    settings.set("kernel", text);
    CHECK(settings.tuple("kernel", {7}) == Ints{7});
  }
  settings.set("kernel", "c(3,3)");
  CHECK(contains(error_of([&] { settings.tuple("kernel"); }), "cannot be \"c(3,3)\""));
  settings.set("eps", "2e-005");
  CHECK(settings.real("eps") == 2e-5);
}

TEST_CASE("a weight that is missing or of another model is an error") {
  const std::string symbol = one_layer("FullyConnected", R"("num_hidden": "3", "no_bias": "1")");
  CHECK(refusal(symbol, {{"w", random_tensor({3, 2})}}) == "no error");
  CHECK(contains(refusal(symbol, {}), "The weight \"w\" is missing"));
  CHECK(contains(refusal(symbol, {{"w", random_tensor({4, 2})}}), "does not match num_hidden"));
  CHECK(refusal(one_layer("Zebra", ""), {}) == "unsupported: It uses what ferry lacks: Zebra.");
}

TEST_CASE("every truncation of a parameter file is a format error") {
  const std::string bytes(file_bytes(FERRY_FIXTURES "/mxnet-weighted-0000.params").view);
  int missed = 0;
  for (size_t size = 0; size < bytes.size(); ++size) {
    missed += starts_with(error_of([&] { mxnet::read_params(bytes_of(bytes.substr(0, size))); }),
                          "format: ")
                  ? 0
                  : 1;
  }
  CHECK(missed == 0);
}

TEST_CASE("a checkpoint is found from its prefix or either file") {
  const ScratchFolder scratch;
  const std::string_view empty_list("\x12\x01\0\0\0\0\0\0", 8);
  const std::string symbol = scratch.write("net-1-symbol.json", "{}");
  const std::string ninth = scratch.write("net-1-0009.params", empty_list);
  const std::string last = scratch.write("net-1-10000.params", empty_list);
  scratch.write("net-1-extra-20000.params", empty_list);
  const std::string prefix = scratch.path() + "/net-1";
  CHECK(mxnet::locate(prefix, std::nullopt).params_path == last);
  CHECK(mxnet::locate(symbol, std::nullopt).params_path == last);
  CHECK(mxnet::locate(ninth, std::nullopt).params_path == ninth);
  CHECK(mxnet::locate(last, 9).params_path == ninth);
  CHECK(mxnet::locate(ninth, std::nullopt).symbol_path == symbol);
  CHECK(contains(error_of([&] { mxnet::locate(prefix, 3); }), "no .params file for iteration 3"));
}

TEST_CASE("arrays from before MXNet 0.10 are read") {
  const char* shared = std::getenv("FERRY_SHARED");
  if (shared == nullptr) SKIP("The public MXNet checkpoints are not here.");
  const NamedTensors arrays = mxnet::read_params(
      file_bytes(cat({shared, "/mxnet-checkpoints/apache-legacy/legacy_ndarray.v0"})));
  Ints expected(128);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(arrays.size() == 6);
  for (const auto& array : arrays) CHECK(array.second.to_ints() == expected);
}
