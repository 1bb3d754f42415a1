#include "ops/missing.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "ops/column_flow.h"
#include "ops/operator.h"

namespace ferry::ops {
namespace missing {
namespace {

// How an operator is told that a value is missing: null for NaN, or an integer, or a text.
using Mark = Json;

std::vector<std::string> known_texts(const Node& node) {
  if (node.op == "ai.onnx.ml.LabelEncoder") return node.strings("keys_strings");
  const bool has_categories = is_one_of(node, "ai.onnx.ml.OneHotEncoder ai.onnx.ml.CategoryMapper");
  return has_categories ? node.strings("cats_strings") : std::vector<std::string>();
}

// scikit-learn sorts its categories, and puts one for missing values last.
std::optional<Mark> missing_category(const std::vector<std::string>& texts) {
  if (texts.empty()) return std::nullopt;
  const bool is_out_of_order = texts.size() > 1 && texts.back() < texts[texts.size() - 2];
  if (texts.back() == "nan" || (texts.back() == "None" && is_out_of_order)) return texts.back();
  return std::nullopt;
}

// skl2onnx's imputer for text tests for its mark with a table of one key.
std::optional<Mark> text_tested_by(const Node& node) {
  if (node.op != "ai.onnx.ml.LabelEncoder" || node.integers("values_int64s") != Ints{1} ||
      node.integer("default_int64", -1) != 0 || node.strings("keys_strings").size() != 1)
    return std::nullopt;
  return node.strings("keys_strings")[0];
}

bool tests_for_nan(const Node& node) {
  return node.op == "IsNaN" || (node.op == "Equal" && node.inputs[0] == node.inputs[1]);
}

// skl2onnx writes this imputer as hundreds of nodes, in functions that give them their names.
bool is_in_knn_imputer(const Node& node) {
  return node.shown_name().find("knn_imputer_column") != std::string::npos;
}

// A value that an operator will not refuse, if it refuses some.
Json accepted_by(const Node& node) {
  if (node.op != "ai.onnx.ml.OneHotEncoder") return {};
  if (const Ints numbers = node.integers("cats_int64s"); !numbers.empty()) return numbers[0];
  const std::vector<std::string> texts = known_texts(node);
  return texts.empty() ? Json() : texts[0];
}

// What the uses of one column have shown so far.
struct Evidence {
  bool is_read = false;
  bool is_refused = false;
  std::optional<Mark> mark;
  Json accepted;
};

class Judge {
 public:
  explicit Judge(const Graph& graph) : graph_(graph), evidence_(graph.inputs.size()) {
    for (const Node& node : graph.nodes) makers_[node.outputs[0]] = &node;
  }

  void note(const Node* node, size_t operand, const FollowedColumns& columns) {
    if (columns.empty()) return;
    const bool is_test = node != nullptr && text_tested_by(*node);
    const std::optional<Mark> mark = node != nullptr ? mark_for(*node, operand) : std::nullopt;
    const Json accepted = node != nullptr ? accepted_by(*node) : Json();
    for (const FollowedColumn& column : columns) {
      const Port& input = graph_.inputs[column.input];
      evidence_[column.input].resize(followed_columns(input));
      Evidence& known = evidence_[column.input][column.column];
      known.is_read = true;
      if (column.is_same && accepted.is_string() == (input.dtype == DType::string) &&
          !accepted.is_null())
        known.accepted = accepted;
      if (is_test) continue;
      if (mark && can_send(*mark, input.dtype, column) &&
          (!known.mark || agree(*known.mark, *mark))) {
        known.mark = mark;
      } else {
        known.is_refused = true;
      }
    }
  }

