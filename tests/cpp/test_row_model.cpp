#include "ops/movement.h"
#include "passes/simplify.h"
#include "runtime/row_model.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

TEST_CASE("a first axis that is not one of independent rows is noticed") {
  GraphBuilder g;
  const std::string x = g.input({1, 2});
  const auto reason = [&](const std::string& output, int64_t batch) {
    Graph graph = passes::simplify(g.finish({x, output}));
    graph.inputs[0].shape = {batch, 2};
    return runtime::study_rows(graph, {{2}}, 1).proof.reason;
  };
  const std::string transposed = g.node("Transpose", {x});
  const std::string mean = g.node("ReduceMean", {x, g.weight(Tensor::of_ints({0}))});
  for (const int64_t batch : {kOpenSize, int64_t{2}}) {
    // With a fixed batch of 2, the shapes give nothing away.
    const char* swapped = batch == 2 ? "may take one example's" : "Output 2 does not have one row";
    CHECK(contains(reason(transposed, batch), swapped));
    CHECK(contains(reason(g.node("MatMul", {x, transposed}), batch), swapped));
    CHECK(contains(reason(g.node("Sub", {x, mean}), batch), "(ReduceMean) combines"));
    CHECK(contains(reason(g.node("Softmax", {x}, {{"axis", Attribute::of_int(0)}}), batch),
                   "(Softmax) combines"));
    CHECK(reason(g.node("Transpose", {g.node("Relu", {transposed})}), batch).empty());
  }
}

TEST_CASE("a batch of 1 that is baked into a Reshape is a fixed batch") {
  GraphBuilder g;
  const std::string x = g.input({1, 2, 3});
  const std::string flat = g.node("Reshape", {x, g.weight(Tensor::of_ints({1, -1}))});
  const Graph graph = g.finish({g.node("MatMul", {flat, g.weight({6, 2})})});
  const runtime::RowModel rows = runtime::study_rows(graph, {{2, 3}}, 1);
  CHECK(rows.fixed_batch == 1);
  CHECK(rows.proof.reason.empty());
}

TEST_CASE("a layer that reverses the examples, or slides over them, is not proved") {
  GraphBuilder g;
  const std::string x = g.input({1, 4, 4});
  const auto ints = [&](const Ints& values) { return g.weight(Tensor::of_ints(values)); };
  const auto swapped = [&](const std::string& value, int64_t axis) {
    Ints order{0, 1, 2};
    std::swap(order[0], order[axis]);
    return g.node("Transpose", {value}, {{"perm", Attribute::of_ints(order)}});
  };
  const Attributes padded{{"kernel_shape", Attribute::of_ints({3})},
                          {"pads", Attribute::of_ints({1, 1})}};
  struct Case {
    const char* op;
    int64_t axis;  // along which it works
    std::vector<std::string> settings;
    Attributes attributes;
  };
  const Case cases[] = {{"Slice", 1, {ints({-1}), ints({-99}), ints({1}), ints({-1})}, {}},
                        {"Conv", 2, {g.weight({4, 4, 3})}, padded},
                        {"ConvTranspose", 2, {g.weight({4, 4, 3})}, padded},
                        {"AveragePool", 2, {}, padded},
                        {"LRN", 1, {}, {{"size", Attribute::of_int(3)}}}};
  for (const Case& one : cases) {
    CAPTURE(one.op);
    const auto reason = [&](int64_t examples_axis) {
      std::vector<std::string> operands = one.settings;
      operands.insert(operands.begin(), swapped(x, examples_axis));
      const std::string y = swapped(g.node(one.op, operands, one.attributes), examples_axis);
      return runtime::study_rows(g.finish({y}), {{4, 4}}, 1).proof.reason;
    };
    CHECK(reason(0).empty());
    CHECK(contains(reason(one.axis), cat({"(", one.op, ")"})));
  }
  const std::string reversed = g.node("ReverseSequence", {x, ints({2, 2, 2, 2})});
  CHECK(contains(runtime::study_rows(g.finish({reversed}), {{4, 4}}, 1).proof.reason,
                 "(ReverseSequence)"));
}

TEST_CASE("rows are proved just when an example's answer does not depend on its batch") {
  GraphBuilder g;
  const std::string x = g.input({1, 3, 4});
  const auto ints = [&](const Ints& values) { return g.weight(Tensor::of_ints(values)); };
  const auto shaped = [&](const std::string& value, const Ints& shape) {
    return g.node("Reshape", {value, ints(shape)});
  };
  const auto swapped = [&](const std::string& value) {
    return g.node("Transpose", {value}, {{"perm", Attribute::of_ints({1, 0, 2})}});
  };
  const auto einsum = [&](const char* equation) {
    return g.node("Einsum", {x, x, x}, {{"equation", Attribute::of_string(equation)}});
  };
  const auto dense = [&](const std::string& value) {
    return g.node("MatMul", {shaped(value, {-1, 4}), g.weight({4, 2})});
  };
  const auto shifted = [&](const Ints& pads, int64_t axis) {
    return g.node("Slice", {g.node("Pad", {x, ints(pads)}), ints({0}), ints({-1}), ints({axis})});
  };
  const std::pair<bool, std::string> cases[] = {
      {false, einsum("nik,njk,njl->nil")},
      {true, einsum("nik,mjk,mjl->nil")},
      {false, g.node("Trilu", {x})},
      {true, g.node("Trilu", {shaped(x, {-1, 12})})},
      {false, shifted({0, 1, 0, 0, 0, 0}, 1)},
      {true, shifted({1, 0, 0, 0, 0, 0}, 0)},
      {false, shaped(g.node("Relu", {shaped(x, {-1})}), {-1, 6, 2})},
      {true, swapped(shaped(x, {3, -1, 4}))},
      {false, shaped(dense(x), {-1, 3, 2})},
      {true, swapped(shaped(dense(x), {3, -1, 2}))},
      {false, swapped(shaped(dense(swapped(x)), {3, -1, 2}))},
      {true, shaped(dense(swapped(x)), {-1, 3, 2})}};
  const Tensor batch = random_tensor({3, 3, 4});
  Tensor second(batch.dtype(), {1, 3, 4});
  ops::copy_run(batch, 12, second, 0, 12);
  int number = 0;
  for (const auto& [mixes, output] : cases) {
    const Graph graph = g.finish({output});
    INFO("case " << ++number);
    CHECK(runtime::study_rows(graph, {{3, 4}}, 1).proof.holds() != mixes);

    runtime::Engine engine = reference_engine(graph);
    const Tensor alone = engine.run({second})[0];
    Tensor together(alone.dtype(), alone.shape());
    ops::copy_run(engine.run({batch})[0], alone.count(), together, 0, alone.count());
    CHECK((relative_error(together, alone) > 1e-6) == mixes);
  }
}
