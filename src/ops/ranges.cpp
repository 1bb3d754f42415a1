#include "ops/ranges.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "core/error.h"
#include "ops/classical/scoring.h"

namespace ferry::ops {
namespace ranges {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
constexpr double kRounding = 0.005;          // of weights that add up to 1, in 16 bits
constexpr int64_t kMostConstants = 1 << 20;  // so that loading does not read whole layers

// Ordered so that a value is made of the greatest of what its operands are made of.
enum class Stuff { constants, probabilities, anything };

// Bounds are too wide where operands move together, as in g * p + (1 - g) * q, or e / sum(e). So a
// range also has a bit for each of its `sources`: the non-negative values that it was made from.
// Where operands share one, the result is presumed to be a probability.
struct Range {
  double low = -kUnbounded;
  double high = kUnbounded;
  Stuff stuff = Stuff::anything;
  uint64_t sources = 0;
  bool is_presumed = false;
  bool is_logarithm = false;
  bool is_divisor = false;  // the inverse of something that is not a constant
  bool is_coded = false;    // the bounds are of what its codes stand for

  bool is_unit() const { return low >= -1e-6 && high <= 1 + kRounding; }
  bool is_probability() const { return stuff == Stuff::probabilities && is_unit(); }

  // NaN, as from Inf - Inf, leaves a side open.
  Range between(double from, double to) const {
    Range range = *this;
    range.low = std::isnan(from) ? -kUnbounded : from;
    range.high = std::isnan(to) ? kUnbounded : to;
    return range;
  }

