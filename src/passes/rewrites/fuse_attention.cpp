// Two products with a softmax between them become attention. Any element-wise steps on the way,
// such as a scale, a mask or a guard against NaN, are kept as chains.
#include <algorithm>
#include <cmath>
#include <set>

#include "ops/normalization.h"
#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

bool multiplies_computed_matrices(const ops::Call& call) {
  return ops::is_one_of(call.node, "MatMul") && call.inputs[0].rank() >= 2 &&
         call.inputs[1].rank() >= 2 && !call.inputs[1].has_data();
}

// Follows the scores from the first product to the second.
class AttentionFinder {
 public:
  explicit AttentionFinder(const GroupSite& site) : site_(site), members_{site.index} {
    scores_ = found_.scores = site.operation(site.index).outputs[0];
  }

  std::optional<Group> find() {
    take_scales_of_scores();
    const std::optional<size_t> softmax = take_stages(found_.before);
    if (!softmax || !is_softmax_of_rows(site_.call_at(*softmax))) return std::nullopt;
    take(*softmax);
    const std::optional<size_t> product = take_stages(found_.after);
    if (!product || !is_second_product(*product)) return std::nullopt;
    take(*product);
    found_.output = scores_;
    found_.values = site_.operation(*product).inputs[1];
    found_.queries = unscaled(site_.operation(site_.index).inputs[0]);
    found_.keys = unscaled(site_.operation(site_.index).inputs[1]);
    found_.order = wanted_order(found_.output);
    if (!site_.close(members_)) return std::nullopt;
    return Group{std::move(members_), std::move(found_)};
  }

 private:
  const std::vector<size_t>& readers(ValueId id) const {
    return site_.program().values[id].readers;
  }

  void take(size_t index) {
    members_.push_back(index);
    scores_ = site_.operation(index).outputs[0];
  }

  // If an operation only multiplies by a moderate number, takes that in and gives its operand.
  std::optional<ValueId> take_scale(size_t index) {
    const Operation& operation = site_.operation(index);
    const bool divides = ops::is_one_of(*operation.node, "Div");
    if (!divides && !ops::is_one_of(*operation.node, "Mul")) return std::nullopt;
    const size_t side = !divides && site_.number(operation.inputs[0]) ? 1 : 0;
    const double number = site_.number(operation.inputs[1 - side]).value_or(0);
    const double scale = divides ? found_.scale / number : found_.scale * number;
    if (!(std::fabs(scale) > 1e-6 && std::fabs(scale) < 1e6) ||
        site_.shape(operation.inputs[side]) != site_.shape(operation.outputs[0]))
      return std::nullopt;
    found_.scale = scale;
    return operation.inputs[side];
  }

  void take_scales_of_scores() {
    while (readers(scores_).size() == 1 && site_.is_free(readers(scores_)[0]) &&
           take_scale(readers(scores_)[0]))
      take(readers(scores_)[0]);
  }

  ValueId unscaled(ValueId id) {
    const std::optional<size_t> maker = site_.maker(id);
    if (!maker || readers(id).size() != 1 || site_.segment.exports(id)) return id;
    const std::optional<ValueId> operand = take_scale(*maker);
    if (operand) members_.push_back(*maker);
    return operand.value_or(id);
  }

  // Takes the element-wise operations that depend on the scores. Gives the one other operation that
  // reads what they make, or nothing if there are several.
  std::optional<size_t> take_chain(std::vector<Attention::Stage>& stages) {
    const ValueId start = scores_;
    std::vector<size_t> chain;
    size_t operands = 0;
    std::set<size_t> waiting(readers(start).begin(), readers(start).end());
    while (!waiting.empty() && site_.is_free(*waiting.begin())) {
      const size_t next = waiting.extract(waiting.begin()).value();
      const Operation& operation = site_.operation(next);
      operands += operation.inputs.size();
      if (site_.shape(operation.outputs[0]) == site_.shape(start) &&
          operands <= kMostChainOperands && chain.size() < kMostChainOperations &&
          is_chainable(site_.call_at(next))) {
        take(chain.emplace_back(next));
        waiting.insert(readers(scores_).begin(), readers(scores_).end());
        continue;
      }
      if (!waiting.empty() || operation.inputs[0] != scores_) break;
      if (chain.empty()) return next;
      Chain stage = chain_of(site_.program(), chain);
      if (stage.outputs.size() != 1 || site_.program().stored_type(scores_) != DType::f32 ||
          std::count(stage.inputs.begin(), stage.inputs.end(), start) == 0)
        break;
      if (stage.computes()) stages.push_back({start, std::move(stage)});
      return next;
    }
    return std::nullopt;
  }

  // The same, and on through reshapes that keep the rows of the scores.
  std::optional<size_t> take_stages(std::vector<Attention::Stage>& stages) {
    for (;;) {
      const std::optional<size_t> next = take_chain(stages);
      if (!next) return next;
      const Operation& operation = site_.operation(*next);
      if (std::count(operation.inputs.begin(), operation.inputs.end(), scores_) != 1)
        return std::nullopt;
      if (ops::operator_of(*operation.node).kind != ops::Kind::views) return next;
      const Shape& shape = site_.shape(operation.outputs[0]);
      if (shape.empty() || shape.back() != site_.shape(scores_).back()) return std::nullopt;
      take(*next);
    }
  }

  static bool is_softmax_of_rows(const ops::Call& call) {
    if (!ops::is_one_of(call.node, "Softmax")) return false;
    const ops::Strands strands = ops::softmax_strands(call);
    return strands.inner == 1 && strands.length == call.shape(0).back();
  }

  // Each matrix of scores must be used once, and whole.
  bool is_second_product(size_t index) const {
    if (!multiplies_computed_matrices(site_.call_at(index))) return false;
    const Shape& first = site_.shape(found_.scores);
    const Shape& result = site_.shape(site_.operation(index).outputs[0]);
    return result[result.size() - 2] == first[first.size() - 2] &&
           size_between(result, 0, result.size() - 1) == size_between(first, 0, first.size() - 1);
  }

  // Heads are usually joined by a transpose and a reshape, which in this order move nothing.
  Order wanted_order(ValueId id) const {
    const size_t rank = site_.shape(id).size();
    while (readers(id).size() == 1) {
      const Operation& reader = site_.operation(readers(id)[0]);
      const Ints axes =
          ops::is_one_of(*reader.node, "Transpose") ? reader.node->integers("perm") : Ints();
      Order order;
      for (const int64_t axis : axes)
        order.push_back(ops::resolve_axis(axis, static_cast<int64_t>(rank)));
      if (order.size() == rank && order.back() == rank - 1) return order;
      if (site_.shape(reader.outputs[0]) != site_.shape(id)) break;
      id = reader.outputs[0];
    }
    return row_major(rank);
  }

  const GroupSite& site_;
  std::vector<size_t> members_;
  ValueId scores_;  // as far as they have been followed
  Attention found_;
};

std::optional<Group> fuse_attention(const GroupSite& site) {
  if (!multiplies_computed_matrices(site.call)) return std::nullopt;
  return AttentionFinder(site).find();
}

}  // namespace

extern const Rewrite kFuseAttention{"fuse_attention", "Made one layer of the steps of attention",
                                    "MatMul", fuse_attention};

}  // namespace ferry::passes
