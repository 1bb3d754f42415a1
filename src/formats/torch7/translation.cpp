#include "formats/torch7/translation.h"

#include <algorithm>

#include "core/error.h"
#include "core/graph_check.h"
#include "core/progress.h"

namespace ferry::formats::torch7 {
namespace {

void check_depth(int depth, std::string_view things) {
  if (depth <= kMostNesting) return;
  fail(ErrorKind::format, {"Its ", things, " nest past the limit of ", kMostNesting, " levels."});
}

}  // namespace

const std::map<std::string_view, Translator>& all_translators() {
  static const auto by_class = [] {
    Translators table;
    for (const auto add : {add_activations, add_containers, add_layers, add_shapes, add_windows})
      add(table);
    std::map<std::string_view, Translator> all;
    for (const TranslatorRow& row : table) {
      for (const std::string_view name : split(row.classes, ' ')) all[name] = row.translate;
    }
    return all;
  }();
  return by_class;
}

Flow tensor_flow(std::string value, std::optional<int64_t> rank) {
  return std::make_shared<Activity>(Activity{std::move(value), rank});
}

Flow table_flow(std::vector<Flow> items) {
  if (items.empty()) fail(ErrorKind::format, {"It gives an empty table."});
  int depth = 0;
  for (const Flow& item : items) depth = std::max(depth, item->depth + 1);
  check_depth(depth, "tables");
  return std::make_shared<Activity>(Activity{"", std::nullopt, std::move(items), "", depth});
}

std::vector<Flow> tensors_in(const Flow& x) {
  std::vector<Flow> found;
  size_t visited = 0;
  for (std::vector<Flow> waiting{x}; !waiting.empty(); check_count(++visited, "tensors")) {
    const Flow next = waiting.back();
    waiting.pop_back();
    waiting.insert(waiting.end(), next->items.rbegin(), next->items.rend());
    if (next->items.empty()) found.push_back(next);
  }
  return found;
}

Flow result_of(const Module& module, const Flow& x, std::string value) {
  if (!module.flag("inplace")) return tensor_flow(std::move(value), x->rank);
  x->value = std::move(value);
  return x;
}

Flow Translation::apply(const Module& module, const Flow& x) {
  check_depth(++depth_, "modules");
  check_count(++applied_, "modules");
  progress::beat();
  const auto translator = all_translators().find(module.kind());
  if (translator == all_translators().end()) module.refuse({"as a module"});
  begin_part(module.name());
  Flow result =
      in_layer(quote(module.name()), [&] { return translator->second(*this, module, x); });
  --depth_;
  return result;
}

std::string Translation::value_of(const Flow& x, DType if_input) {
  if (!x->items.empty()) fail(ErrorKind::format, {"It gets a table, and takes a tensor."});
  if (x->value.empty()) x->value = input(x->input_name, if_input, std::nullopt);
  return x->value;
}

const std::vector<Flow>& Translation::items_of(const Flow& x, size_t count) {
  if (!x->value.empty()) fail(ErrorKind::format, {"It gets a tensor, and takes a table."});
  check_count(applied_ += count, "modules");
  while (!x->input_name.empty() && x->items.size() < count) {
    const char* joint = x->input_name == "input" ? "" : "_";
    x->items.push_back(tensor_flow("", std::nullopt));
    check_depth(x->items.back()->depth = x->depth + 1, "tables");
    x->items.back()->input_name = cat({x->input_name, joint, x->items.size()});
  }
  if (x->items.empty())
    fail(ErrorKind::unsupported, {"The file does not say how many inputs the model takes."});
  if (x->items.size() < count)
    fail(ErrorKind::format, {"It gets ", x->items.size(), " tensors, and takes ", count, "."});
  return x->items;
}

int64_t Translation::rank_of(const Flow& x) {
  if (x->rank) return *x->rank;
  fail(ErrorKind::input, {"What it does depends on the shape of the input, which the file lacks."},
       "Give `input_shape`.");
}

int64_t Translation::axis(const Flow& x, int64_t dimension,
                          std::optional<int64_t> input_dims) const {
  if (dimension == 0) fail(ErrorKind::format, {"It names dimension 0."});
  if (dimension < 0) return dimension;
  const int64_t hidden = is_for_one_ ? 1 : 0;
  const bool is_batch = input_dims && x->rank.value_or(*input_dims + 1) - hidden == *input_dims + 1;
  const int64_t found = dimension - 1 + hidden + (is_batch ? 1 : 0);
  if (found == 0 && !has_moved_examples_) throw MeantForOneExample{};
  return found;
}

Tensor Translation::weight_tensor(const Module& module, std::string_view key) const {
  const auto replaced = replaced_.find(&module.object);
  Tensor tensor =
      key == "weight" && replaced != replaced_.end() ? replaced->second : module.weight(key);
  if (!is_float(tensor.dtype()))
    module.refuse({"with weights of the type ", name_of(tensor.dtype())});
  return tensor;
}

std::string Translation::weight(const Module& module, std::string_view key,
                                const std::optional<Shape>& shape) {
  const Object* holder = module.has(key) ? &module.object[key] : &module.object;
  Value& known = weights_[{holder, shape.value_or(Shape{kOpenSize})}];
  if (!known.empty()) return known;
  const Tensor tensor = weight_tensor(module, key);
  return known = constant(cat({module.name(), ".", key}), shape ? tensor.reshaped(*shape) : tensor);
}

std::string Translation::bias(const Module& module, int64_t count) {
  const Object& field = module.object["bias"];
  const bool is_absent = !module.flag("bias") || (field.array && field.array->shape.empty());
  return is_absent ? "" : weight(module, "bias", Shape{count});
}

}  // namespace ferry::formats::torch7
