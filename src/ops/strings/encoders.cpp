// ai.onnx.ml's tables of categories and labels.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_map>

#include "ops/classifier.h"
#include "ops/strings/families.h"

namespace ferry::ops::strings {
namespace {

// Where each key is in its list. A key that is repeated is at its last place.
class Keys {
 public:
  Keys() = default;
  explicit Keys(Tensor keys) : keys_(std::move(keys)) {
    const Tensor wide = keys_.converted(widest_type(keys_.dtype()));
    for (int64_t i = 0; i < wide.count(); ++i) places_[bits_at(wide, i)] = i;
  }

  int64_t count() const { return keys_.count(); }
  DType dtype() const { return keys_.dtype(); }
  bool has_nan() const { return is_float(dtype()) && places_.count(kNaN) > 0; }

  // count() for an element that is no key.
  int64_t place_of(const Tensor& wide, int64_t i) const {
    const auto found = places_.find(bits_at(wide, i));
    return found == places_.end() ? count() : found->second;
  }

 private:
  static constexpr int64_t kNaN = -1;

  // Floats are compared in the keys' own width, whatever the model's precision.
  int64_t bits_at(const Tensor& wide, int64_t i) const {
    if (!is_float(dtype())) return wide.data<int64_t>()[i];
    double value = wide.data<double>()[i];
    if (dtype() == DType::f32) value = static_cast<float>(value);
    int64_t bits = 0;
    if (value != 0) std::memcpy(&bits, &value, sizeof bits);
    return std::isnan(value) ? kNaN : bits;
  }

