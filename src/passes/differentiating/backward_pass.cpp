#include "passes/differentiating/backward_pass.h"

#include <algorithm>

#include "core/progress.h"
#include "passes/rewrite_table.h"
#include "passes/rewriter.h"

namespace ferry::passes {
namespace {

// The layers whose gradient ferry lacks, for each operator.
using Gaps = std::map<std::string, std::vector<std::string>>;

[[noreturn]] void report_gaps(const Gaps& gaps) {
  std::vector<std::string> operators;
  std::vector<std::string> details;
  for (const auto& [op, layers] : gaps) {
    operators.push_back(op);
    const std::string others = layers.size() > 1 ? cat({" and ", layers.size() - 1, " more"}) : "";
    details.push_back(cat({op, " is in layer ", quote(layers.back()), others, "."}));
  }
  Error error(ErrorKind::unsupported,
              cat({"ferry cannot train through ", join(operators, ", "), "."}));
  error.details = std::move(details);
  error.remedy = "Train only the layers that come after these.";
  throw error;
}

class BackwardPass {
 public:
  BackwardPass(const Program& program, const std::vector<ValueId>& weights, Transcript& transcript)
      : program_(program),
        transcript_(transcript),
        varies_(varying_with(program, weights)),
        gradients_(program.values.size()) {}

  void run(Tally& tally) {
    const Tensor& loss = program_.tensor(program_.outputs[0]);
    const DType type = loss.dtype() == DType::f64 ? DType::f64 : DType::f32;
    gradients_[program_.outputs[0]] =
        transcript_.constant("loss/gradient", Tensor::of_reals(type, loss.shape(), {1}));
    for (size_t i = program_.operations.size(); i-- > 0; progress::beat())
      in_layer(program_.operations[i].label, [&] { visit(program_.operations[i], tally); });
    if (!gaps_.empty()) report_gaps(gaps_);
  }

  const std::string& gradient(ValueId id) const { return gradients_[id]; }

 private:
  // Nothing if no gradient passes through the operation.
  std::optional<ops::Backflow> backflow(const Operation& operation) const {
    ops::Backflow flow{program_.output_types(operation), {}, {}};
    bool arrives = false;
    bool leaves = false;
    for (const ValueId id : operation.outputs)
      arrives |= !flow.incoming.emplace_back(gradients_[id]).empty();
    for (const ValueId id : operation.inputs) {
      flow.needed.push_back(id != kNoValue && varies_[id] && program_.tensor(id).count() > 0);
      leaves |= flow.needed.back();
    }
    return arrives && leaves ? std::optional(std::move(flow)) : std::nullopt;
  }

  void visit(const Operation& operation, Tally& tally) {
    const std::optional<ops::Backflow> flow = backflow(operation);
    if (!flow) return;
    const Node node = transcript_.node_for(operation);
    const GradientSite site{{node, program_.call(operation).inputs}, *flow};
    std::optional<Graph> part = rewrite_backwards(site, rewrites_, tally);
    if (!part) gaps_[node.op].push_back(node.name);
    // Past a gap any value will do, since the rest is walked only to find the other gaps.
    const std::vector<std::string> shares =
        part ? transcript_.splice(std::move(*part)) : node.inputs;
    transcript_.begin_part(node.name + "/gradient");
    for (size_t i = 0; i < shares.size(); ++i) {
      if (!flow->needed[i] || shares[i] == ops::Gradient::kNone) continue;
      std::string& sum = gradients_[operation.inputs[i]];
      sum = sum.empty() ? shares[i] : transcript_.step("Add", {shares[i], sum});
    }
  }

  const Program& program_;
  Transcript& transcript_;
  const Rewrites rewrites_ = rewrites_for(RewriteStage::differentiate);
  std::vector<bool> varies_;
  std::vector<std::string> gradients_;  // of each value, so far
  Gaps gaps_;
};

}  // namespace

std::vector<bool> varying_with(const Program& program, const std::vector<ValueId>& weights) {
  std::vector<bool> varies(program.values.size(), false);
  for (const ValueId id : weights) varies[id] = true;
  for (const Operation& operation : program.operations) {
    bool changes = false;
    bool holds_codes = ops::operator_of(*operation.node).quantizes;
    for (const ValueId id : operation.inputs) {
      if (id == kNoValue || !varies[id]) continue;
      changes = true;
      holds_codes |= !is_float(program.tensor(id).dtype());
    }
    for (const ValueId id : operation.outputs)
      varies[id] = changes && (holds_codes || is_float(program.tensor(id).dtype()));
  }
  return varies;
}

std::vector<std::string> add_backward_pass(const Program& program,
                                           const std::vector<ValueId>& weights,
                                           Transcript& transcript, Tally& tally) {
  BackwardPass pass(program, weights, transcript);
  pass.run(tally);
  std::vector<std::string> gradients(weights.size());
  std::transform(weights.begin(), weights.end(), gradients.begin(),
                 [&](ValueId id) { return pass.gradient(id); });
  return gradients;
}

}  // namespace ferry::passes
