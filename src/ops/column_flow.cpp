#include "ops/column_flow.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "ops/operator.h"

namespace ferry::ops {
namespace column_flow {
namespace {

constexpr int64_t kMostColumns = 1 << 16;
constexpr size_t kMostSteps = 1 << 23;

// The inputs' columns in one value. It has a `width` if it is known to be a matrix.
struct Flow {
  int64_t width = kOpenSize;
  FollowedColumns columns;
  bool is_comparison = false;  // and so false where one of the columns is NaN

  Flow without_places() && {
    for (FollowedColumn& column : columns) column.place = kOpenSize;
    return {kOpenSize, std::move(columns)};
  }
};

class Follower {
 public:
  Follower(const Graph& graph, const ColumnUse& use) : graph_(graph), use_(use) {}

  bool run() {
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const Port& input = graph_.inputs[i];
      const int64_t count = followed_columns(input);
      const bool is_matrix =
          input.shape && input.shape->size() == 2 && input.shape->back() == count;
      if ((steps_ += count) > kMostSteps) return false;
      Flow& flow = flows_[input.name];
      flow.width = is_matrix ? count : kOpenSize;
      for (int64_t j = 0; j < count; ++j) flow.columns.push_back({i, j, is_matrix ? j : kOpenSize});
    }
    for (const Node& node : graph_.nodes) {
      if (!visit(node)) return false;
    }
    return std::all_of(graph_.outputs.begin(), graph_.outputs.end(),
                       [&](const Port& output) { return leave(output.name); });
  }

 private:
  const Flow& flow_of(const std::string& name) const {
    const auto found = flows_.find(name);
    return found == flows_.end() ? nothing_ : found->second;
  }

  const Tensor* weight(const Node& node, size_t i) const {
    if (i >= node.inputs.size()) return nullptr;
    const auto found = graph_.weights.find(node.inputs[i]);
    return found == graph_.weights.end() ? nullptr : &found->second;
  }

  // Nothing unless it is a weight with few enough elements.
  std::optional<Ints> list(const Node& node, size_t i) const {
    const Tensor* values = weight(node, i);
    if (values == nullptr || values->count() > kMostColumns) return std::nullopt;
    return values->to_ints();
  }

  bool leave(const std::string& name, const Node* owner = nullptr) {
    const FollowedColumns& columns = flow_of(name).columns;
    use_(owner, owner != nullptr ? owner->inputs.size() : 0, columns);
    return (steps_ += columns.size()) <= kMostSteps;
  }

  bool visit(const Node& node) {
    for (const std::string& name : captured_names(node)) {
      if (!leave(name, &node)) return false;
    }
    const size_t before = steps_;
    for (const std::string& name : node.inputs) steps_ += flow_of(name).columns.size();
    if (steps_ > kMostSteps) return false;
    if (steps_ == before || operator_of(node).kind == Kind::describes) return true;
    std::optional<Flow> result = from_all(node);
    if (!result) {
      result = from_first(node);
      for (size_t i = result ? 1 : 0; i < node.inputs.size(); ++i)
        use_(&node, i, flow_of(node.inputs[i]).columns);
    }
    for (size_t i = 0; result && i < node.outputs.size(); ++i) {
      if ((steps_ += result->columns.size()) > kMostSteps) return false;
      if (!node.outputs[i].empty()) flows_[node.outputs[i]] = *result;
    }
    return true;
  }

  static bool is_column_axis(int64_t axis) { return axis == 1 || axis == -1; }

  Flow joined(const Node& node) const {
    Flow all{is_column_axis(node.integer("axis", 0)) ? 0 : kOpenSize, {}};
    for (const std::string& name : node.inputs) {
      const Flow& part = flow_of(name);
      const int64_t first = part.width == kOpenSize ? kOpenSize : all.width;
      for (FollowedColumn column : part.columns) {
        const bool is_placed = first != kOpenSize && column.place != kOpenSize;
        column.place = is_placed ? first + column.place : kOpenSize;
        all.columns.push_back(column);
      }
      all.width = first == kOpenSize ? kOpenSize : first + part.width;
    }
    return all.width == kOpenSize ? std::move(all).without_places() : all;
  }

  // Of an element-wise operator's inputs, from number `first` on.
  Flow combined(const Node& node, size_t first = 0) const {
    Flow all;
    for (const std::string& name : node.inputs)
      all.width = std::max(all.width, flow_of(name).width);
    bool keeps_places = true;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Flow& part = flow_of(node.inputs[i]);
      const Tensor* constant = weight(node, i);
      keeps_places &= constant == nullptr
                          ? part.width == all.width
                          : constant->rank() <= 2 &&
                                (constant->count() == 1 || constant->shape().back() == all.width);
      if (i >= first)
        all.columns.insert(all.columns.end(), part.columns.begin(), part.columns.end());
    }
    for (FollowedColumn& column : all.columns) column.is_same = false;
    return keeps_places ? all : std::move(all).without_places();
  }

  Flow compared(const Node& node) const {
    Flow flow = combined(node);
    flow.is_comparison = true;
    for (FollowedColumn& column : flow.columns)
      flow.is_comparison &= std::exchange(column.keeps_nan, false);
    return flow;
  }

