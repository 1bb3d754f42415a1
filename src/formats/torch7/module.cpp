#include "formats/torch7/module.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/strided.h"

namespace ferry::formats::torch7 {
namespace {

[[noreturn]] void refuse_field(std::string_view key) {
  fail(ErrorKind::format, {"Its field ", quote(key), " is missing or damaged."});
}

// How many elements of the storage a tensor reaches over.
int64_t span_of(const Object::Array& tensor, int64_t stored) {
  int64_t span = 1;
  bool fits = tensor.offset >= 0 && tensor.offset < stored;
  for (size_t i = 0; i < tensor.shape.size() && fits; ++i) {
    const int64_t steps = tensor.shape[i] - 1;
    fits = steps == 0 ||
           (tensor.strides[i] >= 0 && tensor.strides[i] <= (stored - tensor.offset - span) / steps);
    if (fits) span += steps * tensor.strides[i];
  }
  if (!fits) fail(ErrorKind::format, {"The file is damaged: a tensor lies outside its storage."});
  return span;
}

}  // namespace

Tensor elements_of(const Object& array) {
  if (array.kind == Object::Kind::storage) return array.array->elements;
  const Object::Array& tensor = *array.array;
  const Object& storage = *array.parts[0];
  const int64_t count = tensor.shape.empty() ? 0 : element_count(tensor.shape);
  if (count == 0 || storage.kind != Object::Kind::storage) return {DType::f32, {0}};
  const Tensor& all = storage.array->elements;
  const int64_t span = span_of(tensor, all.count());
  // A stride of 0 would let a small file ask for any amount of memory.
  constexpr int64_t kMostRepeated = 1 << 16;
  if (count > span + kMostRepeated)
    fail(ErrorKind::format, {"A tensor has far more elements than the file holds for it."});
  const int64_t unit = size_of(all.dtype());
  const Tensor reached = Tensor::view(all.dtype(), {span}, all.data() + tensor.offset * unit,
                                      std::make_shared<Tensor>(all));
  Ints strides = row_major_strides(tensor.shape);
  const Ints dense = strides;
  for (size_t i = 0; i < strides.size(); ++i) {
    if (tensor.shape[i] > 1) strides[i] = tensor.strides[i];
  }
  if (strides == dense) return reached.reshaped(tensor.shape);
  Tensor gathered(all.dtype(), tensor.shape);
  gather_strided(reached.converted(all.dtype()).data(), strides, gathered.data(), tensor.shape,
                 unit);
  return gathered;
}

int64_t whole_number(const Object& value, std::string_view what) {
  if (value.kind != Object::Kind::number || !(std::fabs(value.number) <= INT32_MAX) ||
      value.number != std::floor(value.number))
    refuse_field(what);
  return static_cast<int64_t>(value.number);
}

std::string_view Module::kind() const {
  const bool is_usual = is_cudnn() || starts_with(object.text, "nn.");
  return is_usual ? object.text.substr(object.text.find('.') + 1) : object.text;
}

std::string Module::name() const { return cat({printable(kind()), path.empty() ? "" : "_", path}); }

bool Module::flag(std::string_view key, bool fallback) const {
  // In Lua, every value but false and nil is true.
  const Object& value = object[key];
  return value.is_nil() ? fallback : value.kind != Object::Kind::boolean || value.number != 0;
}

double Module::real(std::string_view key, std::optional<double> fallback) const {
  if (fallback && !has(key)) return *fallback;
  if (object[key].kind != Object::Kind::number) refuse_field(key);
  return object[key].number;
}

int64_t Module::integer(std::string_view key, std::optional<int64_t> fallback) const {
  return fallback && !has(key) ? *fallback : whole_number(object[key], key);
}

std::optional<int64_t> Module::optional_integer(std::string_view key) const {
  return flag(key) ? std::optional(integer(key)) : std::nullopt;
}

Tensor Module::weight(std::string_view key) const {
  if (!object[key].array) refuse_field(key);
  Tensor tensor = elements_of(object[key]);
  if (tensor.count() == 0) refuse_field(key);
  return tensor;
}

Module Module::part(std::string_view key) const {
  if (object[key].kind != Object::Kind::instance) refuse_field(key);
  return {object[key], cat({path, path.empty() ? "" : ".", key})};
}

std::vector<Module> Module::children() const {
  std::vector<Module> all;
  for (const Object* child : object["modules"].items()) {
    if (child->kind != Object::Kind::instance) refuse_field("modules");
    all.push_back({*child, cat({path, path.empty() ? "" : ".", all.size() + 1})});
  }
  return all;
}

void Module::refuse(Pieces setting) const {
  fail(ErrorKind::unsupported, {"ferry lacks ", printable(object.text), " ", cat(setting), "."});
}

}  // namespace ferry::formats::torch7
