#include <cmath>

#include "core/crc32c.h"
#include "formats/ferry/ferry_file.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

// Every element type and every kind of attribute.
Model varied_model() {
  GraphBuilder builder;
  Model model;
  model.graph = builder.finish({builder.node("Relu", {builder.input({2})})});
  model.origin = "onnx";
  model.annotations.add("classes", std::vector<std::string>{"a", "b"});
  for (int type = 0; type <= static_cast<int>(DType::boolean); ++type) {
    model.graph.weights[name_of(static_cast<DType>(type))] =
        Tensor::of_ints({1, 0, 1}).converted(static_cast<DType>(type));
  }
  model.graph.weights["__metadata__"] = random_tensor({});
  model.graph.weights["empty"] = random_tensor({0, 3});
  Attribute body;
  body.type = Attribute::Type::graph;
  body.graph = std::make_shared<Graph>(
      Graph{{}, {{"int8", DType::i8, Shape{}}}, {{"int8", Tensor::of_ints({7})}}, {}});
  model.graph.nodes[0].attributes = {
      {"body", body},
      {"huge", Attribute::of_ints({INT64_MAX, INT64_MIN})},
      {"low", Attribute::of_real(-HUGE_VAL)},
      {"nan", Attribute::of_real(NAN)},
      {"text", Attribute::of_string("inf")},
      {"value", Attribute::of_tensor(random_tensor({3}, DType::f16))}};
  model.example_inputs["x0"] = random_tensor({2});
  model.example_outputs["v0"] = random_tensor({2}, DType::f64);
  return model;
}

std::string written(const Model& model) {
  const os::Descriptor file = os::create_memory_file("test");
  formats::FerryLayout(model).write_to(file);
  return std::string(os::map_whole(file).view);
}

// Edits the header as a newer ferry might have written it, with a right checksum.
std::string with_header_edit(std::string bytes, std::string_view from, std::string_view to) {
  bytes.replace(bytes.find(from), from.size(), to);
  const uint64_t length = *reinterpret_cast<uint64_t*>(bytes.data()) += to.size() - from.size();
  bytes.replace(48, 8, "00000000");
  return bytes.replace(48, 8, crc32c_text(std::string_view(bytes).substr(0, 8 + length)));
}

std::string refusal(std::string_view bytes) {
  return error_of([&] { formats::read_ferry(bytes_of(bytes)); });
}

}  // namespace

TEST_CASE("CRC-32C gives RFC 3720's check values") {
  for (const auto crc : {crc32c, crc32c_portable}) {
    CHECK(crc("") == 0);
    CHECK(crc("123456789") == 0xE3069283);
    CHECK(crc(std::string(32, '\0')) == 0x8A9136AA);
    CHECK(crc(std::string(32, '\xFF')) == 0x62A8AB43);
  }
}

TEST_CASE("a model comes back from its file exactly") {
  const Model model = varied_model();
  const std::string bytes = written(model);
  const Model back = formats::read_ferry(bytes_of(bytes));
  CHECK(written(back) == bytes);
  for (const auto& [name, weight] : model.graph.weights) {
    CAPTURE(name);
    CHECK(back.graph.weights.at(name).is_stored_as(weight.dtype()));
    CHECK(relative_error(back.graph.weights.at(name), weight) == 0);
  }
  const Node& node = back.graph.nodes[0];
  CHECK(node.integers("huge") == Ints{INT64_MAX, INT64_MIN});
  CHECK(node.real("low", 0) == -HUGE_VAL);
  CHECK(std::isnan(node.real("nan", 0)));
  CHECK(node.string("text", "") == "inf");
  CHECK(node.attribute("body", Attribute::Type::graph).graph->weights.at("int8").to_ints() ==
        Ints{7});
  CHECK(back.example_outputs.at("v0").to_reals() == model.example_outputs.at("v0").to_reals());
}

TEST_CASE("every flipped bit is noticed") {
  std::string bytes = written(varied_model());
  int missed = 0;
  for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    char& byte = bytes[bit / 8];
    const char original = std::exchange(byte, static_cast<char>(byte ^ 1 << bit % 8));
    missed += starts_with(refusal(bytes), "format: ") ? 0 : 1;
    byte = original;
  }
  CHECK(missed == 0);
}

TEST_CASE("every truncation is noticed, and so are extra bytes") {
  const std::string bytes = written(varied_model());
  int missed = 0;
  for (size_t size = 0; size < bytes.size(); ++size)
    missed += contains(refusal(bytes.substr(0, size)), "format: The file is truncated") ? 0 : 1;
  CHECK(missed == 0);
  CHECK(contains(refusal(bytes + "x"), "stray data"));
}

TEST_CASE("what only a newer ferry can read is refused as such") {
  const std::string bytes = written(varied_model());
  CHECK(
      refusal(with_header_edit(bytes, R"(version":"1")", R"(version":"2")")) ==
      "format: It has format version 2, which is newer than the version 1 that this ferry reads.");
  CHECK(contains(refusal(with_header_edit(bytes, R"("[]")", R"("[\"future\"]")")),
                 "requires \"future\""));
  CHECK(refusal(with_header_edit(bytes, R"("ferry.requires")",
                                 R"("ferry.hint":"12345678","ferry.requires")")) == "no error");
}

TEST_CASE("a long list is a tensor, unless the first release has its operator") {
  const auto file_with = [](const char* op, const char* list) {
    GraphBuilder builder;
    const Attributes attributes{{list, Attribute::of_reals(std::vector<double>(2000, 0.5))}};
    Model model;
    model.graph = builder.finish({builder.node(op, {builder.input({1, 2000})}, attributes)});
    return written(model);
  };
  const std::string old = file_with("ai.onnx.ml.Scaler", "scale");
  CHECK(contains(old, R"("ferry.requires":"[]")"));
  CHECK(contains(old, "0.5,0.5"));
  const std::string newer = file_with("ai.onnx.ml.LinearRegressor", "coefficients");
  CHECK(contains(newer, "graph.long_lists"));
  CHECK(!contains(newer, "0.5,0.5"));
}

TEST_CASE("a header cannot claim more than the file has") {
  const std::string bytes = written(varied_model());
  CHECK(contains(refusal(with_header_edit(bytes, R"("shape":[0,3])", R"("shape":[90000,90000])")),
                 "does not lie where"));
  CHECK(contains(refusal(std::string(6, '\x7F') + std::string("\0\0{}", 4)),
                 "past the limit of 100.0 MB"));
}
