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
  int64_t bytes() const { return static_cast<int64_t>(by_feature_.size() * sizeof(double)); }
  void score(const double* row, double* scores) const;

 private:
  std::vector<double> by_feature_;
  std::vector<double> intercepts_;
  int64_t width_ = 0;
};

}  // namespace ferry::ops::classical
