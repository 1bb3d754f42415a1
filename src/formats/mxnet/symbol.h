// MXNet's symbol JSON, with the differences between its versions evened out.
#pragma once

#include <map>
#include <optional>

#include "core/json.h"
#include "core/shape.h"

namespace ferry::formats::mxnet {

// An operator's settings. MXNet stores each as text, in Python's or R's spelling.
class Settings {
 public:
  void set(const std::string& key, std::string value) { values_[key] = std::move(value); }

  // False also for "None" and for an empty tuple.
  bool has(const char* key) const;
  bool is_none(const char* key) const;
  std::string text(const char* key, const char* fallback = nullptr) const;
  bool flag(const char* key, bool fallback) const;
  double real(const char* key, std::optional<double> fallback = std::nullopt) const;
  int64_t integer(const char* key, int64_t fallback) const;
  Ints tuple(const char* key, const Ints& fallback = {}) const;
  std::vector<std::optional<int64_t>> gappy_tuple(const char* key) const;  // which may hold None

 private:
  [[noreturn]] void refuse(const char* key) const;

  std::map<std::string, std::string> values_;
};

struct Entry {
  size_t node;
  int64_t output;
};

struct SymbolNode {
  std::string op;  // "null" for a variable
  std::string name;
  Settings settings;
  std::vector<Entry> inputs;  // all of earlier nodes
};

struct Symbol {
  std::vector<SymbolNode> nodes;
  std::vector<Entry> heads;
  int64_t version = 0;  // 10000 x major + 100 x minor + patch; 0 before 0.9
};

Symbol read_symbol(std::string_view text);

}  // namespace ferry::formats::mxnet