  Range presumed(double from = 0, double to = 1) const {
    if (low >= from && high <= to + kRounding) return *this;
    Range range = between(from, to);
    range.is_presumed = true;
    return range;
  }
};

// Unequal weights count as one source, since they may complete each other.
constexpr uint64_t kWeightsSource = 1;

Range exactly(double value) { return Range{0, 0, Stuff::constants}.between(value, value); }

Range either(const Range& a, const Range& b) {
  Range range{std::min(a.low, b.low),         std::max(a.high, b.high),
              std::max(a.stuff, b.stuff),     a.sources | b.sources,
              a.is_presumed || b.is_presumed, a.is_logarithm || b.is_logarithm};
  range.is_coded = a.is_coded || b.is_coded;
  return range;
}

Range range_of(const Tensor& constant) {
  if (constant.count() == 0 || constant.count() > kMostConstants) return {};
  Range range{kUnbounded, -kUnbounded, Stuff::constants};
  for (const double value : constant.to_reals()) range = either(range, exactly(value));
  if (range.low >= 0 && range.low < range.high) range.sources = kWeightsSource;
  return range;
}

bool move_together(const Range& a, const Range& b) { return (a.sources & b.sources) != 0; }

Range negated(const Range& a) { return a.between(-a.high, -a.low); }

Range sum(const Range& a, const Range& b) {
  const Range range = either(a, b).between(a.low + b.low, a.high + b.high);
  const bool is_mixture = range.stuff == Stuff::probabilities && move_together(a, b) &&
                          std::isfinite(range.high - range.low);
  return is_mixture ? range.presumed() : range;
}

// Taking away a logarithm is how scores are normalised before Exp.
Range difference(const Range& a, const Range& b) {
  const Range range = sum(a, negated(b));
  return b.is_logarithm ? range.presumed(-kUnbounded, 0) : range;
}

Range product(const Range& a, const Range& b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] = std::minmax(
      {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  const Range range = either(a, b).between(low, high);
  const bool is_share = low >= 0 && (a.is_divisor || b.is_divisor) && move_together(a, b);
  return is_share ? range.presumed() : range;
}

Range inverse(const Range& a) {
  if (a.low < 0 && a.high >= 0) return {};
  Range range = a.between(1 / a.high, a.low == 0 ? kUnbounded : 1 / a.low);
  range.is_divisor = a.stuff != Stuff::constants;
  return range;
}

Range quotient(const Range& a, const Range& b) { return product(a, inverse(b)); }

Range greater(const Range& a, const Range& b) {
  return either(a, b).between(std::max(a.low, b.low), std::max(a.high, b.high));
}

Range lesser(const Range& a, const Range& b) { return negated(greater(negated(a), negated(b))); }

Range magnitude(const Range& a) { return greater(greater(a, negated(a)), exactly(0)); }

Range power(const Range& base, const Range& exponent) {
  const double by = exponent.low;
  const Range a = std::fmod(by, 2) == 0 ? magnitude(base) : base;
  if (by != exponent.high || a.low < 0) return {};
  const auto [low, high] = std::minmax({std::pow(a.low, by), std::pow(std::abs(a.high), by)});
  Range range = a.between(low, high);
  range.is_divisor = by < 0 && a.stuff != Stuff::constants;
  return range;
}

// Of any number of terms, which the shapes would tell.
Range total(const Range& a) {
  if (a.low < 0) return {};
  const Range range = a.between(0, kUnbounded);
  return a.stuff == Stuff::probabilities && a.high < kUnbounded ? range.presumed() : range;
}

Range logarithm(const Range& a) {
  Range range = Range{}.between(std::log(a.low), std::log(a.high));
  range.is_presumed = a.is_presumed;
  range.is_logarithm = true;
  return range;
}

Range encoded(const Range& a) {
  Range range = a;
  range.is_coded = true;
  return range;
}

// Its scale is presumed to be the one that made the codes.
Range decoded(const Range& a) {
  if (!a.is_coded) return {};
  Range range = a;
  range.is_coded = false;
  range.is_presumed = true;
  return range;
}

// Whether a matrix takes weighted means, or merges classes. A layer that was trained does neither.
bool shares_out(const Tensor& matrix) {
  if (matrix.rank() == 0 || !range_of(matrix).is_unit()) return false;
  const std::vector<double> values = matrix.to_reals();
  const auto width = static_cast<size_t>(matrix.shape().back());
  std::vector<double> rows(values.size() / width);
  std::vector<double> columns(width);
  for (size_t i = 0; i < values.size(); ++i) {
    rows[i / width] += values[i];
    columns[i % width] += values[i];
  }
  const auto is_one = [](double value) { return std::abs(value - 1) < kRounding; };
  return std::all_of(rows.begin(), rows.end(), is_one) ||
         std::all_of(columns.begin(), columns.end(), is_one);
}

// The values of one graph, which may be a branch within another.
class Scope {
 public:
  Scope(const Graph& graph, Scope* outer);

  Range range(const std::string& name) const {
    if (const auto found = ranges_.find(name); found != ranges_.end()) return found->second;
    if (const auto found = constants_.find(name); found != constants_.end())
      return range_of(found->second);
    return outer_ != nullptr ? outer_->range(name) : Range{};
  }

  const Tensor* constant(const std::string& name) const {
    if (const auto found = constants_.find(name); found != constants_.end()) return &found->second;
    return outer_ != nullptr ? outer_->constant(name) : nullptr;
  }

 private:
  void visit(const Node& node);
  uint64_t source_for(const Node& node);

  Scope* outer_;
  NamedTensors constants_;
  std::unordered_map<std::string, Range> ranges_;
  std::unordered_map<std::string, uint64_t> sources_;
};

struct Operands {
  const Node& node;
  const Scope& scope;

  bool has(size_t i) const { return i < node.inputs.size() && !node.inputs[i].empty(); }
  Range operator[](size_t i) const { return has(i) ? scope.range(node.inputs[i]) : Range{}; }

  // An operand that older opsets give as an attribute.
  Range setting(size_t i, std::string_view attribute, double fallback) const {
    return has(i) ? (*this)[i] : exactly(node.real(attribute, fallback));
  }
};

using Rule = Range (*)(const Operands&);

template <Range (*kFunction)(const Range&)>
Range of_first(const Operands& x) {
  return kFunction(x[0]);
}

template <Range (*kFunction)(const Range&, const Range&)>
Range of_all(const Operands& x) {
  Range range = x[0];
  for (size_t i = 1; i < x.node.inputs.size(); ++i) range = kFunction(range, x[i]);
  return range;
}

Range rising(const Range& a, double (*function)(double)) {
  return a.between(function(a.low), function(a.high));
}

Range mean(const Operands& x) {
  return product(of_all<sum>(x), exactly(1 / static_cast<double>(x.node.inputs.size())));
}

Range clip(const Operands& x) {
  return lesser(greater(x[0], x.setting(1, "min", -kUnbounded)), x.setting(2, "max", kUnbounded));
}

// An ordinal model puts the steps between its cumulative probabilities beside the first of them.
Range joined(const Operands& x) {
  const Range range = of_all<either>(x);
  const bool could_be_steps = range.stuff == Stuff::probabilities && magnitude(range).is_unit();
  return could_be_steps && x[0].is_probability() ? range.presumed() : range;
}

Range log_sum_exp(const Operands& x) {
  const Range range = logarithm({});
  return x[0].high <= 0 ? range.presumed(-kUnbounded, 0) : range;
}

Range filled(const Operands& x) {
  if (x.node.has("value_float")) return exactly(x.node.real("value_float", 0));
  if (!x.node.has("value")) return x.node.op == "Constant" ? Range{} : exactly(0);
  return range_of(x.node.attribute("value", Attribute::Type::tensor).tensor);
}

// Products of probabilities with each other or with shares, summed.
Range contraction(const Operands& x) {
  const size_t factors = x.node.op == "Gemm" ? 2 : x.node.inputs.size();
  Range range = exactly(0);
  for (size_t i = 0; i < factors; ++i) {
    if (x.scope.constant(x.node.inputs[i]) == nullptr) range = either(range, x[i]);
  }
  if (!range.is_probability() || x.node.real("alpha", 1) != 1) return {};
  for (size_t i = 0; i < factors; ++i) {
    const Tensor* matrix = x.scope.constant(x.node.inputs[i]);
    if (matrix != nullptr && !shares_out(*matrix)) return {};
  }
  return x.has(factors) && magnitude(x[factors]).high != 0 ? Range{} : total(range);
}

Range scores(const Operands& x) {
  const classical::Bounds bounds = classical::score_bounds(x.node);
  return Range{}.between(bounds.low, bounds.high);
}

// An operator that is not here may give anything.
const std::map<std::string, Rule, std::less<>>& rules() {
  using X = const Operands&;
  static const std::pair<const char*, Rule> kRows[] = {
      {"Softmax Sigmoid HardSigmoid Hardmax Equal Greater GreaterOrEqual Less LessOrEqual And Or "
       "Xor Not IsInf IsNaN Bernoulli ai.onnx.ml.Binarizer",
       [](X) {
         return Range{0, 1};
       }},
      {"LogSoftmax",
       [](X) {
         return Range{-kUnbounded, 0};
       }},
      {"Identity Dropout Cast CastLike Reshape Flatten Squeeze Unsqueeze Transpose Expand Tile "
       "Slice Split Gather GatherElements GatherND Compress TopK ReverseSequence DepthToSpace "
       "SpaceToDepth Resize Upsample ReduceMean ReduceMax ReduceMin MaxPool GlobalMaxPool "
       "GlobalAveragePool ai.onnx.ml.ArrayFeatureExtractor ai.onnx.ml.ZipMap",
       [](X x) { return x[0]; }},
      {"AveragePool Trilu", [](X x) { return either(x[0], exactly(0)); }},
      {"Pad", [](X x) { return either(x[0], x.setting(2, "value", 0)); }},
      {"Where", [](X x) { return either(x[1], x[2]); }},
      {"Scatter ScatterElements ScatterND",
       [](X x) {
         const Range range = either(x[0], x[2]);
         return x.node.string("reduction", "none") == "none" ? range : total(range);
       }},
      {"OneHot", [](X x) { return x[2]; }},
      {"Constant ConstantOfShape", filled},
      {"Concat", joined},
      {"QuantizeLinear com.microsoft.QuantizeLinear", of_first<encoded>},
      {"DequantizeLinear com.microsoft.DequantizeLinear", of_first<decoded>},
      {"com.microsoft.QLinearSigmoid com.microsoft.QLinearSoftmax",
       [](X) {
         return encoded({0, 1});
       }},
      {"Add Sum", of_all<sum>},
      {"Sub", of_all<difference>},
      {"Mul",
       [](X x) {
         return x.node.inputs[0] == x.node.inputs[1] ? power(x[0], exactly(2)) : of_all<product>(x);
       }},
      {"Div", of_all<quotient>},
      {"Pow", of_all<power>},
      {"Max", of_all<greater>},
      {"Min", of_all<lesser>},
      {"Mean", mean},
      {"Clip", clip},
      {"Neg", of_first<negated>},
      {"Abs", of_first<magnitude>},
      {"Reciprocal", of_first<inverse>},
      {"Log", of_first<logarithm>},
      {"ReduceLogSum", [](X x) { return logarithm(total(x[0])); }},
      {"ReduceLogSumExp", log_sum_exp},
      {"ReduceSum CumSum", of_first<total>},
      {"ReduceL1", [](X x) { return total(magnitude(x[0])); }},
      {"ReduceProd", [](X x) { return x[0].is_unit() ? x[0].between(0, 1) : Range{}; }},
      {"LpNormalization",
       [](X x) {
         return x[0].low >= 0 && x.node.integer("p", 2) == 1 ? Range{0, 1} : Range{};
       }},
      {"ai.onnx.ml.Normalizer",
       [](X x) {
         return x[0].low >= 0 && x.node.string("norm", "MAX") == "L1" ? Range{0, 1} : Range{};
       }},
      {"ai.onnx.ml.LinearClassifier ai.onnx.ml.LinearRegressor ai.onnx.ml.SVMClassifier "
       "ai.onnx.ml.TreeEnsemble ai.onnx.ml.TreeEnsembleClassifier ai.onnx.ml.TreeEnsembleRegressor",
       scores},
      {"com.microsoft.FusedConv com.microsoft.FusedGemm",
       [](X x) {
         return ends_with(x.node.string("activation", ""), "Sigmoid") ? Range{0, 1} : Range{};
       }},
      {"MatMul Gemm Einsum", contraction},
      {"Relu", [](X x) { return greater(x[0], exactly(0)); }},
      {"Softplus",
       [](X) {
         return Range{0, kUnbounded};
       }},
      {"Softsign Sign",
       [](X x) {
         return Range{x[0].low >= 0 ? 0.0 : -1.0, 1};
       }},
      {"Sqrt", [](X x) { return power(greater(x[0], exactly(0)), exactly(0.5)); }},
      {"Exp", [](X x) { return rising(x[0], std::exp); }},
      {"Tanh", [](X x) { return rising(x[0], std::tanh); }},
      {"Erf", [](X x) { return rising(x[0], std::erf); }},
      {"Round", [](X x) { return rising(x[0], std::nearbyint); }},
  };
  static const auto table = [] {
    std::map<std::string, Rule, std::less<>> by_name;
    for (const auto& [names, rule] : kRows) {
      for (const auto& name : split(names, ' ')) by_name.emplace(name, rule);
    }
    return by_name;
  }();
  return table;
}

Scope::Scope(const Graph& graph, Scope* outer) : outer_(outer), constants_(graph.weights) {
  for (const Node& node : graph.nodes) visit(node);
}

void Scope::visit(const Node& node) {
  if (node.op == "If") {
    const Graph& first = *node.attribute("then_branch", Attribute::Type::graph).graph;
    const Graph& second = *node.attribute("else_branch", Attribute::Type::graph).graph;
    const Scope one(first, this);
    const Scope other(second, this);
    const size_t count =
        std::min({node.outputs.size(), first.outputs.size(), second.outputs.size()});
    for (size_t i = 0; i < count; ++i) {
      ranges_[node.outputs[i]] =
          either(one.range(first.outputs[i].name), other.range(second.outputs[i].name));
    }
    return;
  }
  const auto rule = rules().find(node.op);
  if (rule == rules().end()) return;
  Range range = rule->second({node, *this});
  if (range.stuff == Stuff::anything && range.low >= 0) {
    if ((range.sources & ~kWeightsSource) == 0) range.sources = source_for(node);
    if (range.is_unit()) range.stuff = Stuff::probabilities;
  }
  if (rule->second == scores) {
    ranges_[node.outputs.back()] = range;  // a classifier's labels come first
    return;
  }
  // Other operators' further outputs are indices or masks.
  const size_t count = node.op == "Split" ? node.outputs.size() : 1;
  for (size_t i = 0; i < count; ++i) ranges_[node.outputs[i]] = range;
}

// Nodes that do the same share a bit. The bits come round again, which at worst causes a check.
uint64_t Scope::source_for(const Node& node) {
  if (outer_ != nullptr) return outer_->source_for(node);
  const uint64_t next = uint64_t{2} << sources_.size() % 63;
  return sources_.emplace(cat({node.op, " ", join(node.inputs, " ")}), next).first->second;
}

}  // namespace
}  // namespace ranges

std::vector<Meaning> output_meanings(const Graph& graph) {
  const ranges::Scope scope(graph, nullptr);
  std::vector<Meaning> meanings;
  for (const Port& output : graph.outputs) {
    const ranges::Range range = scope.range(output.name);
    meanings.push_back(!range.is_unit() || range.is_coded ? Meaning::scores
                       : range.is_presumed                ? Meaning::presumed
                                                          : Meaning::probabilities);
  }
  return meanings;
}

}  // namespace ferry::ops
