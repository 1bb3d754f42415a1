#include "formats/mxnet/symbol.h"

#include "core/error.h"
#include "core/graph_check.h"
#include "core/limits.h"
#include "formats/source.h"

namespace ferry::formats::mxnet {
namespace {

std::vector<Entry> read_entries(const Json& list, size_t nodes_so_far) {
  std::vector<Entry> entries;
  for (const Json& entry : list.items()) {
    const auto node = static_cast<size_t>(entry.at(size_t{0}).integer());
    if (node >= nodes_so_far)
      fail(ErrorKind::format, {"A node reads from one that is missing or comes after it."});
    entries.push_back({node, entry.at(1).integer()});
  }
  return entries;
}

}  // namespace

bool Settings::has(const char* key) const {
  const auto found = values_.find(key);
  return found != values_.end() && found->second != "None" && found->second != "()" &&
         found->second != "[]";
}

bool Settings::is_none(const char* key) const { return values_.count(key) > 0 && !has(key); }

void Settings::refuse(const char* key) const {
  if (!has(key)) fail(ErrorKind::format, {"The setting ", quote(key), " is missing."});
  fail(ErrorKind::format, {"The setting ", quote(key), " cannot be ", quote(values_.at(key)), "."});
}

std::string Settings::text(const char* key, const char* fallback) const {
  if (has(key)) return values_.at(key);
  if (fallback == nullptr) refuse(key);
  return fallback;
}

bool Settings::flag(const char* key, bool fallback) const {
  const std::string value = text(key, fallback ? "1" : "0");
  if (value == "1" || value == "True" || value == "true" || value == "TRUE") return true;
  if (value == "0" || value == "False" || value == "false" || value == "FALSE") return false;
  refuse(key);
}

double Settings::real(const char* key, std::optional<double> fallback) const {
  const std::optional<double> value = has(key) ? parse_real(text(key)) : fallback;
  if (!value) refuse(key);
  return *value;
}

int64_t Settings::integer(const char* key, int64_t fallback) const {
  const Ints values = tuple(key, {fallback});
  if (values.size() != 1) refuse(key);
  return values[0];
}

Ints Settings::tuple(const char* key, const Ints& fallback) const {
  if (!has(key)) return fallback;
  Ints values;
  for (const std::optional<int64_t> value : gappy_tuple(key)) {
    if (!value) refuse(key);
    values.push_back(*value);
  }
  return values;
}

std::vector<std::optional<int64_t>> Settings::gappy_tuple(const char* key) const {
  if (!has(key)) return {};
  std::string_view list = values_.at(key);
  if (list.size() >= 2 && (list[0] == '(' || list[0] == '['))
    list = list.substr(1, list.size() - 2);
  std::vector<std::optional<int64_t>> values;
  for (std::string_view item : split(list, ',')) {
    item = trim(item);
    if (item.empty()) continue;
    if (item.back() == 'L') item.remove_suffix(1);
    const std::optional<int64_t> value = parse_integer(item);
    // MXNet's own are 32 bits wide, and translators may add and subtract them freely.
    const bool is_valid = value ? *value >= INT32_MIN && *value <= INT32_MAX : item == "None";
    if (!is_valid || values.size() >= 2 * limits::kRank) refuse(key);
    values.push_back(value);
  }
  return values;
}

Symbol read_symbol(std::string_view text) {
  if (text.empty()) fail(ErrorKind::format, {"The file is empty."});
  if (text.size() > limits::kHeaderBytes) {
    fail(ErrorKind::format,
         {"The symbol is past the limit of ", format_bytes(limits::kHeaderBytes), "."});
  }
  const Json json = Json::parse(text);
  check_count(json.at("nodes").items().size(), "nodes");
  Symbol symbol;
  for (const Json& entry : json.at("nodes").items()) {
    SymbolNode node{printable(entry.at("op").string()),
                    printable(entry.at("name").string()),
                    {},
                    read_entries(entry.at("inputs"), symbol.nodes.size())};
    // Settings moved from "param" to "attr" in 0.9, and to "attrs" after 0.11.
    for (const char* place : {"attr", "param", "attrs"}) {
      if (entry[place].is_null()) continue;
      for (const auto& [key, value] : entry[place].members())
        node.settings.set(key, std::string(trim(value.string())));
    }
    symbol.nodes.push_back(std::move(node));
  }
  symbol.heads = read_entries(json.at("heads"), symbol.nodes.size());
  const Json& version = json["attrs"]["mxnet_version"];
  if (!version.is_null()) symbol.version = version.at(1).integer();
  return symbol;
}

}  // namespace ferry::formats::mxnet
