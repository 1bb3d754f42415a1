#include "data/schema.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <numeric>

#include "core/error.h"
#include "core/json.h"

namespace ferry::data {
namespace {

constexpr std::string_view kTensorExtension = "arrow.fixed_shape_tensor";

struct Metadata {
  std::string_view bytes;
  std::string_view extension;
  std::string_view parameters;
};

// A count of pairs comes first, and a length before each key and each value.
Metadata metadata_of(const ArrowSchema& field) {
  Metadata found;
  const char* at = field.metadata;
  if (at == nullptr) return found;
  const auto next_count = [&] {
    int32_t count = 0;
    std::memcpy(&count, at, sizeof count);
    at += sizeof count;
    return static_cast<size_t>(count);
  };
  const auto next_text = [&] {
    const size_t size = next_count();
    at += size;
    return std::string_view(at - size, size);
  };
  for (size_t pairs = next_count(); pairs > 0; --pairs) {
    const std::string_view key = next_text();
    const std::string_view value = next_text();
    if (key == "ARROW:extension:name") found.extension = value;
    if (key == "ARROW:extension:metadata") found.parameters = value;
  }
  found.bytes = {field.metadata, static_cast<size_t>(at - field.metadata)};
  return found;
}

// What a copied field points to.
struct FieldCopy {
  std::string format;
  std::string name;
  std::string metadata;
  std::deque<Owned<ArrowSchema>> children;
  std::vector<ArrowSchema*> pointers;
  Owned<ArrowSchema> dictionary;
};

std::string retyped_format(const ArrowSchema& field, Retyping how) {
  std::string format = field.format;
  if (how == Retyping::without_views && format == "vu") return "U";
  if (how == Retyping::without_views && format == "vz") return "Z";
  if (how == Retyping::with_wide_codes && field.dictionary != nullptr &&
      std::strchr("cCsS", format[0]) != nullptr)
    return "i";
  if (how == Retyping::as_readable && std::strchr("den", format[0]) != nullptr) return "g";
  return format;
}

bool keeps_extension(std::string_view name, Retyping how) {
  if (how == Retyping::without_extensions) return starts_with(name, "arrow.r.");
  return how != Retyping::as_readable || name == kTensorExtension;
}

// With no `how`, it is copied as it is.
bool copy_field(const ArrowSchema& source, std::optional<Retyping> how, ArrowSchema& target) {
  const bool is_decoded = how == Retyping::as_readable && source.dictionary != nullptr;
  const ArrowSchema& type = is_decoded ? *source.dictionary : source;
  const Metadata metadata = metadata_of(source);
  const bool is_dropped =
      how && !metadata.extension.empty() && !keeps_extension(metadata.extension, *how);

  auto copy = std::make_unique<FieldCopy>();
  copy->format = how ? retyped_format(type, *how) : type.format;
  copy->name = source.name == nullptr ? "" : source.name;
  if (!is_dropped) copy->metadata = metadata.bytes;
  bool differs = is_decoded || is_dropped || copy->format != source.format;
  // arrow's casts of list views give wrong values.
  if (starts_with(copy->format, "+v")) how.reset();
  for (int64_t i = 0; i < type.n_children; ++i) {
    copy->pointers.push_back(&copy->children.emplace_back());
    differs |= copy_field(*type.children[i], how, copy->children.back());
  }
  if (type.dictionary != nullptr) differs |= copy_field(*type.dictionary, how, copy->dictionary);

  target.format = copy->format.c_str();
  target.name = copy->name.c_str();
  target.metadata = copy->metadata.empty() ? nullptr : copy->metadata.data();
  target.flags = is_decoded ? source.flags & ~kOrderedFlag : source.flags;
  target.n_children = type.n_children;
  target.children = copy->pointers.data();
  target.dictionary = type.dictionary == nullptr ? nullptr : &copy->dictionary;
  target.private_data = copy.release();
  target.release = [](ArrowSchema* released) {
    delete static_cast<FieldCopy*>(released->private_data);
    released->release = nullptr;
  };
  return differs;
}

}  // namespace

bool is_number(const ArrowSchema& field) {
  return field.dictionary == nullptr && std::strchr("bcCsSiIlLfg", field.format[0]) != nullptr;
}

bool is_descriptive(const ArrowSchema& field) {
  return std::strcmp(field.format, "w:16") == 0 || metadata_of(field).extension == "arrow.json";
}

std::string form_of(const ArrowSchema& field) {
  const Metadata metadata = metadata_of(field);
  std::string form = cat({quote(field.name == nullptr ? "" : field.name), field.format, " ",
                          field.flags, metadata.extension, metadata.parameters});
  for (int64_t i = 0; i < field.n_children; ++i) form += "(" + form_of(*field.children[i]) + ")";
  if (field.dictionary != nullptr) form += "{" + form_of(*field.dictionary) + "}";
  return form;
}

std::vector<const ArrowSchema*> leaves_of(const ArrowSchema& field) {
  if (field.n_children == 0) return {&field};
  std::vector<const ArrowSchema*> leaves;
  for (int64_t i = 0; i < field.n_children; ++i)
    for (const ArrowSchema* leaf : leaves_of(*field.children[i])) leaves.push_back(leaf);
  return leaves;
}

std::optional<TensorLayout> tensor_layout(const ArrowSchema& field) {
  const Metadata metadata = metadata_of(field);
  if (metadata.extension != kTensorExtension) return std::nullopt;
  const Json parameters = Json::parse(metadata.parameters);
  TensorLayout layout{parameters.at("shape").integers(), {}};
  layout.permutation.resize(layout.shape.size());
  std::iota(layout.permutation.begin(), layout.permutation.end(), 0);
  if (parameters["permutation"].is_null()) return layout;
  const Ints stated = parameters.at("permutation").integers();
  if (!std::is_permutation(stated.begin(), stated.end(), layout.permutation.begin(),
                           layout.permutation.end()))
    fail(ErrorKind::format, {"A tensor's permutation does not fit its shape."});
  layout.permutation = stated;
  return layout;
}

bool retype(const ArrowSchema& source, Retyping how, ArrowSchema& target) {
  return copy_field(source, how, target);
}

}  // namespace ferry::data
