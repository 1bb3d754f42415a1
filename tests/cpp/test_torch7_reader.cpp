// Forms of Torch7's files that its fixtures lack, and files that are refused.
#include <cstring>

#include "formats/torch7/reader.h"
#include "formats/torch7/translation.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

// Each method gives the bytes of one value, as torch.save() writes it.
struct LuaWriter {
  using Fields = std::vector<std::pair<std::string, std::string>>;

  template <class T>
  static std::string raw(T value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }
  static std::string counted(const std::string& text) {
    return raw(static_cast<int32_t>(text.size())) + text;
  }
  static std::string number(double value) { return raw(1) + raw(value); }
  std::string longs(const Ints& values) const {
    std::string bytes;
    for (const int64_t value : values) bytes += raw(value).substr(0, long_bytes);
    return bytes;
  }
  std::string instance(const std::string& name) {
    return raw(4) + raw(++count) + (has_versions ? counted("V 1") : "") + counted(name);
  }

  // An empty key stands for the next position.
  std::string table(const Fields& fields) {
    std::string bytes = raw(3) + raw(++count) + raw(static_cast<int32_t>(fields.size()));
    int position = 0;
    for (const auto& [key, value] : fields)
      bytes += (key.empty() ? number(++position) : raw(2) + counted(key)) + value;
    return bytes;
  }
  std::string module(const std::string& name, const Fields& fields = {}) {
    return instance(name) + table(fields);
  }
  std::string chain(const Fields& modules) {
    return module("nn.Sequential", {{"modules", table(modules)}});
  }

  // Over a storage of 1 to 6.
  std::string linear(const Shape& shape, const Ints& strides, int64_t offset) {
    std::string weight = instance("torch.FloatTensor") + raw(2) + longs(shape) + longs(strides) +
                         longs({offset}) + instance("torch.FloatStorage") + longs({6});
    for (const float value : {1.F, 2.F, 3.F, 4.F, 5.F, 6.F}) weight += raw(value);
    return module("nn.Linear", {{"weight", weight}});
  }

  size_t long_bytes = 8;
  bool has_versions = true;
  int32_t count = 0;
};

Model read_torch7(std::string_view bytes) {
  return formats::torch7::read_network(bytes_of(bytes), {});
}

std::string torch7_refusal(std::string_view bytes) {
  return error_of([&] { read_torch7(bytes); });
}

std::vector<double> torch7_answer(std::string_view bytes, const std::vector<double>& row) {
  const Tensor input = Tensor::of_reals(DType::f32, {1, static_cast<int64_t>(row.size())}, row);
  return reference_engine(read_torch7(bytes).graph).run({input}).at(0).to_reals();
}

std::string torch7_fixture(const std::string& name) {
  return std::string(file_bytes(cat({FERRY_FIXTURES, "/torch7/", name, ".t7"})).view);
}

}  // namespace

TEST_CASE("Torch7 files may have short longs, and no versions") {
  LuaWriter lua;
  lua.long_bytes = GENERATE(4, 8);
  lua.has_versions = GENERATE(false, true);
  CHECK(torch7_answer(lua.linear({2, 2}, {1, 3}, 2), {1, 10}) == std::vector<double>{52, 63});
}

TEST_CASE("a Torch7 text file may have Windows's line ends") {
  const std::string text = torch7_fixture("graph-text");
  std::string windows;
  for (const char c : text) windows += c == '\n' ? "\r\n" : std::string(1, c);
  CHECK(formats::torch7::looks_like_stream(windows));
  const NamedTensors expected = read_torch7(text).graph.weights;
  for (const auto& [name, weight] : read_torch7(windows).graph.weights)
    CHECK(weight.to_reals() == expected.at(name).to_reals());
}

TEST_CASE("a Torch7 tensor must lie within its storage") {
  LuaWriter lua;
  for (const std::string& file :
       {lua.linear({2, 3}, {3, 1}, 2), lua.linear({2, 3}, {3, 1}, 0),
        lua.linear({2, 3}, {-3, 1}, 4), lua.linear({3, 3}, {INT64_MAX / 2 + 1, 1}, 1)})
    CHECK(contains(torch7_refusal(file), "a tensor lies outside its storage"));
  CHECK(contains(torch7_refusal(lua.linear({1 << 18, 1 << 18}, {0, 0}, 1)), "far more elements"));
}

TEST_CASE("every Torch7 module that ferry lacks is named at once") {
  LuaWriter lua;
  CHECK(torch7_refusal(lua.chain(
            {{"", lua.module("nn.Zebra")}, {"", lua.chain({{"", lua.module("mine.Layer")}})}})) ==
        "unsupported: It uses what ferry lacks: mine.Layer, nn.Zebra.");
}

TEST_CASE("a Torch7 checkpoint must show which network is the model") {
  LuaWriter lua;
  CHECK(torch7_answer(lua.table({{"best", lua.module("nn.Tanh")}, {"model", lua.module("nn.Abs")}}),
                      {-2}) == std::vector<double>{2});
  CHECK(torch7_answer(lua.table({{"loss", lua.module("nn.MSECriterion")},
                                 {"protos", lua.table({{"net", lua.module("nn.Square")}})}}),
                      {-2}) == std::vector<double>{4});
  CHECK(contains(
      torch7_refusal(lua.table({{"G", lua.module("nn.Abs")}, {"D", lua.module("nn.Abs")}})),
      "2 networks (\"D\", \"G\")"));
  CHECK(contains(torch7_refusal(lua.table({{"epoch", lua.number(3)}})), "no network"));
}

TEST_CASE("a Torch7 model that holds itself is refused") {
  LuaWriter lua;
  const std::string outer = lua.instance("nn.Sequential");
  const std::string itself = outer.substr(0, 8);
  CHECK(contains(torch7_refusal(outer + lua.table({{"modules", lua.table({{"", itself}})}})),
                 "nest past the limit of 100"));
}

TEST_CASE("damage to a Torch7 file gives an error and nothing worse") {
  std::mt19937 random(1);
  for (const char* name : {"resnet-cuda", "graph-text", "one-at-a-time"}) {
    const std::string whole = torch7_fixture(name);
    int refused = 0;
    for (int round = 0; round < 40; ++round) {
      std::string damaged = whole;
      for (int i = 0; i < 3; ++i) damaged[random() % whole.size()] = static_cast<char>(random());
      refused += torch7_refusal(damaged) == "no error" ? 0 : 1;
      CHECK(
          starts_with(torch7_refusal(whole.substr(0, random() % (whole.size() - 2))), "format: "));
    }
    CHECK(refused > 0);
  }
}