  Tensor keys_;
  std::unordered_map<int64_t, int64_t> places_;
};

struct Mapping {
  Keys keys;
  Tensor values;    // in a wide type, as is
  Tensor fallback;  // the one for any other key
  DType dtype;      // of those, as declared
};

// A table that works in both directions has a mapping for each.
struct Mappings : Digest {
  std::vector<Mapping> all;
};

Tensor list_of_texts(const std::vector<std::string>& texts) {
  return string_tensor({static_cast<int64_t>(texts.size())}, texts);
}

// From whichever of the attributes that start with `stem` the node has.
Tensor list_named(const Node& node, const std::string& stem) {
  if (node.has(stem + "_tensor"))
    return node.attribute(stem + "_tensor", Attribute::Type::tensor).tensor;
  if (node.has(stem + "_strings")) return list_of_texts(node.strings(stem + "_strings"));
  if (node.has(stem + "_int64s")) return Tensor::of_ints(node.integers(stem + "_int64s"));
  if (!node.has(stem + "_floats")) fail(ErrorKind::format, {"It has no list of ", stem, "."});
  const std::vector<double> values = node.reals(stem + "_floats");
  return Tensor::of_reals(DType::f32, {static_cast<int64_t>(values.size())}, values);
}

Mapping mapping_of(const Node& node, const Tensor& keys, const Tensor& values) {
  const DType wide = widest_type(values.dtype());
  const Tensor fallback =
      node.has("default_tensor") ? list_named(node, "default")
      : wide == DType::string    ? list_of_texts({node.string("default_string", "_Unused")})
      : wide == DType::i64       ? Tensor::of_ints({node.integer("default_int64", -1)})
                                 : Tensor::of_reals(wide, {1}, {node.real("default_float", -0.0)});
  if (keys.count() != values.count() || fallback.count() != 1 ||
      widest_type(fallback.dtype()) != wide)
    fail(ErrorKind::format, {"Its keys, values and default do not agree."});
  return {Keys(keys), values.converted(wide), fallback.converted(wide), values.dtype()};
}

Mappings both_ways(const Node& node, const Tensor& texts, const Tensor& numbers) {
  return {{}, {mapping_of(node, texts, numbers), mapping_of(node, numbers, texts)}};
}

Mappings read_mappings(const Node& node) {
  if (node.op == "ai.onnx.ml.CategoryMapper") {
    return both_ways(node, list_of_texts(node.strings("cats_strings")),
                     Tensor::of_ints(node.integers("cats_int64s")));
  }
  if (!node.has("classes_strings"))
    return {{}, {mapping_of(node, list_named(node, "keys"), list_named(node, "values"))}};
  const Tensor classes = list_named(node, "classes");
  return both_ways(node, classes, Tensor::of_ints(first_axes(classes.count())));
}

const Mapping& mapping_for(const Call& call) {
  const DType given = call.inputs[0].dtype();
  for (const Mapping& mapping : digest_of(call.node, read_mappings).all) {
    if (widest_type(mapping.keys.dtype()) == widest_type(given)) return mapping;
  }
  misfit({"Its keys are not of its input's type, ", name_of(given), "."});
}

Types infer_mapped(const Call& call) { return {{mapping_for(call).dtype, call.shape(0)}}; }

// All the wide types take eight bytes.
void run_mapped(const Call& call, const Outputs& out) {
  const Mapping& mapping = mapping_for(call);
  for (int64_t i = 0; i < out[0].count(); ++i) {
    const int64_t place = mapping.keys.place_of(call.inputs[0], i);
    std::memcpy(
        out[0].data() + 8 * i,
        place < mapping.keys.count() ? mapping.values.data() + 8 * place : mapping.fallback.data(),
        8);
  }
}

Operator mapper(const char* name, const char* attributes) {
  Operator op{name,
              1,
              {1, 1},
              attributes,
              Kind::computes,
              infer_mapped,
              run_mapped,
              elementwise,
              read_early<read_mappings>};
  op.takes_missing = [](const Node& node) {
    return digest_of(node, read_mappings).all[0].keys.has_nan();
  };
  return op;
}

struct Categories : Digest {
  Keys keys;
};

Categories read_categories(const Node& node) { return {{}, Keys(list_named(node, "cats"))}; }

Types infer_categories(const Call& call) {
  const Keys& keys = digest_of(call.node, read_categories).keys;
  if ((keys.dtype() == DType::string) != (call.inputs[0].dtype() == DType::string))
    misfit({"Its categories are not of its input's type, ", name_of(call.inputs[0].dtype()), "."});
  Shape shape = call.shape(0);
  shape.push_back(keys.count());
  return {{DType::f32, shape}};
}

void run_categories(const Call& call, const Outputs& out) {
  const Keys& keys = digest_of(call.node, read_categories).keys;
  const Tensor& given = call.inputs[0];
  const Tensor items = given.converted(keys.dtype());
  const bool allows_unknown = call.node.integer("zeros", 1) != 0;
  std::fill_n(out[0].data<double>(), out[0].count(), 0.0);
  for (int64_t i = 0; i < items.count(); ++i) {
    const bool is_nan = is_float(given.dtype()) && std::isnan(given.data<double>()[i]);
    const int64_t place = is_nan ? keys.count() : keys.place_of(items, i);
    if (place < keys.count()) out[0].data<double>()[i * keys.count() + place] = 1;
    if (place < keys.count() || allows_unknown) continue;
    const std::string shown = is_nan                          ? "NaN"
                              : keys.dtype() == DType::string ? quote(text_at(items, i))
                                                              : cat({items.data<int64_t>()[i]});
    fail(ErrorKind::input, {"The model does not know the category ", shown, "."},
         "Recode it, or make it `NA`.");
  }
}

Carriage carry_categories(const Call& /*call*/, size_t rank) {
  return {{first_axes(rank - 1)}, {first_axes(rank)}};
}

// Its list of maps is the matrix that it is given. R names the columns.
Types infer_zip_map(const Call& call) {
  call.require_float(0);
  const auto width = static_cast<int64_t>(keys_of(call.node).size());
  const Shape& shape = call.shape(0);
  if (shape.empty() || shape.size() > 2 || shape.back() != width)
    misfit({"It has ", width, " labels, and got shape ", format_shape(shape), "."});
  return {{call.inputs[0].dtype(), {shape.size() == 2 ? shape[0] : 1, width}}};
}

}  // namespace

void declare_encoders(Table& table) {
  add(table,
      mapper("ai.onnx.ml.CategoryMapper", "cats_int64s cats_strings default_int64 default_string"));
  add(table, mapper("ai.onnx.ml.LabelEncoder",
                    "classes_strings default_float default_int64 default_string default_tensor "
                    "keys_floats keys_int64s keys_strings keys_tensor values_floats values_int64s "
                    "values_strings values_tensor"));
  add(table, {"ai.onnx.ml.OneHotEncoder",
              1,
              {1, 1},
              "cats_int64s cats_strings zeros",
              Kind::computes,
              infer_categories,
              run_categories,
              carry_categories,
              read_early<read_categories>});
  table.push_back({"ai.onnx.ml.ZipMap",
                   1,
                   {1, 1},
                   "classlabels_int64s classlabels_strings",
                   Kind::views,
                   infer_zip_map});
}

}  // namespace ferry::ops::strings
