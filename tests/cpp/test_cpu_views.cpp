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

// Each link rearranges an earlier value, or reads it through a kernel that wants some layout.
class RandomViews {
 public:
  explicit RandomViews(unsigned seed) : random_(seed) {
    Shape shape(between(1, 5));
    for (int64_t& size : shape) size = between(1, 5);
    std::vector<std::string> values{g.input(shape)};
    for (int link = 0; link < 10; ++link) {
      const std::string x = between(0, 3) > 0 ? values.back() : values[random_() % values.size()];
      const std::string y = add_link(x, shape_of(x));
      shape = shape_of(y);
      const int64_t count = element_count(shape);
      if (count > 0 && count < 3000 && !shape.empty() && shape.size() < 7) values.push_back(y);
      if (link == 9 || count == 0 || between(0, 2) == 0) outputs.push_back(y);
    }
  }

  GraphBuilder g;
  std::vector<std::string> outputs;

 private:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }

  Shape shape_of(const std::string& name) const {
    const Graph graph = g.finish({name});
    const passes::Program program = passes::specialize(graph, runtime::shapes_of(g.inputs));
    return program.tensor(program.outputs[0]).shape();
  }

  Ints numbers(size_t count, int64_t low, int64_t high) {
    Ints values(count);
    for (int64_t& value : values) value = between(low, high);
    return values;
  }

  std::string convolved(const std::string& x, const Shape& s) {
    const size_t axes = s.size() - 2;
    Shape weights{between(1, 10), s[1]};
    for (size_t i = 2; i < s.size(); ++i) weights.push_back(between(1, std::min<int64_t>(s[i], 2)));
    return g.node("Conv", {x, g.weight(weights)},
                  {{"strides", Attribute::of_ints(numbers(axes, 1, 2))},
                   {"pads", Attribute::of_ints(numbers(2 * axes, 0, between(0, 1)))}});
  }

  std::string add_link(const std::string& x, Shape s) {
    const int64_t axis = between(0, static_cast<int64_t>(s.size()) - 1);
    const int64_t size = s[axis];
    switch (between(0, 10)) {
      case 0: {
        Ints order = ops::first_axes(s.size());
        std::shuffle(order.begin(), order.end(), random_);
        return g.node("Transpose", {x}, {{"perm", Attribute::of_ints(order)}});
      }
      case 1: {
        const Ints bounds = numbers(2, -size - 1, size);
        return g.node("Slice", {x, ints(g, {bounds[0]}), ints(g, {bounds[1]}), ints(g, {axis}),
                                ints(g, {Ints{-2, -1, 1, 2}[between(0, 3)]})});
      }
      case 2:
        s.insert(s.begin(), between(0, 1), 1);
        std::replace(s.begin(), s.end(), int64_t{1}, between(1, 3));
        return g.node("Expand", {x, ints(g, s)});
      case 3: std::shuffle(s.begin(), s.end(), random_); return g.node("Reshape", {x, ints(g, s)});
      case 4:
        s[axis] = size % 2 == 0 ? 2 : 1;
        s.insert(s.begin() + axis + 1, -1);
        return g.node("Reshape", {x, ints(g, s)});
      case 5: {
        const Tensor index = Tensor::of_ints({between(-size, size - 1)});
        return g.node("Gather", {x, g.weight(index.reshaped(Shape(between(0, 2), 1)))},
                      on_axis(axis));
      }
      case 6: return g.node("Concat", {x, g.node("Neg", {x})}, on_axis(axis));
      case 7: return g.node("Pad", {x, ints(g, numbers(2 * s.size(), 0, 1)), g.weight(Shape{})});
      case 8: return s.size() > 1 ? g.batch_norm(x, s[1]) : g.node("Abs", {x});
      case 9: return g.node("Max", {g.weight(Shape(s.begin() + axis, s.end())), x});
      default:
        return s.size() > 2 ? convolved(x, s) : g.node("MatMul", {x, g.weight({s.back(), 3})});
    }
  }

  std::mt19937 random_;
};

}  // namespace

TEST_CASE("a strided copy moves each element once, between any two orders and in any parts") {
  std::mt19937 generator(3);
  for (int trial = 0; trial < 500; ++trial) {
    Shape shape;
    while (shape.size() <= static_cast<size_t>(trial % 5) && element_count(shape) < 2000)
      shape.push_back(Ints{1, 2, 3, 4, 9, 17, 37, shape.empty() ? 1100 : 5}[generator() % 8]);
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

TEST_CASE("random chains of views, of any rank, and some with nothing left") {
  for (unsigned seed = 1; seed <= 300; ++seed) {
    CAPTURE(seed);
    const RandomViews random(seed);
    check_fast_path(random.g, random.outputs);
  }
}

TEST_CASE("a constant index outside its table is blamed on its layer") {
  GraphBuilder g;
  const std::string y = g.node("Gather", {g.input({2, 3}), ints(g, {3})}, on_axis(1));
  runtime::Engine engine = fast_engine(g.finish({y}), cpu::kPortableKernels, 1);
  std::string layer;
  try {
    engine.run(g.inputs);
  } catch (const Error& error) {
    layer = error.layer;
  }
  CHECK(layer == cat({quote(y), " (Gather)"}));
}
