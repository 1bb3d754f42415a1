// Exporters write GELU out in many ways. Each is x / 2 times one of these, with its factors and
// terms in any order:
//   1 + erf(x / sqrt(2))      erfc(-x / sqrt(2))      1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))
#include <algorithm>
#include <array>
#include <cmath>

#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

constexpr int kDeepestGeluStep = 6;

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

// One with an axis might give the result more axes than x has.
std::optional<double> scalar_weight(const NodeSite& site, const std::string& value) {
  const Tensor* weight = site.weight(value);
  if (weight == nullptr || weight->rank() != 0) return std::nullopt;
  return weight->to_reals()[0];
}

std::optional<Cubic> product_of_cubics(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

std::optional<Cubic> cubic_in(const NodeSite& site, const std::string& x, const std::string& value,
                              int depth = 0) {
  if (value == x) return Cubic{0, 1};
  if (const auto number = scalar_weight(site, value)) return Cubic{*number};
  const Node* node = site.maker(value, "Add Div Mul Neg Pow");
  if (node == nullptr || depth == kDeepestGeluStep) return std::nullopt;
  std::optional<Cubic> a = cubic_in(site, x, node->inputs[0], depth + 1);
  if (!a) return a;
  if (ops::is_one_of(*node, "Neg")) return product_of_cubics(*a, {-1});
  const std::optional<double> number = scalar_weight(site, node->inputs[1]);
  if (ops::is_one_of(*node, "Div"))
    return number ? product_of_cubics(*a, {1 / *number}) : std::nullopt;
  if (ops::is_one_of(*node, "Pow")) {
    const std::optional<Cubic> square = product_of_cubics(*a, *a);
    if (number == 2) return square;
    return number == 3 && square ? product_of_cubics(*square, *a) : std::nullopt;
  }
  const std::optional<Cubic> b = cubic_in(site, x, node->inputs[1], depth + 1);
  if (!b) return b;
  if (ops::is_one_of(*node, "Mul")) return product_of_cubics(*a, *b);
  for (size_t i = 0; i < b->size(); ++i) (*a)[i] += (*b)[i];
  return a;
}

// As near as constants that were rounded to float32 can be.
bool is_near_cubic(const std::optional<Cubic>& actual, const Cubic& wanted) {
  return actual &&
         std::equal(wanted.begin(), wanted.end(), actual->begin(),
                    [](double a, double b) { return std::fabs(a - b) <= 2e-7 * std::fabs(a); });
}

// The `approximate` setting of the GELU for which `gate` is twice the share of x that passes.
std::optional<std::string> gelu_form(const NodeSite& site, const std::string& x,
                                     const std::string& gate) {
  const Node* curve = site.maker(gate, "Erfc");
  const Node* sum = site.maker(gate, "Add");
  for (size_t side = 0; sum != nullptr && curve == nullptr && side < 2; ++side) {
    if (scalar_weight(site, sum->inputs[side]) == 1)
      curve = site.maker(sum->inputs[1 - side], "Erf Tanh");
  }
  if (curve == nullptr) return std::nullopt;
  const bool is_tanh = ops::is_one_of(*curve, "Tanh");
  const double slope = is_tanh ? std::sqrt(2 / M_PI) : (sum != nullptr ? 1 : -1) * std::sqrt(0.5);
  if (!is_near_cubic(cubic_in(site, x, curve->inputs[0]),
                     {0, slope, 0, is_tanh ? 0.044715 * slope : 0}))
    return std::nullopt;
  return is_tanh ? "tanh" : "none";
}

// The three factors of a product whose operand number `side` is itself a product.
std::vector<std::string> three_factors(const NodeSite& site, size_t side) {
  const Node& node = site.call.node;
  const Node* inner = site.maker(node.inputs[side], "Mul");
  if (inner == nullptr) return {};
  return {inner->inputs[0], inner->inputs[1], node.inputs[1 - side]};
}

std::optional<Patch> recognize_gelu(const NodeSite& site) {
  const Node& node = site.call.node;
  for (const size_t side : {0, 1}) {
    std::vector<std::string> factors = three_factors(site, side);
    const auto half = std::find_if(factors.begin(), factors.end(), [&](const std::string& value) {
      return scalar_weight(site, value) == 0.5;
    });
    if (half == factors.end()) continue;
    factors.erase(half);
    for (const size_t i : {0, 1}) {
      const std::optional<std::string> form = gelu_form(site, factors[i], factors[1 - i]);
      if (!form) continue;
      const Attributes settings{{"approximate", Attribute::of_string(*form)}};
      return Patch{{{node.name, "Gelu", ops::kNewestOpset, {factors[i]}, node.outputs, settings}}};
    }
  }
  return std::nullopt;
}

}  // namespace

extern const Rewrite kRecognizeGelu{"recognize_gelu", "Made one layer of the steps of a GELU",
                                    "Mul", recognize_gelu};

}  // namespace ferry::passes
