// Operators that rearrange elements, which the CPU back end keeps as views where it can.
#include <algorithm>
#include <numeric>

#include "core/order.h"
#include "core/strided.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

std::string ints(GraphBuilder& g, const Ints& values) { return g.weight(Tensor::of_ints(values)); }

Attributes on_axis(int64_t axis) { return {{"axis", Attribute::of_int(axis)}}; }

}  // namespace

TEST_CASE("a strided copy moves each element once, between any two orders and in any parts") {
  std::mt19937 generator(3);
  for (int trial = 0; trial < 200; ++trial) {
    Shape shape;
    while (shape.size() <= static_cast<size_t>(trial % 4))
      shape.push_back(Ints{1, 2, 3, 4, 9, 17, shape.empty() ? 1100 : 5}[generator() % 7]);
    const auto shuffled_strides = [&] {
      Order order = row_major(shape.size());
      std::shuffle(order.begin(), order.end(), generator);
      return dense_strides(shape, order);
    };
    const Ints from = shuffled_strides();
    const Ints to = shuffled_strides();
    CAPTURE(shape, from, to);
    const Tensor source = random_tensor(shape);
    std::vector<float> expected(source.count());
    Ints index(shape.size());
    do {
      expected[std::inner_product(index.begin(), index.end(), to.begin(), int64_t{0})] =
          source.data<float>()[std::inner_product(index.begin(), index.end(), from.begin(),
                                                  int64_t{0})];
    } while (next_index(index, shape));
    std::vector<float> actual(source.count());
    const StridedCopy copy(shape, from, to, 4);
    copy.run(source.data(), actual.data(), copy.parts() / 3, copy.parts());
    copy.run(source.data(), actual.data(), 0, copy.parts() / 3);
    CHECK((actual == expected));
  }
}

TEST_CASE("channels are split, shuffled and joined from either layout") {
  for (const bool starts_last : {false, true}) {
    GraphBuilder g;
    std::string x = g.input({2, 24, 5, 6});
    if (starts_last) x = g.batch_norm(x, 24);
    const auto half = [&](int64_t first) {
      return g.node("Slice", {x, ints(g, {first}), ints(g, {first + 12}), ints(g, {1})});
    };
    const std::string joined = g.node(
        "Concat", {half(0), g.node("Conv", {half(12), g.weight({12, 12, 1, 1})})}, on_axis(1));
    const std::string crossed =
        g.node("Transpose", {g.node("Reshape", {joined, ints(g, {2, 2, 12, 5, 6})})},
               {{"perm", Attribute::of_ints({0, 2, 1, 3, 4})}});
    const std::string shuffled = g.node("Reshape", {crossed, ints(g, {2, 24, 5, 6})});
    check_fast_path(g, {g.node("Conv", {shuffled, g.weight({7, 24, 2, 2})}), shuffled,
                        g.node("Flatten", {crossed})});
  }
}

TEST_CASE("views that run backwards, repeat, or are only the start of a buffer") {
  GraphBuilder g;
  const std::string x = g.node("Relu", {g.input({3, 4, 7, 6})});
  const std::string backwards = g.node(
      "Slice", {x, ints(g, {-1, -1}), ints(g, {-99, -99}), ints(g, {1, 3}), ints(g, {-1, -2})});
  const std::string first = g.node("Gather", {x, ints(g, {0})}, on_axis(0));
  const std::string repeated = g.node("Expand", {first, ints(g, {2, 1, 1, 1})});
  check_fast_path(
      g, {first, backwards, g.node("Conv", {backwards, g.weight({5, 4, 2, 2})}),
          g.node("Conv", {repeated, g.weight({5, 4, 2, 2})}), g.node("Flatten", {repeated}),
          g.node("Gather", {g.batch_norm(x, 4), ints(g, {-2})}, on_axis(2))});
}

TEST_CASE("padding with a number keeps either layout") {
  GraphBuilder g;
  const std::string x = g.input({2, 5, 3, 4});
  const std::string fill = g.weight(Shape{});
  std::vector<std::string> outputs;
  for (const std::string& source : {x, g.batch_norm(x, 5)}) {
    for (const Ints& pads : {Ints{0, 1, 2, 0, 1, 0, 0, 3}, Ints(8, 0), {0, 0, -1, 1, 0, 0, 0, 0}})
      outputs.push_back(g.node("Pad", {source, ints(g, pads), fill}));
  }
  check_fast_path(g, outputs);
}
