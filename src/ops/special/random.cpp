// Operators that draw random numbers. A `seed` in the file is ignored: the call's seed rules.
#include <algorithm>
#include <cmath>

#include "core/noise.h"
#include "core/progress.h"
#include "ops/expansion.h"
#include "ops/gradients/rules.h"
#include "ops/special/families.h"
#include "ops/type_setting.h"

namespace ferry::ops::special {
namespace {

using Values = Expansion::Values;

Types infer_noise(const Call& call) {
  const DType type = type_setting(call.node, "dtype", call.inputs[0].dtype());
  if (!is_float(type)) misfit({"It draws floats, not ", name_of(type), "."});
  return {{type, call.shape(0)}};
}

void run_noise(const Call& call, const Outputs& out) {
  const Node& node = call.node;
  const bool is_normal = node.op == "RandomNormalLike";
  const double shift = node.real(is_normal ? "mean" : "low", 0);
  const double scale = is_normal ? node.real("scale", 1) : node.real("high", 1) - shift;
  const noise::Draw draw(node.shown_name(), out[0].shape());
  for (int64_t i = 0; i < out[0].count(); ++i) {
    out[0].data<double>()[i] = shift + scale * (is_normal ? draw.normal(i) : draw.uniform(i));
    if (i % 65536 == 0) progress::beat();
  }
}

Values expand_shaped_noise(const Call& call, Expansion& e) {
  Attributes settings = call.node.attributes;
  settings.erase("shape");
  const Shape& shape = call.node.attribute("shape", Attribute::Type::integers).integers;
  return {e.step((call.node.op + "Like").c_str(), {e.zeros(shape, DType::f32)}, settings)};
}

std::string uniform_like(Expansion& e, const std::string& x) {
  return e.step("RandomUniformLike", {x}, {{"dtype", Attribute::of_int(onnx_code_of(DType::f64))}});
}

Values expand_bernoulli(const Call& call, Expansion& e) {
  call.require_float(0);
  return {e.cast(e.step("Less", {uniform_like(e, e.operand(0)), e.operand(0)}),
                 type_setting(call.node, "dtype", call.inputs[0].dtype()))};
}

Types infer_multinomial(const Call& call) {
  call.require_float(0);
  const int64_t samples = call.node.integer("sample_size", 1);
  if (call.inputs[0].rank() != 2 || call.shape(0)[1] == 0 || samples < 0)
    misfit({"It cannot draw ", samples, " classes from shape ", format_shape(call.shape(0)), "."});
  const DType type = type_setting(call.node, "dtype", DType::i32);
  if (type != DType::i32 && type != DType::i64) misfit({"It draws only int32 and int64."});
  return {{type, {call.shape(0)[0], samples}}};
}

void run_multinomial(const Call& call, const Outputs& out) {
  const int64_t classes = call.shape(0)[1];
  const int64_t samples = out[0].shape()[1];
  const noise::Draw draw(call.node.shown_name(), out[0].shape());
  std::vector<double> totals(classes);
  for (int64_t row = 0; row < call.shape(0)[0]; ++row) {
    const double* logits = call.inputs[0].data<double>() + row * classes;
    const double largest = *std::max_element(logits, logits + classes);
    double total = 0;
    for (int64_t i = 0; i < classes; ++i)
      totals[i] = total += logits[i] == largest ? 1 : std::exp(logits[i] - largest);
    for (int64_t i = row * samples; i < (row + 1) * samples; ++i) {
      out[0].data<int64_t>()[i] =
          std::upper_bound(totals.begin(), totals.end() - 1, draw.uniform(i) * total) -
          totals.begin();
    }
    progress::beat();
  }
}

// The kernel serves inference, where dropout keeps everything.
Types infer_dropout(const Call& call) {
  return {call.inputs[0].type(),
          {call.node.opset < 10 ? call.inputs[0].dtype() : DType::boolean, call.shape(0)}};
}

void run_dropout(const Call& call, const Outputs& out) {
  out[0].assign(call.inputs[0]);
  if (out.size() > 1) out[1].assign(Tensor::of_ints(Ints(out[1].count(), 1)));
}

bool may_train(const Call& call) {
  return call.has(2) && !(call.inputs[2].has_data() && call.inputs[2].to_ints() == Ints{0});
}

Values expand_training_dropout(const Call& call, Expansion& e) {
  if (!call.has(2) || call.constant(2).to_ints() == Ints{0}) return {};
  call.require_float(0);
  const std::string ratio = call.has(1) ? e.shaped(e.operand(1), {}) : e.real(0.5);
  const std::string kept = e.step("GreaterOrEqual", {uniform_like(e, e.operand(0)), ratio});
  const std::string raised = e.step("Div", {e.operand(0), e.step("Sub", {e.real(1), ratio})});
  return {e.step("Where", {kept, raised, e.real(0)}), kept};
}

}  // namespace

void declare_random(Table& table) {
  const auto declare = [&](Operator op) {
    op.is_random = [](const Node&) { return true; };
    table.push_back(std::move(op));
  };
  declare(expanded("Bernoulli", 15, {1, 1}, "dtype seed", expand_bernoulli));
  declare({"Multinomial",
           7,
           {1, 1},
           "dtype sample_size seed",
           Kind::computes,
           infer_multinomial,
           run_multinomial,
           [](const Call&, size_t rank) { return combining(rank, 1); }});
  declare(expanded("RandomNormal", 1, {0, 0}, "dtype mean scale seed shape", expand_shaped_noise));
  declare(expanded("RandomUniform", 1, {0, 0}, "dtype high low seed shape", expand_shaped_noise));
  declare({"RandomNormalLike",
           1,
           {1, 1},
           "dtype mean scale seed",
           Kind::computes,
           infer_noise,
           run_noise,
           elementwise});
  table.back().gradient = gradients::of_flat;
  declare({"RandomUniformLike",
           1,
           {1, 1},
           "dtype high low seed",
           Kind::computes,
           infer_noise,
           run_noise,
           elementwise});
  table.back().gradient = gradients::of_flat;

  table.push_back({"Dropout",
                   6,
                   {1, 3, 2},
                   "ratio seed is_test",
                   Kind::moves,
                   infer_dropout,
                   run_dropout,
                   elementwise});
  table.back().expand = expand_training_dropout;
  table.back().while_training = "ferry.TrainingDropout";
  table.back().is_random = [](const Node& node) {
    return node.inputs.size() > 2 && !node.inputs[2].empty();
  };
  table.back().changes_nothing = [](const Call& call) {
    return call.node.outputs.size() == 1 && !may_train(call);
  };
}

}  // namespace ferry::ops::special
