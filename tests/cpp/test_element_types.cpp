#include <cstring>
#include <thread>

#include "channel/link.h"
#include "cpu/cpu_backend.h"
#include "gpu_support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

constexpr DType kIntegerTypes[] = {DType::i8,  DType::u8,  DType::i16, DType::u16,
                                   DType::i32, DType::u32, DType::i64, DType::u64};

Tensor integers_of(DType type, const Ints& values) {
  return Tensor::of_ints(values).converted(type);
}

std::string integer_input(GraphBuilder& g, DType type, const Ints& values) {
  std::string name = g.input({static_cast<int64_t>(values.size())}, type);
  g.inputs.back() = integers_of(type, values);
  return name;
}

std::string cast_to(GraphBuilder& g, const std::string& x, DType type) {
  return g.node("Cast", {x}, {{"to", Attribute::of_int(onnx_code_of(type))}});
}

// Checks one output's stored type and values on the reference path, the CPU and any GPU.
void check_everywhere(const GraphBuilder& g, const std::string& output, DType stored,
                      const Ints& expected) {
  const Graph graph = g.finish({output});
  const auto check = [&](auto&& engine, const char* path) {
    CAPTURE(path, output, name_of(stored));
    const Tensor actual = engine.run(g.inputs)[0];
    CHECK(actual.dtype() ==
          (is_float(stored) && engine.precision() == Precision::float64 ? DType::f64 : stored));
    CHECK(actual.to_ints() == expected);
  };
  check(reference_engine(graph), "reference");
  check(fast_engine(graph, cpu::kPortableKernels, 2), "CPU");
  if (!test_gpu()) return;
  GpuEngine gpu(graph);
  check(gpu.engine, "GPU");
  CHECK(is_wholly_on_gpu(*gpu.engine.plan(runtime::shapes_of(g.inputs))));
}

// The reference back end is the only one that allocates while it runs.
bool avoids_reference(const GraphBuilder& g, const std::vector<std::string>& outputs) {
  runtime::Engine engine = fast_engine(g.finish(outputs), cpu::kPortableKernels, 1);
  return engine.plan(runtime::shapes_of(g.inputs))->needs().transient == 0;
}

}  // namespace

TEST_CASE("element types: integers keep their width, and floats take the precision") {
  GraphBuilder g;
  const std::string half = g.input({2}, DType::f16);
  const std::string mask = g.node("Less", {half, g.input({2}, DType::f64)});
  const Graph graph = g.finish({half, mask, cast_to(g, mask, DType::i16)});
  for (const Precision precision : {Precision::float32, Precision::float64}) {
    const passes::Program program = passes::specialize(graph, {{2}, {2}}, precision);
    const DType floats = precision == Precision::float32 ? DType::f32 : DType::f64;
    CHECK(program.stored_type(program.inputs[1]) == floats);
    CHECK(program.stored_type(program.outputs[0]) == floats);
    CHECK(program.stored_bytes(program.outputs[1]) == 2);
    CHECK(program.stored_bytes(program.outputs[2]) == 4);
  }
}

TEST_CASE("element types: a mask takes one byte, and a uint8 table is not copied") {
  constexpr int64_t kCount = 1 << 20;
  GraphBuilder g;
  const std::string mask = g.input({1}, DType::boolean);
  const std::string twice = g.node("Concat", {mask, mask}, {{"axis", Attribute::of_int(0)}});
  runtime::Engine masks = fast_engine(g.finish({twice}), cpu::kPortableKernels, 1);
  // At most the input, the output, and a spare for each.
  CHECK(masks.plan({{kCount}})->needs().workspace <= 6 * kCount);

  GraphBuilder h;
  const std::string table = h.weight(random_tensor({kCount / 4, 4}, DType::u8));
  const Graph lookup = h.finish({h.node("Gather", {table, h.input({2}, DType::i32)})});
  CHECK(fast_engine(lookup, cpu::kPortableKernels, 1).plan({{2}})->needs().weights < kCount / 100);
  NEED_GPU();
  // An allocation on the GPU is rounded up to 2 MiB.
  CHECK(GpuEngine(lookup).engine.plan({{2}})->needs().device_weights <= 2 * kCount);
}