  // Whether a Where leaves NaN as it is, and changes only the numbers that pass a comparison.
  bool spares_nan(const Node& where) const {
    std::set<std::pair<size_t, int64_t>> spared;
    for (const FollowedColumn& column : flow_of(where.inputs[2]).columns) {
      if (column.keeps_nan) spared.emplace(column.input, column.column);
    }
    const Flow& condition = flow_of(where.inputs[0]);
    return condition.is_comparison &&
           std::all_of(condition.columns.begin(), condition.columns.end(),
                       [&](const FollowedColumn& one) {
                         return spared.count({one.input, one.column});
                       });
  }

  // Nothing if the node does more than pass its inputs on.
  std::optional<Flow> from_all(const Node& node) const {
    if (node.op == "Concat") return joined(node);
    if (is_one_of(node, "Add Sub Mul Div Sum")) return combined(node);
    if (is_one_of(node, "Greater GreaterOrEqual Less LessOrEqual")) return compared(node);
    if (node.op == "Where" && spares_nan(node)) return combined(node, 1);
    return std::nullopt;
  }

  // The columns of a matrix that an operator picks, if they are known.
  std::optional<Ints> picked(const Node& node, int64_t width) const {
    if (width == kOpenSize) return std::nullopt;
    if (node.op == "ai.onnx.ml.ArrayFeatureExtractor") return list(node, 1);
    if (node.op == "Gather")
      return is_column_axis(node.integer("axis", 0)) ? list(node, 1) : std::nullopt;
    const std::optional<Ints> starts = list(node, 1);
    const std::optional<Ints> ends = list(node, 2);
    const Ints axes = list(node, 3).value_or(Ints{});
    const bool is_run = starts && ends && starts->size() == 1 && ends->size() == 1 &&
                        axes.size() == 1 && is_column_axis(axes[0]) &&
                        (node.inputs.size() < 5 || list(node, 4) == Ints{1});
    if (!is_run) return std::nullopt;
    const auto bound = [&](int64_t at) {
      return std::clamp<int64_t>(at < 0 ? at + width : at, 0, width);
    };
    Ints places;
    for (int64_t i = bound(starts->front()); i < bound(ends->front()); ++i) places.push_back(i);
    return places;
  }

  Flow selected(const Node& node, Flow flow) {
    const std::optional<Ints> places = picked(node, flow.width);
    if (!places) return std::move(flow).without_places();
    std::unordered_multimap<int64_t, int64_t> targets;
    for (const int64_t place : *places)
      targets.emplace(place < 0 ? place + flow.width : place, targets.size());
    steps_ += places->size();
    Flow part{static_cast<int64_t>(places->size()), {}};
    for (FollowedColumn column : flow.columns) {
      const auto [first, last] = targets.equal_range(column.place);
      for (auto target = first; target != last && ++steps_ <= kMostSteps; ++target) {
        column.place = target->second;
        part.columns.push_back(column);
      }
    }
    const bool is_matrix = node.op != "Gather" || weight(node, 1)->rank() == 1;
    return is_matrix ? part : std::move(part).without_places();
  }

  // Likewise, for its first input alone.
  std::optional<Flow> from_first(const Node& node) {
    Flow flow = flow_of(node.inputs[0]);
    flow.is_comparison = false;
    if (node.op == "Identity") return flow;
    if (node.op == "Cast") {
      const DType type = dtype_of_onnx_code(node.integer("to")).value_or(DType::boolean);
      if (type != DType::f32 && type != DType::f64 && type != DType::i64) return std::nullopt;
      for (FollowedColumn& column : flow.columns) column.keeps_nan &= type != DType::i64;
      return flow;
    }
    if (is_one_of(node, "ai.onnx.ml.Scaler Neg Abs Exp Log Sqrt Floor Ceil Round")) {
      for (FollowedColumn& column : flow.columns) column.is_same = false;
      return flow;
    }
    if (is_one_of(node, "ai.onnx.ml.ArrayFeatureExtractor Gather Slice"))
      return selected(node, std::move(flow));
    if (!is_one_of(node, "Reshape Flatten Squeeze Unsqueeze Transpose Split")) return std::nullopt;
    const bool keeps_shape = node.op == "Flatten"
                                 ? node.integer("axis", 1) == 1
                                 : node.op == "Reshape" && list(node, 1) == Ints{-1, flow.width};
    return keeps_shape ? flow : std::move(flow).without_places();
  }

  const Graph& graph_;
  const ColumnUse& use_;
  std::unordered_map<std::string, Flow> flows_;
  Flow nothing_;
  size_t steps_ = 0;
};

}  // namespace
}  // namespace column_flow

int64_t followed_columns(const Port& input) {
  const int64_t width = input.shape && input.shape->size() == 2 ? input.shape->back() : 1;
  return width < 1 || width > column_flow::kMostColumns ? 1 : width;
}

bool follow_columns(const Graph& graph, const ColumnUse& use) {
  return column_flow::Follower(graph, use).run();
}

}  // namespace ferry::ops
