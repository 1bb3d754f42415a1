// Operators that are defined by others. ONNX's cases and tools/peers check their answers.
#include <algorithm>

#include "core/network_builder.h"
#include "cpu/cpu_backend.h"
#include "gpu_support.h"
#include "runtime/comparison.h"
#include "runtime/row_model.h"

using namespace ferry;
using namespace ferry::test;

namespace {

Attributes integer_settings(std::initializer_list<std::pair<const char*, int64_t>> settings) {
  Attributes attributes;
  for (const auto& [name, value] : settings) attributes.emplace(name, Attribute::of_int(value));
  return attributes;
}

// Rotated, grouped, causal attention, with a mask for each example.
std::string masked_attention(GraphBuilder& b) {
  const std::string x = b.input({2, 5, 16});
  const std::string mask = b.node("Greater", {b.input({2, 1, 1, 5}), b.weight({1})});
  const std::string q = b.node("RotaryEmbedding", {x, b.weight({1, 5, 2}), b.weight({1, 5, 2})},
                               integer_settings({{"num_heads", 4}, {"interleaved", 1}}));
  const std::string shared = b.node("MatMul", {x, b.weight({16, 8})});
  return b.node("Attention", {q, shared, shared, mask},
                integer_settings({{"q_num_heads", 4}, {"kv_num_heads", 2}, {"is_causal", 1}}));
}

}  // namespace

TEST_CASE("attention has a fast kernel for each step, and its rows are proved independent") {
  GraphBuilder b;
  const std::string y = masked_attention(b);
  check_fast_path(b, {y});
  const Graph graph = b.finish({y});
  const cpu::CpuBackend backend(*cpu::usable_kernels().front(), 1);
  const passes::Program program = passes::specialize(graph, {{2, 5, 16}, {2, 1, 1, 5}});
  for (const passes::Operation& operation : program.operations) {
    CAPTURE(operation.label);
    CHECK(backend.supports(program.call(operation)));
  }
  const runtime::RowModel rows = runtime::study_rows(graph, {{5, 16}, {1, 1, 5}}, 1, {});
  CHECK(rows.proof.holds());
  CHECK(rows.least_batch == 1);
}

TEST_CASE("attention gives the same answer on the GPU") {
  NEED_GPU();
  GraphBuilder b;
  const Graph graph = b.finish({masked_attention(b)});
  CHECK(runtime::largest_error(GpuEngine(graph).engine.run(b.inputs),
                               reference_engine(graph).run(b.inputs)) < 1e-5);
}

TEST_CASE("sampling, spectra, linear attention and noise keep examples apart") {
  Graph graph;
  NetworkBuilder b(graph, ops::kNewestOpset);
  const auto weight = [&](const Shape& shape) { return b.constant(random_tensor(shape)); };
  const std::string image = b.input("image", DType::f32, std::nullopt);
  const std::string series = b.input("series", DType::f32, std::nullopt);
  const std::string flat = b.step("Flatten", {image});
  const std::string offsets =
      b.step("CenterCropPad", {image, b.integers({2})}, {{"axes", Attribute::of_ints({3})}});
  Attributes linear = integer_settings({{"q_num_heads", 1}, {"kv_num_heads", 1}});
  linear.emplace("update_rule", Attribute::of_string("gated"));
  for (const std::string& output :
       {b.step("GridSample", {image, b.step("AffineGrid", {series, b.step("Shape", {image})})}),
        b.step("DeformConv", {image, weight({2, 4, 1, 2}), offsets}), b.step("Det", {image}),
        b.step("STFT", {flat, b.integer(4), weight({6})}),
        b.step("LinearAttention", {series, series, series, "", series}, linear),
        b.step("CausalConvWithState", {series, weight({2, 1, 2})}),
        b.step("Dropout", {flat, "", b.number(1, DType::boolean)}), b.step("Multinomial", {flat})})
    graph.outputs.push_back({output, DType::f32, std::nullopt});
  CHECK(runtime::study_rows(graph, {{4, 3, 3}, {2, 3}}, 1, {}).proof.holds());
}

