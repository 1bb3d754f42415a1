// The shared lowering, on the least device: it has the rules for views, and its steps do nothing.
#include "lowering/view_rules.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

struct IdleSchedule final : lowering::Schedule<lowering::Addresses> {
  void prepare() override {}
  void start(const runtime::Borders& /*borders*/, char* /*workspace*/,
             runtime::Stopwatch* /*stopwatch*/) override {}
};

class CopyRecorder final : public lowering::Lowering {
 public:
  CopyRecorder(const passes::Program& program, IdleSchedule& schedule, lowering::WeightCache& cache)
      : Lowering(whole(program), schedule, cache) {
    using Rules = lowering::ViewRules<CopyRecorder>;
    struct Row {
      std::string_view operators;
      const lowering::Rule<CopyRecorder>* rule;
    };
    const Row table[] = {{lowering::kAnyOperator, &Rules::kReshape},
                         {lowering::kAnyOperator, &Rules::kStrided},
                         {"Concat", &Rules::kConcat}};
    lower(passes::fuse_operations(whole(program), nullptr), [&](const auto& fused) {
      lowering::find_row(table, fused.call)->rule->lower(*this, fused);
    });
  }

  void copy(const lowering::View& /*source*/, const lowering::View& target) override {
    targets.push_back(target);
  }

  std::vector<lowering::View> targets;

 private:
  static passes::Segment whole(const passes::Program& program) {
    return {program, 0, program.operations.size()};
  }
};

struct Lowered {
  Lowered(const GraphBuilder& g, const std::string& output)
      : graph(g.finish({output})),
        program(passes::specialize(graph, runtime::shapes_of(g.inputs))) {}

  Graph graph;
  passes::Program program;
  lowering::WeightCache cache;
  IdleSchedule schedule;
  CopyRecorder device{program, schedule, cache};
};

}  // namespace

TEST_CASE("lowering copies a chain of views once, into an output of the value's type") {
  for (const DType type : {DType::f32, DType::i64}) {
    GraphBuilder g;
    const std::string turned = g.node("Transpose", {g.input({2, 3, 4}, type)});
    const std::string widened = g.node("Unsqueeze", {turned, g.weight(Tensor::of_ints({0}))});
    Lowered lowered(g,
                    g.node("Transpose", {widened}, {{"perm", Attribute::of_ints({0, 2, 1, 3})}}));
    REQUIRE(lowered.device.targets.size() == 1);
    const lowering::Buffer& buffer = lowered.schedule.buffers()[lowered.device.targets[0].buffer];
    CHECK(buffer.kind == lowering::Buffer::Kind::output);
    CHECK(buffer.type == type);
    CHECK(buffer.life.bytes == 24 * size_of(type));
  }
}

TEST_CASE("lowering copies a value once for each order that it lacks") {
  GraphBuilder g;
  const std::string x = g.input({2, 3, 4});
  Lowered lowered(g, g.node("Concat", {x, x}, {{"axis", Attribute::of_int(1)}}));
  CopyRecorder& device = lowered.device;
  const passes::ValueId input = lowered.program.inputs[0];
  REQUIRE(device.targets.size() == 2);
  CHECK(device.dense(input, row_major(3)).buffer == device.view(input).buffer);
  const lowering::View turned = device.dense(input, channels_last(3));
  CHECK(turned.strides == Ints{12, 1, 3});
  CHECK(device.buffer_with(input, channels_last(3)) == turned.buffer);
  CHECK(device.targets.size() == 3);
}

TEST_CASE("lowering converts and reorders a constant with no step, and shares the result") {
  GraphBuilder g;
  const std::string weight = g.weight(Tensor::of_reals(DType::f64, {2, 3}, {1, 2, 3, 4, 5, 6}));
  Lowered lowered(
      g, g.node("Concat", {g.input({2, 3}, DType::f64), weight}, {{"axis", Attribute::of_int(0)}}));
  const passes::ValueId id = lowered.program.operations.at(0).inputs[1];
  const auto in_order = [&](const Order& order) {
    const lowering::BufferId buffer = lowered.device.dense(id, order).buffer;
    return lowered.schedule.buffers()[buffer].weights;
  };
  const auto turned = in_order({1, 0});
  CHECK(turned == in_order({1, 0}));
  CHECK(turned != in_order({0, 1}));
  CHECK(lowered.device.targets.size() == 2);
  const Tensor packed(turned->type, {turned->count});
  turned->pack(packed.data());
  CHECK(packed.to_reals() == std::vector<double>{1, 4, 2, 5, 3, 6});
}
