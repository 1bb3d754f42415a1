// Linear and logistic models.
#include "ops/classical/linear_models.h"

#include <algorithm>

#include "core/progress.h"
#include "ops/digest.h"

namespace ferry::ops::classical {
namespace {

struct LinearModel : ScoredModel {
  LinearScores linear;
};

LinearModel read_linear_model(const Node& node) {
  LinearModel model;
  Scoring& scoring = model.scoring;
  scoring.read_transform(node);
  std::vector<double> intercepts = node.reals("intercepts");
  scoring.scores = node.integer("targets", 1);
  if (node.op == "ai.onnx.ml.LinearClassifier") {
    scoring.read_labels(node, "classlabels_ints");
    const auto classes = static_cast<int64_t>(scoring.labels.size());
    scoring.scores = intercepts.empty() ? classes : static_cast<int64_t>(intercepts.size());
    if (classes == 2 && scoring.scores == 1) {
      scoring.pair_with(Partner::complement);
      scoring.cut = 0;
    } else if (scoring.scores != classes) {
      refuse_model({"It has ", scoring.scores, " intercepts for ", classes, " classes."});
    }
  }
  if (scoring.partner == Partner::none) scoring.spare_lone_score();
  model.linear = LinearScores(node.reals("coefficients"), std::move(intercepts), scoring.scores);
  model.count_numbers(model.linear.numbers());
  return model;
}

const LinearModel& linear_model_of(const Node& node) { return digest_of(node, read_linear_model); }

Types infer_linear_model(const Call& call) {
  const LinearModel& model = linear_model_of(call.node);
  require_features(call, model.linear.width(), model.linear.width());
  return model.scoring.types(call);
}

void run_linear_model(const Call& call, const Outputs& out) {
  const LinearModel& model = linear_model_of(call.node);
  const Tensor x = call.inputs[0].converted(DType::f64);
  std::vector<double> scores(model.scoring.columns());
  for (int64_t row = 0; row < count_rows(call); ++row) {
    model.linear.score(x.data<double>() + row * model.linear.width(), scores.data());
    model.scoring.store(scores.data(), row, out);
    progress::beat();
  }
}

std::string linear_limitation(const Node& node) {
  std::string gap = unknown_transform(node);
  if (gap.empty()) linear_model_of(node);
  return gap;
}

}  // namespace

LinearScores::LinearScores(const std::vector<double>& by_score, std::vector<double> intercepts,
                           int64_t scores)
    : by_feature_(by_score.size()), intercepts_(std::move(intercepts)) {
  const auto count = static_cast<int64_t>(by_score.size());
  if (scores < 1 || count == 0 || count % scores != 0)
    refuse_model({"It has ", count, " coefficients for ", scores, " scores."});
  if (!intercepts_.empty() && static_cast<int64_t>(intercepts_.size()) != scores)
    refuse_model({"It has ", intercepts_.size(), " intercepts for ", scores, " scores."});
  intercepts_.resize(scores);
  width_ = count / scores;
  for (int64_t i = 0; i < count; ++i) by_feature_[i % width_ * scores + i / width_] = by_score[i];
}

// Zeros are skipped, since counts of words and dummy variables are little else.
void LinearScores::score(const double* row, double* scores) const {
  const size_t count = intercepts_.size();
  std::copy(intercepts_.begin(), intercepts_.end(), scores);
  for (int64_t feature = 0; feature < width_; ++feature) {
    const double x = row[feature];
    if (x == 0) continue;
    const double* coefficients = &by_feature_[feature * count];
    for (size_t i = 0; i < count; ++i) scores[i] += x * coefficients[i];
  }
}

void declare_linear_models(Table& table) {
  table.push_back(
      {"ai.onnx.ml.LinearClassifier",
       1,
       {1, 1, 2},
       "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform",
       Kind::computes,
       infer_linear_model,
       run_linear_model,
       carry_rows,
       linear_limitation});
  table.push_back({"ai.onnx.ml.LinearRegressor",
                   1,
                   {1, 1},
                   "coefficients intercepts post_transform targets",
                   Kind::computes,
                   infer_linear_model,
                   run_linear_model,
                   carry_rows,
                   linear_limitation});
}

}  // namespace ferry::ops::classical