  // A column that nothing reads may be missing too, in a model that expects some to be.
  std::vector<std::vector<MissingRule>> rules() {
    const auto is_taken = [](const Evidence& known) { return known.mark && !known.is_refused; };
    const bool expects_missing = std::any_of(evidence_.begin(), evidence_.end(), [&](auto& own) {
      return std::any_of(own.begin(), own.end(), is_taken);
    });
    std::vector<std::vector<MissingRule>> all(evidence_.size());
    for (size_t i = 0; i < all.size(); ++i) {
      const DType type = graph_.inputs[i].dtype;
      const Json any_value = is_float(type) ? Json() : type == DType::string ? Json("") : Json(0);
      evidence_[i].resize(std::max<size_t>(evidence_[i].size(), 1));
      for (const Evidence& known : evidence_[i]) {
        all[i].push_back(known.mark && !known.is_refused     ? MissingRule{true, *known.mark}
                         : expects_missing && !known.is_read ? MissingRule{true, any_value}
                                                             : MissingRule{false, known.accepted});
      }
      const MissingRule first = all[i][0];
      const bool are_alike =
          std::all_of(all[i].begin(), all[i].end(), [&](const MissingRule& rule) {
            return rule.is_taken == first.is_taken && agree(rule.stand_in, first.stand_in);
          });
      if (are_alike) all[i].resize(first.is_taken || !first.stand_in.is_null() ? 1 : 0);
    }
    return all;
  }

 private:
  static bool agree(const Mark& a, const Mark& b) {
    return a.type() == b.type() && (a.is_null() || a.dump() == b.dump());
  }

  // R holds integers as doubles. skl2onnx writes NaN as the lowest int64, which one can hold.
  static bool can_send(const Mark& mark, DType type, const FollowedColumn& column) {
    if (mark.is_null()) return is_float(type) && column.keeps_nan;
    if (mark.is_string()) return type == DType::string && column.is_same;
    return type == DType::i64 && column.is_same &&
           (mark.integer() == INT64_MIN || std::fabs(mark.real()) < 0x1p53);
  }

  std::optional<Mark> mark_for(const Node& node, size_t operand) const {
    if (tests_for_nan(node) || is_in_knn_imputer(node)) return Mark();
    if (node.op == "Where" && (operand == 1 || operand == 2))
      return mark_found_by(node.inputs[0], node.inputs[operand], operand == 2, 0);
    if (operand > 0) return std::nullopt;
    if (node.op == "ai.onnx.ml.Imputer" && node.has("imputed_value_int64s"))
      return node.integer("replaced_value_int64", 0);
    const auto takes_missing = operator_of(node).takes_missing;
    if (takes_missing != nullptr && takes_missing(node)) return Mark();
    return missing_category(known_texts(node));
  }

  // The mark in `value` for which the `condition` is sure to be `truth`.
  std::optional<Mark> mark_found_by(const std::string& condition, const std::string& value,
                                    bool truth, int depth) const {
    constexpr int kDeepest = 6;
    const auto maker = makers_.find(condition);
    if (maker == makers_.end() || depth > kDeepest) return std::nullopt;
    const Node& node = *maker->second;
    const auto found_by = [&](size_t i, bool wanted) {
      return mark_found_by(node.inputs[i], value, wanted, depth + 1);
    };
    if (node.op == "Cast") return found_by(0, truth);
    if (node.op == "Not") return found_by(0, !truth);
    if (node.op == (truth ? "Or" : "And")) {
      const std::optional<Mark> first = found_by(0, truth);
      return first ? first : found_by(1, truth);
    }
    if (node.inputs.empty() || node.inputs[0] != value) return std::nullopt;
    if (tests_for_nan(node) && truth == (node.op == "IsNaN")) return Mark();
    return truth ? text_tested_by(node) : std::nullopt;
  }

  const Graph& graph_;
  std::unordered_map<std::string, const Node*> makers_;
  std::vector<std::vector<Evidence>> evidence_;
};

}  // namespace
}  // namespace missing

std::vector<std::vector<MissingRule>> missing_rules(const Graph& graph) {
  missing::Judge judge(graph);
  const bool is_complete =
      follow_columns(graph, [&](const Node* node, size_t operand, const FollowedColumns& columns) {
        judge.note(node, operand, columns);
      });
  return is_complete ? judge.rules() : std::vector<std::vector<MissingRule>>(graph.inputs.size());
}

std::vector<std::string> fragile_labels(const Graph& graph) {
  std::set<std::string> fragile;
  std::set<std::string> plain;
  for (const Node& node : graph.nodes) {
    for (const std::string& text : missing::known_texts(node))
      (text == "NA" || trim(text) != text ? fragile : plain).insert(text);
  }
  std::vector<std::string> labels;
  std::copy_if(fragile.begin(), fragile.end(), std::back_inserter(labels),
               [&](const std::string& text) { return plain.count(std::string(trim(text))) == 0; });
  return labels;
}

}  // namespace ferry::ops