TEST_CASE("expansions hand the model's own weights to their products") {
  GraphBuilder b;
  const Tensor weights = random_tensor({24, 8});
  const std::string w = b.weight(weights);
  const std::string x = b.node("com.microsoft.Attention", {b.input({2, 3, 24}), b.weight({24, 24})},
                               integer_settings({{"num_heads", 2}}));
  const Graph graph =
      b.finish({b.node("com.microsoft.FusedMatMul", {x, w}, integer_settings({{"transB", 1}}))});
  const passes::Program program = passes::specialize(graph, {{2, 3, 24}});
  for (const auto& weight : graph.weights) {
    const auto reads_it = [&](const passes::Operation& operation) {
      return ops::is_one_of(*operation.node, "Gemm MatMul") &&
             program.tensor(operation.inputs[1]).data() == weight.second.data();
    };
    CHECK(std::count_if(program.operations.begin(), program.operations.end(), reads_it) == 1);
  }
}

TEST_CASE("batch norm in training mixes its rows") {
  GraphBuilder b;
  const std::string x = b.input({2, 3});
  const std::string w = b.weight({3});
  const Graph graph = b.finish(
      {b.node("BatchNormalization", {x, w, w, w, w}, integer_settings({{"training_mode", 1}}))});
  CHECK(runtime::study_rows(graph, {{3}}, 1, {}).proof.verdict == passes::Proof::Verdict::mixed);
}

TEST_CASE("the rarer operators refuse any inputs that do not suit them") {
  const std::vector<Shape> shapes{{},     {0},    {1},       {4},       {2, 4},       {4, 4},
                                  {2, 0}, {2, 2}, {2, 2, 4}, {2, 0, 4}, {2, 2, 2, 2}, {2, 2, 0, 2}};
  const Attributes all_settings = integer_settings(
      {{"num_heads", 2}, {"q_num_heads", 2}, {"kv_num_heads", 1}, {"bits", 3}, {"do_rotary", 1}});
  std::mt19937 generator(1);
  for (const ops::Operator& op : ops::all_operators()) {
    const Node named{"", op.name, 0, {}, {}, {}};
    const bool has_kernel =
        ops::is_one_of(named,
                       "Col2Im DFT DeformConv Det GridSample MaxUnpool MelWeightMatrix Multinomial "
                       "NonMaxSuppression RoiAlign STFT TensorScatter Unique");
    if (!has_kernel && op.kind != ops::Kind::expands) continue;
    for (int attempt = 0; attempt < 60; ++attempt) {
      GraphBuilder b;
      std::vector<std::string> operands;
      const size_t most = std::min<size_t>(op.arity.most, 9);
      for (size_t i = op.arity.least + generator() % (most - op.arity.least + 1); i-- > 0;) {
        const Shape& shape = shapes[generator() % shapes.size()];
        const std::vector<double> counts(element_count(shape),
                                         static_cast<double>(generator() % 3));
        operands.push_back(generator() % 8 == 0 ? ""
                           : generator() % 3 == 0
                               ? b.weight(Tensor::of_reals(DType::i64, shape, counts))
                               : b.input(shape));
      }
      Attributes settings;
      for (const std::string_view name : split(op.attributes, ' ')) {
        if (const auto found = all_settings.find(name); found != all_settings.end())
          settings.insert(*found);
      }
      const std::string outcome = error_of([&] {
        Graph graph = b.finish({b.node("Identity", {b.weight({1})})});
        graph.nodes = {
            {"tried", op.name, ops::kNewestOpset, operands, {graph.outputs[0].name}, settings}};
        ops::check_support(graph);
        reference_engine(graph).run(b.inputs);
      });
      CAPTURE(op.name, attempt, outcome);
      CHECK(!starts_with(outcome, "crash"));
    }
  }
}
