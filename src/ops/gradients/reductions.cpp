// The gradients of operators that collapse axes, or accumulate along one.
#include "ops/reductions.h"

#include "ops/gradients/rules.h"
#include "ops/gradients/term.h"

namespace ferry::ops::gradients {
namespace {

// The result and its gradient have the collapsed axes back, with a size of 1.
struct Collapse {
  Term x, y, dy;
  Ints axes;
};

// Elements that tie share alike.
Term extreme_shares(const Collapse& c) {
  const Term share = c.dy / (c.x == c.y).choose(1, 0).sum(c.axes);
  return (c.x == c.y).choose(share, 0);
}

// Each element's derivative is the product of the others, which a zero hides from a division.
Term product_shares(const Collapse& c) {
  const Term zeros = (c.x == 0).choose(1, 0).sum(c.axes);
  const Term rest = (c.x == 0).choose(1, c.x).reduced("ReduceProd", c.axes);
  return c.dy * (c.x == 0).choose((zeros == 1).choose(rest, 0), c.y / c.x);
}

struct Sharing {
  const char* operators;
  Term (*gradient)(const Collapse& c);
};

constexpr Sharing kSharings[] = {
    {"GlobalMaxPool ReduceMax ReduceMin", extreme_shares},
    {"ReduceL1", [](const Collapse& c) { return c.x.then("Sign") * c.dy; }},
    {"ReduceL2", [](const Collapse& c) { return c.x * (c.y == 0).choose(0, c.dy / c.y); }},
    {"ReduceLogSumExp", [](const Collapse& c) { return (c.x - c.y).then("Exp") * c.dy; }},
    {"ReduceProd", product_shares},
    {"ReduceSumSquare", [](const Collapse& c) { return c.x * (c.dy * 2); }},
};

}  // namespace

Values of_reduction(const Call& call, Gradient& g) {
  const Ints axes = marked_axes(reduced_axes(call));
  Shape kept = call.shape(0);
  double terms = 1;
  for (const int64_t axis : axes) terms *= static_cast<double>(std::exchange(kept[axis], 1));
  const Collapse c{{g, g.operand(0)},
                   Term(g, g.result()).shaped(kept),
                   Term(g, g.incoming()).shaped(kept),
                   axes};
  if (const Sharing* row = row_for(call.node, kSharings)) return {row->gradient(c).name()};
  // The rest give all their elements the same.
  const Summary summary = operator_of(call.node).summary;
  if (summary == Summary::other && call.node.op != "ReduceLogSum") return {};
  const Term each = summary == Summary::sum    ? c.dy
                    : summary == Summary::mean ? c.dy / terms
                                               : c.dy / c.x.sum(axes);
  return {g.stretched_to(each.name(), kept, call.shape(0))};
}

Values of_running_sum(const Call& call, Gradient& g) {
  Attributes settings = call.node.attributes;
  settings["reverse"] = Attribute::of_int(call.node.integer("reverse", 0) == 0 ? 1 : 0);
  return {g.step("CumSum", {g.incoming(), g.operand(1)}, settings)};
}

}  // namespace ferry::ops::gradients
