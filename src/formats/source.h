// What an importer is asked to read.
#pragma once

#include "core/graph.h"
#include "core/text.h"

namespace ferry::formats {

struct Source {
  std::string path;  // empty for a model that R holds in memory
  std::optional<int64_t> iteration = std::nullopt;
  std::optional<Shape> example = std::nullopt;  // one example's shape, if the user gave it
  void (*log)(Pieces line) = [](Pieces /*line*/) {};

  void log_reading(const std::string& file) const;

  // For a format that has no iterations.
  void refuse_iteration() const;

  // For a format whose model is one file. Such a format has no iterations, so one is refused.
  Bytes map_file() const;
};

// Enough of a file to tell its format.
std::string first_bytes(const std::string& path);

}  // namespace ferry::formats