TEST_CASE("element types: arithmetic and casts wrap to each width") {
  const auto check_sum = [](DType type, const Ints& x, const Ints& doubled) {
    GraphBuilder g;
    const std::string input = integer_input(g, type, x);
    const std::string sum = g.node("Add", {input, input});
    check_everywhere(g, sum, type, doubled);
    check_everywhere(g, cast_to(g, sum, DType::i64), DType::i64, doubled);
  };
  check_sum(DType::i8, {100, -100, 3}, {-56, 56, 6});
  check_sum(DType::u8, {200, 100, 3}, {144, 200, 6});
  check_sum(DType::i16, {20'000, -3}, {-25'536, -6});
  check_sum(DType::u16, {40'000, 30'000}, {14'464, 60'000});
  check_sum(DType::i32, {2'000'000'000, -3}, {-294'967'296, -6});
  check_sum(DType::u32, {3'000'000'000, 2'000'000'000}, {1'705'032'704, 4'000'000'000});

  GraphBuilder g;
  const std::string x = integer_input(g, DType::i32, {-1, 256, 200, 0});
  const std::string bytes = cast_to(g, cast_to(g, x, DType::i64), DType::u8);
  check_everywhere(g, bytes, DType::u8, {255, 0, 200, 0});
  check_everywhere(g, cast_to(g, bytes, DType::i8), DType::i8, {-1, 0, -56, 0});
  check_everywhere(g, cast_to(g, bytes, DType::f32), DType::f32, {255, 0, 200, 0});
  const std::string truths = cast_to(g, x, DType::boolean);
  check_everywhere(g, truths, DType::boolean, {1, 1, 1, 0});
  check_everywhere(g, cast_to(g, truths, DType::i16), DType::i16, {1, 1, 1, 0});
  NEED_GPU();  // without which a path was left out
}

TEST_CASE("element types: Gather takes tables and indices of every width, on fast kernels") {
  // There are more indices than the CPU widens at once.
  Ints ids, expected;
  for (int64_t i = 0; i < 700; ++i) ids.push_back(i * i % 3);
  for (const int64_t first : {10, 20}) {
    for (const int64_t id : ids) expected.push_back(first + id);
  }
  for (const DType type : kIntegerTypes) {
    GraphBuilder g;
    const std::string table =
        g.weight(integers_of(type, {10, 11, 12, 20, 21, 22}).reshaped({2, 3}));
    const std::string indices = integer_input(g, type, ids);
    const std::string y = g.node("Gather", {table, indices}, {{"axis", Attribute::of_int(1)}});
    check_everywhere(g, y, type, expected);
    CHECK(avoids_reference(g, {y}));
    const std::string wide = cast_to(g, indices, DType::i64);
    check_everywhere(g, g.node("Gather", {wide, g.weight(Tensor::of_ints({1, 3}))}), DType::i64,
                     {1, 0});
  }
  NEED_GPU();  // without which a path was left out
}

TEST_CASE("element types: masks choose on fast kernels, whatever stands for true") {
  GraphBuilder g;
  const std::string x = g.input({3});
  g.inputs[0] = Tensor::of_reals(DType::f32, {3}, {-4, 5, 6});
  const std::string zero = g.weight(Tensor::of_reals(DType::f32, {}, {0}));
  const Tensor loose(DType::boolean, {3});
  std::memcpy(loose.data(), "\0\xFF\2", 3);
  const std::string positive = g.node("Greater", {x, zero});
  for (const std::string& mask :
       {positive, g.weight(loose), integer_input(g, DType::i32, {0, 256, -1})}) {
    const std::string y = g.node("Where", {mask, x, zero});
    check_everywhere(g, y, DType::f32, {0, 5, 6});
    CHECK(avoids_reference(g, {y}));
  }
  check_everywhere(g, g.node("Equal", {positive, g.weight(loose)}), DType::boolean, {1, 1, 1});
  CHECK_FALSE(avoids_reference(g, {g.node("Atan", {x})}));
  NEED_GPU();  // without which a path was left out
}

TEST_CASE("element types: Concat joins integers of different widths") {
  GraphBuilder g;
  const std::string y = g.node(
      "Concat", {integer_input(g, DType::i32, {-1, 70'000}), integer_input(g, DType::u8, {200})},
      {{"axis", Attribute::of_int(0)}});
  check_everywhere(g, y, DType::i32, {-1, 70'000, 200});
  CHECK(avoids_reference(g, {y}));
  NEED_GPU();  // without which a path was left out
}

TEST_CASE("element types: a back end gets no operation on a type that it does not hold") {
  GraphBuilder g;
  const Graph graph = g.finish({g.node("MatMul", {g.input({2, 3}), g.weight({3, 4})})});
  runtime::Engine doubles(std::make_shared<Graph>(graph),
                          {std::make_shared<cpu::CpuBackend>(cpu::kPortableKernels, 1)},
                          Precision::float64);
  CHECK(doubles.run(g.inputs)[0].to_reals() == reference_engine(graph).run(g.inputs)[0].to_reals());
}

TEST_CASE("element types: narrow integers cross the stream as int64") {
  // They fill the ring several times.
  Ints values(1 << 21);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int64_t>(i % 251) - 125;
  const Tensor wide = Tensor::of_ints(values);
  const Tensor narrow = wide.converted(DType::i8);
  for (const auto& [sent, type] : {std::pair{narrow, DType::i64}, std::pair{wide, DType::i8}}) {
    auto ends = parent_and_worker();
    std::thread writer([&ends, source = sent] {
      channel::Link link(ends.first);
      link.write(source.dtype(), source.data(), source.count());
      link.send(Json::object());
    });
    channel::Link link(ends.second);
    const Tensor received(type, wide.shape());
    link.read(type, received.data(), received.count());
    link.receive();
    writer.join();
    CHECK((received.to_ints() == values));
  }
}
