#include "ops/classical/tree_lists.h"

#include <algorithm>

#include "core/progress.h"

namespace ferry::ops::classical {
namespace {

using ListType = Attribute::Type;

// In the order of Test.
constexpr std::string_view kTestNames[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",    "BRANCH_GT",
                                           "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"};

// The type that ONNX gives an attribute with an entry for each node or weight.
std::optional<ListType> listed_type(const Node& node, std::string_view name) {
  if (ends_with(name, "ids") || ends_with(name, "leafs") || name == "tree_roots" ||
      name == "nodes_missing_value_tracks_true")
    return ListType::integers;
  if (node.op == "ai.onnx.ml.TreeEnsemble") return std::nullopt;
  if (name == "nodes_modes") return ListType::strings;
  if (name == "nodes_values" || name == "nodes_hitrates" || ends_with(name, "_weights"))
    return ListType::reals;
  return std::nullopt;
}

// It may view the attribute's own elements.
Tensor numbers_in(const Node& node, const std::string& name, int64_t count) {
  Tensor list(DType::i32, {0});
  if (const auto found = node.attributes.find(name); found != node.attributes.end()) {
    const Attribute& value = found->second;
    const auto size = static_cast<int64_t>(std::max(value.integers.size(), value.reals.size()));
    if (value.type == ListType::tensor && value.tensor.dtype() != DType::string) {
      list = value.tensor;
    } else if (value.type != ListType::integers && value.type != ListType::reals) {
      refuse_model({"The attribute ", quote(name), " has the wrong type."});
    } else if (size > 0) {
      list = value.type == ListType::reals
                 ? Tensor::view(DType::f64, {size}, value.reals.data())
                 : Tensor::view(DType::i64, {size}, value.integers.data());
    }
  }
  if (list.count() > limits::kTreeEntries)
    refuse_model({"Its ", name, " has ", list.count(), " entries, and the limit is ",
                  limits::kTreeEntries, "."});
  if (count >= 0 && list.count() != count)
    refuse_model({"Its ", name, " has ", list.count(), " entries, but needs ", count, "."});
  progress::beat();
  return list;
}

Tensor compact_list(const Node& node, const std::string& name, ListType type) {
  if (type == ListType::integers) return integer_list(node, name);
  if (type == ListType::reals) {
    // ONNX's are float32, but an importer's need not be.
    const std::vector<double>& values = node.attribute(name, type).reals;
    const bool fits = std::all_of(values.begin(), values.end(), [](double value) {
      return std::isnan(value) || static_cast<float>(value) == value;
    });
    return Tensor::of_reals(fits ? DType::f32 : DType::f64, {static_cast<int64_t>(values.size())},
                            values);
  }
  const std::vector<Test> tests = test_list(node);
  Tensor codes(DType::u8, {static_cast<int64_t>(tests.size())});
  std::copy(tests.begin(), tests.end(), codes.data<Test>());
  return codes;
}

}  // namespace

Tensor integer_list(const Node& node, const std::string& name, int64_t count) {
  const Tensor list = numbers_in(node, name, count);
  if (list.dtype() != DType::i32) {
    const Tensor wide = list.converted(DType::i64);
    const auto is_wide = [](int64_t value) { return value != static_cast<int32_t>(value); };
    if (std::any_of(wide.data<int64_t>(), wide.data<int64_t>() + wide.count(), is_wide))
      refuse_model({"Its ", name, " has an entry that is out of range."});
  }
  return list.converted(DType::i32);
}

Tensor real_list(const Node& node, const std::string& name, int64_t count) {
  const std::string wide_name = name + "_as_tensor";
  const bool is_wide = numbers_in(node, wide_name, -1).count() > 0;
  return numbers_in(node, is_wide ? wide_name : name, count).converted(DType::f64);
}

std::vector<Test> test_list(const Node& node) {
  std::vector<Test> tests;
  const auto add = [&](int64_t code) {
    if (code < 0 || code > static_cast<int64_t>(Test::leaf))
      refuse_model({"One of its nodes has an unknown mode."});
    tests.push_back(static_cast<Test>(code));
  };
  const auto found = node.attributes.find("nodes_modes");
  if (found != node.attributes.end() && found->second.type == ListType::strings) {
    for (const std::string& name : found->second.strings)
      add(std::find(std::begin(kTestNames), std::end(kTestNames), name) - kTestNames);
    return tests;
  }
  const Tensor codes = integer_list(node, "nodes_modes");
  std::for_each(codes.data<int32_t>(), codes.data<int32_t>() + codes.count(), add);
  return tests;
}

std::optional<Node> with_compact_lists(const Node& node) {
  constexpr size_t kLongest = 1024;
  const auto is_long = [&](const auto& entry) {
    const Attribute& list = entry.second;
    return listed_type(node, entry.first) == list.type &&
           std::max({list.integers.size(), list.reals.size(), list.strings.size()}) > kLongest;
  };
  if (std::none_of(node.attributes.begin(), node.attributes.end(), is_long)) return std::nullopt;
  Node compact{node.name, node.op, node.opset, node.inputs, node.outputs, {}};
  for (const auto& entry : node.attributes) {
    const auto& [name, value] = entry;
    compact.attributes[name] =
        is_long(entry) ? Attribute::of_tensor(compact_list(node, name, value.type)) : value;
  }
  return compact;
}

void restore_lists(Node& node) {
  for (auto& [name, value] : node.attributes) {
    const std::optional<ListType> type = listed_type(node, name);
    if (!type || *type == value.type) continue;
    if (*type == ListType::strings) {
      std::vector<std::string> names;
      for (const Test test : test_list(node))
        names.emplace_back(kTestNames[static_cast<int>(test)]);
      value = Attribute::of_strings(std::move(names));
    } else {
      const Tensor list = numbers_in(node, name, -1);
      value = *type == ListType::reals ? Attribute::of_reals(list.to_reals())
                                       : Attribute::of_ints(list.to_ints());
    }
  }
}

}  // namespace ferry::ops::classical
