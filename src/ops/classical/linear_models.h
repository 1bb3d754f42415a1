#pragma once

#include "ops/classical/scoring.h"

namespace ferry::ops::classical {

// Scores that are weighted sums of a row, plus intercepts.
class LinearScores {
 public:
  LinearScores() = default;

  // There may be no intercepts. Gives a format error unless the sizes agree.
  LinearScores(const std::vector<double>& by_score, std::vector<double> intercepts, int64_t scores);

  int64_t width() const { return width_; }
  size_t numbers() const { return by_feature_.size() + intercepts_.size(); }
  void score(const double* row, double* scores) const;

 private:
  std::vector<double> by_feature_;
  std::vector<double> intercepts_;
  int64_t width_ = 0;
};

}  // namespace ferry::ops::classical
