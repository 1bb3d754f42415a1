#include <filesystem>

#include "formats/load.h"
#include "formats/onnx/onnx_reader.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string field(uint64_t number, uint64_t value) { return varint(number << 3) + varint(value); }
std::string field(uint64_t number, const std::string& bytes) {
  return varint(number << 3 | 2) + varint(bytes.size()) + bytes;
}

std::string model_of(const std::string& graph) {
  return field(1, 8) + field(7, graph + field(12, field(1, "w"))) + field(8, field(2, 17));
}

// A float tensor named "w", as a graph's initializer.
std::string weight(uint64_t size, const std::string& data) {
  return field(5, field(1, size) + field(2, 1) + field(8, "w") + data);
}

std::string external(const std::string& location, const std::string& offset = "0") {
  return field(13, field(1, "location") + field(2, location)) +
         field(13, field(1, "offset") + field(2, offset)) + field(14, 1);
}

std::string onnx_refusal(const std::string& bytes, const std::string& folder = ".") {
  return error_of(
      [&] { ops::check_support(formats::onnx::read_model(bytes_of(bytes), folder).graph); });
}

}  // namespace

TEST_CASE("every truncation of an ONNX file is a format error") {
  const std::string bytes(file_bytes(FERRY_FIXTURES "/onnx-windows.onnx").view);
  int missed = 0;
  for (size_t size = 0; size < bytes.size(); ++size)
    missed +=
        contains(onnx_refusal(bytes.substr(0, size)), "format: The file is truncated") ? 0 : 1;
  CHECK(missed == 0);
}

TEST_CASE("a tensor's shape is checked against its data before anything is allocated") {
  CHECK(onnx_refusal(model_of(weight(1, field(9, "abcd")))) == "no error");
  CHECK(contains(onnx_refusal(model_of(weight(uint64_t{1} << 37, field(9, "abcd")))),
                 "do not match its shape"));
  CHECK(contains(onnx_refusal(model_of(weight(uint64_t{1} << 37, ""))), "do not match its shape"));
  CHECK(contains(onnx_refusal(model_of(weight(uint64_t{1} << 62, ""))), "past the limit"));
}

TEST_CASE("graphs may nest only so deep, and have only so many nodes") {
  std::string graph;
  for (int i = 0; i < 20; ++i)
    graph = field(
        1, field(4, "If") + field(5, field(1, "then_branch") + field(6, graph) + field(20, 5)));
  CHECK(contains(onnx_refusal(model_of(graph)), "nest past the limit of 16"));

  const std::string node = field(1, field(4, "Relu"));
  std::string many;
  for (int i = 0; i <= 1'000'000; ++i) many += node;
  CHECK(contains(onnx_refusal(model_of(many)), "past the limit of 1000000"));
}

TEST_CASE("all that ferry lacks is listed at once") {
  const auto node = [](const char* op, const char* output, const std::string& more = "") {
    return field(1, field(1, "w") + field(2, output) + field(4, op) + more);
  };
  const std::string graph = weight(0, "") + node("Zebra", "a") + node("Zebra", "b") +
                            node("Relu", "c", field(7, "com.other")) +
                            node("Relu", "d", field(5, field(1, "odd") + field(20, 2)));
  CHECK(onnx_refusal(model_of(graph)) ==
        "unsupported: It uses what ferry lacks: Relu with the attribute \"odd\", Zebra, "
        "com.other.Relu.");
  CHECK(onnx_refusal(model_of(field(5, field(2, 14) + field(8, "w")) + node("Zebra", "a"))) ==
        "unsupported: It uses what ferry lacks: ONNX element type 14, Zebra.");
}

TEST_CASE("external data must lie inside the model's folder") {
  const ScratchFolder scratch;
  const std::string outside = scratch.write("secret", "12345678");
  scratch.write("model-other/data", "12345678");
  scratch.write("model/parts/data", std::string("skip\0\0\x80\x3F", 8));
  const std::string folder = scratch.path() + "/model";
  std::vector<std::string> escapes{outside, "../secret", "parts/../../secret"};
  if (is_windows()) {
    escapes.emplace_back(R"(parts\..\..\secret)");
  } else {
    std::filesystem::create_symlink(outside, folder + "/link");
    std::filesystem::create_directory_symlink(folder + "-other", folder + "/neighbour");
    escapes.insert(escapes.end(), {"link", "neighbour/data"});
  }

  const Model model =
      formats::onnx::read_model(bytes_of(model_of(weight(1, external("parts/data", "4")))), folder);
  CHECK(model.graph.weights.at("w").to_reals() == std::vector<double>{1});
  for (const std::string& location : escapes) {
    CAPTURE(location);
    CHECK(contains(onnx_refusal(model_of(weight(1, external(location))), folder),
                   "lies outside the model's folder"));
  }
  CHECK(contains(onnx_refusal(model_of(weight(1, external("absent"))), folder), "does not exist"));
  CHECK(
      contains(onnx_refusal(model_of(weight(1, external("parts"))), folder), "not a regular file"));
  for (const char* offset : {"5", "-4", "9223372036854775807", "x"}) {
    CHECK(contains(onnx_refusal(model_of(weight(1, external("parts/data", offset))), folder),
                   "is truncated"));
  }
}

TEST_CASE("weights may be linked from the folder that the model itself is linked from") {
  if (is_windows()) SKIP("MinGW cannot make links.");
  namespace fs = std::filesystem;
  const ScratchFolder scratch;
  const std::string one("\0\0\x80\x3F", 4);
  scratch.write("store/graph", model_of(weight(1, external("data"))));
  for (const char* name : {"store/a", "store/deeper/b", "view/c", "store-other/d", "e"})
    scratch.write(name, one);
  const fs::path root = scratch.path();
  fs::create_symlink("../e", root / "store/escape");
  fs::create_symlink("graph", root / "store/alias");
  fs::create_symlink("../store/alias", root / "view/model");
  fs::copy_file(root / "store/graph", root / "view/copy");
  fs::create_directory_symlink("view", root / "shortcut");

  const auto outcome = [&](const char* model, const char* target) {
    fs::remove(root / "view/data");
    fs::create_symlink(root / target, root / "view/data");
    return error_of([&] {
      const Graph graph = formats::read_model({(root / model).u8string()}).graph;
      CHECK(graph.weights.at("w").to_reals() == std::vector<double>{1});
    });
  };
  for (const char* model : {"view/model", "shortcut/model"}) {
    for (const char* target : {"store/a", "store/deeper/b", "view/c"})
      CHECK(outcome(model, target) == "no error");
    for (const char* target : {"store-other/d", "e", "store/escape"})
      CHECK(contains(outcome(model, target), "lies outside the model's folder"));
  }
  CHECK(contains(outcome("view/copy", "store/a"), "lies outside the model's folder"));
}
