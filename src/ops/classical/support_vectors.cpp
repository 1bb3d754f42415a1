// Support vector machines, laid out as LIBSVM has them.
#include <algorithm>
#include <numeric>

#include "core/progress.h"
#include "ops/classical/distances.h"
#include "ops/classical/linear_models.h"
#include "ops/digest.h"

namespace ferry::ops::classical {
namespace {

constexpr std::string_view kSimilarities = "LINEAR POLY RBF SIGMOID";
enum class Similarity { linear, polynomial, radial, sigmoid };

struct Machine : ScoredModel {
  int64_t width = 0;
  int64_t count = 0;    // of vectors
  LinearScores linear;  // without vectors, the scores themselves; else the products with each

  Similarity similarity = Similarity::linear;
  double gamma = 0;
  double offset = 0;
  double degree = 0;
  std::vector<double> vectors;       // for Similarity::radial: [count][width]
  std::vector<double> coefficients;  // [classes - 1][count], or [count] for a regressor
  std::vector<double> intercepts;    // for each pair of classes

  Ints class_starts;  // among the vectors; none for a regressor
  std::vector<double> platt_slopes;
  std::vector<double> platt_intercepts;
  bool gives_sign = false;

  int64_t classes() const { return static_cast<int64_t>(scoring.labels.size()); }
  int64_t pairs() const { return classes() * (classes() - 1) / 2; }
};

void require_length(const std::vector<double>& list, int64_t length, std::string_view name) {
  if (static_cast<int64_t>(list.size()) != length)
    refuse_model({"Its ", name, " has ", list.size(), " entries, but needs ", length, "."});
}

void read_vectors(const Node& node, Machine& machine) {
  const auto names = split(kSimilarities, ' ');
  machine.similarity = static_cast<Similarity>(
      std::find(names.begin(), names.end(), node.string("kernel_type", "LINEAR")) - names.begin());
  std::vector<double> settings = node.reals("kernel_params");
  if (!settings.empty()) require_length(settings, 3, "kernel_params");
  settings.resize(3);
  machine.gamma = settings[0];
  machine.offset = settings[1];
  machine.degree = settings[2];
  std::vector<double> vectors = node.reals("support_vectors");
  machine.width = static_cast<int64_t>(vectors.size()) / machine.count;
  require_length(vectors, std::max<int64_t>(machine.width, 1) * machine.count, "support_vectors");
  machine.count_numbers(vectors.size() + machine.coefficients.size() + machine.intercepts.size());
  if (machine.similarity == Similarity::radial) {
    machine.vectors = std::move(vectors);
  } else {
    machine.linear = LinearScores(vectors, {}, machine.count);
  }
}

void read_classes(const Node& node, Machine& machine) {
  Scoring& scoring = machine.scoring;
  const int64_t classes = machine.classes();
  if (classes < 2 || static_cast<int64_t>(machine.class_starts.size()) != classes + 1)
    refuse_model({"It needs a count of vectors for each of two or more classes."});
  require_length(machine.intercepts, machine.pairs(), "rho");
  require_length(machine.coefficients, (classes - 1) * machine.count, "coefficients");
  machine.platt_slopes = node.reals("prob_a");
  machine.platt_intercepts = node.reals("prob_b");
  if (machine.platt_slopes.empty() && machine.platt_intercepts.empty()) {
    scoring.scores = machine.pairs();
    if (classes == 2)
      scoring.pair_with(scoring.transform == Transform::none ? Partner::negation
                                                             : Partner::complement);
    return;
  }
  require_length(machine.platt_slopes, machine.pairs(), "prob_a");
  require_length(machine.platt_intercepts, machine.pairs(), "prob_b");
  scoring.bounds = {0, 1};
}

Machine read_machine(const Node& node) {
  constexpr int64_t kMostVectors = INT32_MAX;  // so that products of sizes cannot overflow
  const bool classifies = node.op == "ai.onnx.ml.SVMClassifier";
  Machine machine;
  if (classifies) {
    machine.scoring.read_transform(node);
    machine.scoring.read_labels(node, "classlabels_ints");
    machine.scoring.scores = machine.classes();
    machine.class_starts = {0};
  }
  machine.gives_sign = node.integer("one_class", 0) != 0;
  for (const int64_t count :
       classifies ? node.integers("vectors_per_class") : Ints{node.integer("n_supports", 0)}) {
    if (count < 0 || count > kMostVectors - machine.count)
      refuse_model({"Its count of vectors is out of range."});
    machine.count += count;
    if (classifies) machine.class_starts.push_back(machine.count);
  }
  machine.coefficients = node.reals("coefficients");
  machine.intercepts = node.reals("rho");
  if (machine.intercepts.empty()) refuse_model({"It has no rho."});
  if (machine.count == 0) {
    const int64_t scores = machine.scoring.scores;
    machine.scoring.spare_lone_score();
    machine.linear = LinearScores(std::exchange(machine.coefficients, {}),
                                  std::vector<double>(scores, machine.intercepts[0]), scores);
    machine.width = machine.linear.width();
    machine.count_numbers(machine.linear.numbers());
    return machine;
  }
  read_vectors(node, machine);
  classifies ? read_classes(node, machine)
             : require_length(machine.coefficients, machine.count, "coefficients");
  return machine;
}

const Machine& machine_of(const Node& node) { return digest_of(node, read_machine); }

void compare_with_vectors(const Machine& machine, const double* row, std::vector<double>& values) {
  if (machine.similarity == Similarity::radial) {
    for (int64_t i = 0; i < machine.count; ++i) {
      const double* vector = &machine.vectors[i * machine.width];
      values[i] = std::exp(-machine.gamma * squared_distance(row, vector, machine.width));
    }
    return;
  }
  machine.linear.score(row, values.data());
  if (machine.similarity == Similarity::linear) return;
  for (double& value : values) {
    const double inner = machine.gamma * value + machine.offset;
    value = machine.similarity == Similarity::sigmoid ? std::tanh(inner)
                                                      : std::pow(inner, machine.degree);
  }
}

// Gives each pair of classes a decision, which is positive for the first, and returns the class
// that wins most.
int64_t decide_pairs(const Machine& machine, const double* values, double* decisions) {
  const auto part = [&](int64_t own, int64_t line) {
    const int64_t first = machine.class_starts[own];
    return std::inner_product(values + first, values + machine.class_starts[own + 1],
                              machine.coefficients.data() + line * machine.count + first, 0.0);
  };
  Ints votes(machine.classes());
  for (int64_t i = 0, pair = 0; i < machine.classes(); ++i) {
    for (int64_t j = i + 1; j < machine.classes(); ++j, ++pair) {
      decisions[pair] = part(i, j - 1) + part(j, i) + machine.intercepts[pair];
      ++votes[decisions[pair] > 0 ? i : j];
    }
  }
  return std::max_element(votes.begin(), votes.end()) - votes.begin();
}

// The matrix Q of Wu, Lin and Weng (2004), whose second method finds the probabilities p that make
// p'Qp least. It comes from Platt's probability that each class beats each other.
std::vector<double> coupling_matrix(const Machine& machine, const double* decisions) {
  constexpr double kLeast = 1e-7;
  const int64_t classes = machine.classes();
  std::vector<double> matrix(classes * classes);
  for (int64_t i = 0, pair = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j, ++pair) {
      const double odds =
          std::exp(decisions[pair] * machine.platt_slopes[pair] + machine.platt_intercepts[pair]);
      const double wins = std::clamp(1 / (1 + odds), kLeast, 1 - kLeast);
      matrix[i * classes + i] += (1 - wins) * (1 - wins);
      matrix[j * classes + j] += wins * wins;
      matrix[i * classes + j] = matrix[j * classes + i] = -wins * (1 - wins);
    }
  }
  return matrix;
}

// LIBSVM stops well short of the minimum, so its answers need its rounds and its tolerance.
void couple(const std::vector<double>& matrix, int64_t classes, double* p) {
  constexpr int kRounds = 100;
  const double tolerance = 0.005 / static_cast<double>(classes);
  std::vector<double> slopes(classes);  // Qp
  const auto level = [&] { return std::inner_product(p, p + classes, slopes.begin(), 0.0); };
  std::fill_n(p, classes, 1 / static_cast<double>(classes));
  for (int round = 0; round < kRounds; ++round) {
    for (int64_t i = 0; i < classes; ++i)
      slopes[i] = std::inner_product(p, p + classes, &matrix[i * classes], 0.0);
    const auto is_level = [&, mean = level()](double slope) {
      return std::fabs(slope - mean) < tolerance;
    };
    if (std::all_of(slopes.begin(), slopes.end(), is_level)) return;
    for (int64_t i = 0; i < classes; ++i) {
      const double step = (level() - slopes[i]) / matrix[i * classes + i];
      p[i] += step;
      for (int64_t j = 0; j < classes; ++j) {
        slopes[j] = (slopes[j] + step * matrix[i * classes + j]) / (1 + step);
        p[j] /= 1 + step;
      }
    }
    progress::beat();
  }
}

Types infer_machine(const Call& call) {
  const Machine& machine = machine_of(call.node);
  require_features(call, machine.width, machine.width);
  return machine.scoring.types(call);
}

void run_machine(const Call& call, const Outputs& out) {
  const Machine& machine = machine_of(call.node);
  const Scoring& scoring = machine.scoring;
  const bool votes = machine.count > 0 && machine.classes() > 0;
  const Tensor x = call.inputs[0].converted(DType::f64);
  std::vector<double> values(machine.count);
  std::vector<double> scores(std::max(scoring.columns(), votes ? machine.pairs() : 0));
  for (int64_t row = 0; row < count_rows(call); ++row, progress::beat()) {
    const double* features = x.data<double>() + row * machine.width;
    machine.count == 0 ? machine.linear.score(features, scores.data())
                       : compare_with_vectors(machine, features, values);
    if (votes) {
      const int64_t best = decide_pairs(machine, values.data(), scores.data());
      if (!machine.platt_slopes.empty())
        couple(coupling_matrix(machine, scores.data()), machine.classes(), scores.data());
      scoring.store(scoring.labels[best], scores.data(), row, out);
      continue;
    }
    if (machine.count > 0) {
      scores[0] = std::inner_product(values.begin(), values.end(), machine.coefficients.begin(),
                                     machine.intercepts[0]);
    }
    if (machine.gives_sign) scores[0] = scores[0] > 0 ? 1 : -1;
    scoring.store(scores.data(), row, out);
  }
}

std::string machine_limitation(const Node& node) {
  std::string gap = unknown_transform(node);
  if (gap.empty()) gap = unknown_choice(node, "kernel_type", kSimilarities);
  if (gap.empty()) machine_of(node);
  return gap;
}

}  // namespace

void declare_support_vectors(Table& table) {
  table.push_back({"ai.onnx.ml.SVMClassifier",
                   1,
                   {1, 1, 2},
                   "classlabels_ints classlabels_strings coefficients kernel_params kernel_type "
                   "post_transform prob_a prob_b rho support_vectors vectors_per_class",
                   Kind::computes,
                   infer_machine,
                   run_machine,
                   carry_rows,
                   machine_limitation});
  // As in ONNX Runtime, its post_transform has no effect.
  table.push_back({"ai.onnx.ml.SVMRegressor",
                   1,
                   {1, 1},
                   "coefficients kernel_params kernel_type n_supports one_class post_transform rho "
                   "support_vectors",
                   Kind::computes,
                   infer_machine,
                   run_machine,
                   carry_rows,
                   machine_limitation});
}

}  // namespace ferry::ops::classical
