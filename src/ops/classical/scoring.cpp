#include "ops/classical/scoring.h"

#include <algorithm>

#include "core/strings.h"

namespace ferry::ops::classical {
namespace {

constexpr std::string_view kTransforms = "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO PROBIT";

// Winitzki's approximation to the inverse of erf, which ONNX's own code and its runtime both use.
double probit(double p) {
  constexpr double kShape = 0.147;
  constexpr double kPi = 3.14159;
  const double logarithm = std::log(4 * p * (1 - p));
  const double middle = 2 / (kPi * kShape) + logarithm / 2;
  const double square = std::sqrt(middle * middle - logarithm / kShape) - middle;
  return std::copysign(std::sqrt(2 * square), p - 0.5);
}

void softmax(double* row, int64_t count, bool spares_zeros) {
  constexpr double kNearlyZero = 1e-7;
  const double largest = *std::max_element(row, row + count);
  double total = 0;
  for (int64_t i = 0; i < count; ++i) {
    const bool is_spared = spares_zeros && std::fabs(row[i]) <= kNearlyZero;
    total += row[i] = is_spared ? 0 : std::exp(row[i] - largest);
  }
  for (int64_t i = 0; i < count; ++i) row[i] /= total;
}

}  // namespace

Types Scoring::types(const Call& call, DType score_type) const {
  const TensorType table{score_type, {count_rows(call), columns()}};
  return labels.empty() ? Types{table} : Types{{classes.dtype(), {count_rows(call)}}, table};
}

// Scores are compared in float32, since five votes that weigh 0.1F each must tie with one half.
int64_t Scoring::label_for(const double* row) const {
  if (cut) return labels[static_cast<float>(row[scores - 1]) > *cut ? 1 : 0];
  const auto is_less = [](double a, double b) {
    return static_cast<float>(a) < static_cast<float>(b);
  };
  return labels[std::max_element(row, row + scores, is_less) - row];
}

void Scoring::finish(double* row) const {
  if (partner != Partner::none) {
    row[1] = row[0];
    row[0] = partner == Partner::complement ? 1 - row[1] : -row[1];
  }
  double* const end = row + columns();
  switch (transform) {
    case Transform::none: break;
    case Transform::softmax: softmax(row, columns(), false); break;
    case Transform::softmax_zero: softmax(row, columns(), true); break;
    case Transform::probit: std::transform(row, end, row, probit); break;
    case Transform::logistic:
      std::transform(row, end, row, [](double score) { return 1 / (1 + std::exp(-score)); });
      break;
  }
}

Bounds Scoring::finished_bounds() const {
  if (transform == Transform::probit) return {};
  if (transform != Transform::none) return {0, 1};
  if (partner == Partner::none) return bounds;
  // Leaves that add up to one may round to a little more, which is no reason to go below zero.
  constexpr double kRounding = 1e-4;
  if (partner == Partner::complement && bounds.low >= 0 && bounds.high < 1 + kRounding)
    return {0, 1};
  const double whole = partner == Partner::complement ? 1 : 0;
  return {std::min(bounds.low, whole - bounds.high), std::max(bounds.high, whole - bounds.low)};
}

void Scoring::store(int64_t label, double* row, int64_t index, const Outputs& out) const {
  const size_t table = labels.empty() ? 0 : 1;
  if (table == 1) out[0].data<int64_t>()[index] = label;
  if (table == out.size()) return;
  finish(row);
  std::copy_n(row, columns(), out[table].data<double>() + index * columns());
}

void Scoring::store(double* row, int64_t index, const Outputs& out) const {
  store(labels.empty() ? 0 : label_for(row), row, index, out);
}

void Scoring::read_transform(const Node& node) {
  const auto names = split(kTransforms, ' ');
  const auto found = std::find(names.begin(), names.end(), node.string("post_transform", "NONE"));
  if (found == names.end()) refuse_model({"Its post_transform is unknown."});
  transform = static_cast<Transform>(found - names.begin());
}

void Scoring::read_labels(const Node& node, std::string_view integers_attribute) {
  const std::vector<std::string> texts = node.strings("classlabels_strings");
  classes = texts.empty() ? Tensor::of_ints(node.integers(integers_attribute))
                          : string_tensor({static_cast<int64_t>(texts.size())}, texts);
  labels.assign(classes.data<int64_t>(), classes.data<int64_t>() + classes.count());
  if (labels.empty()) refuse_model({"It lists no classes."});
}

void Scoring::pair_with(Partner wanted) {
  scores = 1;
  partner = transform == Transform::logistic ? Partner::negation : wanted;
  if (transform != Transform::logistic && transform != Transform::probit)
    transform = Transform::none;
}

void Scoring::spare_lone_score() {
  if (scores == 1 && transform != Transform::probit) transform = Transform::none;
}

Bounds score_bounds(const Node& node) {
  const Scoring& scoring = static_cast<const ScoredModel&>(*node.digest).scoring;
  return scoring.labels.empty() || node.outputs.size() > 1 ? scoring.finished_bounds() : Bounds{};
}

std::string unknown_transform(const Node& node) {
  return unknown_choice(node, "post_transform", kTransforms);
}

int64_t count_rows(const Call& call) { return call.inputs[0].rank() == 1 ? 1 : call.shape(0)[0]; }

void require_features(const Call& call, int64_t least, int64_t most) {
  const Shape& shape = call.shape(0);
  if (shape.empty() || shape.size() > 2)
    misfit(
        {"It needs a table with a row for each example, but got shape ", format_shape(shape), "."});
  if (shape.back() >= least && shape.back() <= most) return;
  misfit({"It needs ", least == most ? "" : "at least ", least, " values in each row, but got ",
          shape.back(), "."});
}

Carriage carry_rows(const Call& call, size_t rank) {
  const bool has_rows = call.inputs[0].rank() == 2;
  const int64_t rows = has_rows ? 0 : kUnknown;
  Carriage carriage{{has_rows ? Ints{0, kCombined} : Ints{kCombined}}, {}};
  if (rank == 1) carriage.outputs.push_back({rows});
  if (carriage.outputs.size() < call.node.outputs.size())
    carriage.outputs.push_back({rows, kUnknown});
  return carriage;
}

void refuse_model(Pieces message) { fail(ErrorKind::format, message); }

}  // namespace ferry::ops::classical
