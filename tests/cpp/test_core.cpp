#include <cmath>

#include "core/graph_check.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

uint16_t bits_of(double value, DType type) {
  return *Tensor::of_reals(type, {}, {value}).data<uint16_t>();
}

Graph graph_of(std::vector<Node> nodes) {
  return {
      {{"x", DType::f32, std::nullopt}}, {{"y", DType::f32, std::nullopt}}, {}, std::move(nodes)};
}

}  // namespace

TEST_CASE("16-bit floats have IEEE 754's encodings, and round to even") {
  CHECK(bits_of(1, DType::f16) == 0x3C00);
  CHECK(bits_of(-2, DType::f16) == 0xC000);
  CHECK(bits_of(65504, DType::f16) == 0x7BFF);
  CHECK(bits_of(65520, DType::f16) == 0x7C00);
  CHECK(bits_of(0x1p-24, DType::f16) == 0x0001);
  CHECK(bits_of(0x1p-25, DType::f16) == 0x0000);
  CHECK(bits_of(1 + 0x1p-11, DType::f16) == 0x3C00);
  CHECK(bits_of(1 + 0x3p-11, DType::f16) == 0x3C02);
  CHECK(bits_of(M_PI, DType::bf16) == 0x4049);
  CHECK(bits_of(1e300, DType::bf16) == 0x7F80);
}

TEST_CASE("every 16-bit float survives a round trip through float64") {
  for (const DType type : {DType::f16, DType::bf16}) {
    int changed = 0;
    for (int code = 0; code < 65536; ++code) {
      const auto bits = static_cast<uint16_t>(code);
      const double value = Tensor::view(type, {}, &bits).to_reals()[0];
      changed += !std::isnan(value) && bits_of(value, type) != bits ? 1 : 0;
    }
    CHECK(changed == 0);
  }
}

TEST_CASE("conversions to integers truncate and wrap") {
  CHECK(Tensor::of_reals(DType::i32, {4}, {2.9, -2.9, NAN, 0}).to_ints() == Ints{2, -2, 0, 0});
  CHECK(Tensor::of_ints({127, 128, -129}).converted(DType::i8).to_ints() == Ints{127, -128, 127});
  CHECK(Tensor::of_reals(DType::boolean, {3}, {0, 0.5, -1}).to_ints() == Ints{0, 1, 1});
}

TEST_CASE("shapes past the limits are refused") {
  CHECK(contains(error_of([] { element_count({1 << 30, 1 << 30, 1 << 30}); }), "past the limit"));
  CHECK(contains(error_of([] { element_count({0, INT64_MAX, 2}); }), "past the limit"));
  CHECK(contains(error_of([] { element_count(Shape(33, 1)); }), "33 axes"));
  CHECK(contains(error_of([] { element_count({2, -3}); }), "negative"));
}

TEST_CASE("JSON keeps numbers exactly") {
  const std::vector<double> reals{0.1,   1e-308,   5e-324,   1.7976931348623157e308,
                                  2e-5F, HUGE_VAL, -HUGE_VAL};
  const Ints integers{INT64_MIN, INT64_MAX, (int64_t{1} << 53) + 1};
  const Json json =
      Json::parse(Json::object({{"r", reals}, {"i", integers}, {"n", std::nan("")}}).dump());
  CHECK(json["r"].reals() == reals);
  CHECK(json["i"].integers() == integers);
  CHECK(std::isnan(json["n"].real()));
}

TEST_CASE("bad JSON is a format error") {
  CHECK(contains(error_of([] { Json::parse(std::string(100000, '[')); }),
                 "format: Its JSON nests past"));
  CHECK(contains(error_of([] { Json::parse("{\"a\": [1,"); }), "cut short"));
  CHECK(contains(error_of([] { Json::parse("{} x"); }), "damaged"));
  CHECK(contains(error_of([] { Json::parse(std::string_view("{}\0x", 4)); }), "stray zero"));
  CHECK(contains(error_of([] { Json::parse("[1.5]").integers(); }), "where an integer belongs"));
}

TEST_CASE("foreign bytes become printable") {
  CHECK(printable("caf\xC3\xA9 \xE4\xB8\xAD") == "caf\xC3\xA9 \xE4\xB8\xAD");
  CHECK(printable("a\xFF\n\xC0\x80\xED\xA0\x80\xC3") ==
        "a\\xff\\x0a\\xc0\\x80\\xed\\xa0\\x80\\xc3");
  CHECK(valid_utf8(std::string_view("a\t\0", 3)) == "a\t\\x00");
  CHECK(format_bytes(999) == "999 bytes");
  CHECK(format_bytes(1'549'000'000) == "1.5 GB");
}

TEST_CASE("graphs are sorted, and unsound ones are refused") {
  Graph shuffled =
      graph_of({{"b", "Relu", 20, {"h"}, {"y"}, {}}, {"a", "Relu", 20, {"x"}, {"h"}, {}}});
  sort_and_check(shuffled);
  CHECK(shuffled.nodes[0].name == "a");

  const auto refusal = [](Graph graph) { return error_of([&] { sort_and_check(graph); }); };
  CHECK(contains(refusal(graph_of({{"a", "Add", 20, {"x", "y"}, {"y"}, {}}})), "cycle"));
  CHECK(contains(refusal(graph_of({{"a", "Relu", 20, {"z"}, {"y"}, {}}})),
                 "\"z\" is used but never defined"));
  CHECK(contains(refusal(graph_of({{"a", "Relu", 20, {"x"}, {"x"}, {}}})), "defined twice"));
  CHECK(contains(refusal(graph_of({})), "\"y\" is used but never defined"));
}
