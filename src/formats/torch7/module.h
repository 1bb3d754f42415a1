// One of nn's modules in a file, with checked access to its settings and weights.
#pragma once

#include <optional>
#include <string>

#include "core/text.h"
#include "formats/torch7/stream.h"

namespace ferry::formats::torch7 {

// A tensor's or a storage's elements, dense and row-major. They are shared if they lie so already.
Tensor elements_of(const Object& array);

struct Module {
  const Object& object;
  std::string path;  // its place in its containers, as in "2.1.3"; empty for the whole model

  // Its class, without "nn." or "cudnn.".
  std::string_view kind() const;
  bool is_cudnn() const { return starts_with(object.text, "cudnn."); }

  // "SpatialConvolution_2.1.3"
  std::string name() const;

  bool has(std::string_view key) const { return !object[key].is_nil(); }

  // These give a format error for a field of another type, or if it is absent and must be there.
  bool flag(std::string_view key, bool fallback = false) const;
  double real(std::string_view key, std::optional<double> fallback = std::nullopt) const;
  int64_t integer(std::string_view key, std::optional<int64_t> fallback = std::nullopt) const;
  std::optional<int64_t> optional_integer(std::string_view key) const;
  Tensor weight(std::string_view key) const;
  Module part(std::string_view key) const;

  std::vector<Module> children() const;

  [[noreturn]] void refuse(Pieces setting) const;
};

// A number that must be whole, and of a size that settings have.
int64_t whole_number(const Object& value, std::string_view what);

}  // namespace ferry::formats::torch7
