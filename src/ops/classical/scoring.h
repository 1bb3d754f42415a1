// What trees, linear models and support vector machines share: they take a table of features, give
// each row some scores, and transform those. A classifier's first output is the best label.
#pragma once

#include <cmath>

#include "ops/families.h"

namespace ferry::ops::classical {

// In the order of TreeEnsemble's codes.
enum class Transform { none, softmax, logistic, softmax_zero, probit };

// What stands before a classifier's only score s, as the score of the first class.
enum class Partner { none, complement /* 1 - s */, negation /* -s */ };

struct Bounds {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
};

struct Scoring {
  int64_t scores = 1;  // for each row, without a partner
  Transform transform = Transform::none;
  Partner partner = Partner::none;
  Bounds bounds;  // on the scores, before the transform

  Tensor classes;             // integers, or strings, whose texts it keeps alive
  Ints labels;                // its elements; none for a regressor
  std::optional<double> cut;  // the last score picks the second label above this, else the first

  int64_t columns() const { return partner == Partner::none ? scores : 2; }
  Types types(const Call& call, DType score_type = DType::f32) const;

  // The label for scores that are not yet transformed. Ties go to the first.
  int64_t label_for(const double* row) const;

  // In place, so the row must have room for all the columns.
  void finish(double* row) const;

  Bounds finished_bounds() const;

  // Finishes row number `index`, and writes it to the outputs that a reference kernel has.
  void store(int64_t label, double* row, int64_t index, const Outputs& out) const;
  void store(double* row, int64_t index, const Outputs& out) const;

  void read_transform(const Node& node);
  void read_labels(const Node& node, std::string_view integers_attribute);

  // Gives two classes a column each where there is one score. Only the logistic function is then
  // applied, as in ONNX Runtime, for which exporters write.
  void pair_with(Partner wanted);

  // Likewise, only the probit function is applied to a regressor's one score.
  void spare_lone_score();
};

// The digest of each of these operators begins with this.
struct ScoredModel : Digest {
  Scoring scoring;

  void count_numbers(size_t count) {
    parameters = static_cast<int64_t>(count);
    bytes = parameters * size_of(DType::f64);
  }
};

// On the last output of such an operator, whose node has passed check_support().
Bounds score_bounds(const Node& node);

// For a limitation.
std::string unknown_transform(const Node& node);

// An input with one axis is one row.
int64_t count_rows(const Call& call);
void require_features(const Call& call, int64_t least, int64_t most);
Carriage carry_rows(const Call& call, size_t rank);

[[noreturn]] void refuse_model(Pieces message);

void declare_distances(Table& table);
void declare_linear_models(Table& table);
void declare_preparation(Table& table);
void declare_support_vectors(Table& table);
void declare_trees(Table& table);

}  // namespace ferry::ops::classical
