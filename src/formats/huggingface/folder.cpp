#include "formats/huggingface/folder.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/graph_check.h"
#include "core/limits.h"
#include "formats/safetensors.h"
#include "os/files.h"
#include "os/memory.h"

namespace ferry::formats::huggingface {
namespace {

constexpr const char* kWeightsFile = "model.safetensors";
constexpr const char* kShardIndex = "model.safetensors.index.json";

constexpr std::pair<const char*, const char*> kOtherWeights[] = {
    {"pytorch_model.bin", "a pickle, which can run code when it is read"},
    {"pytorch_model.bin.index.json", "an index of pickles, which can run code when they are read"},
    {"tf_model.h5", "a TensorFlow checkpoint"},
    {"flax_model.msgpack", "a Flax checkpoint"}};

// Parses a file, and adds its name to any error.
template <class Parser>
auto parse_file(const std::string& name, const Bytes& bytes, Parser parse) {
  if (starts_with(bytes.view, "version https://git-lfs")) {
    fail(ErrorKind::format, {"Its ", quote(name), " is only a Git LFS pointer."},
         "Fetch the real file with `git lfs pull`.");
  }
  try {
    return parse(bytes);
  } catch (Error& error) {
    error.message = cat({"In ", quote(name), ": ", error.message});
    throw;
  }
}

bool is_number(const Json& value) {
  return value.type() == Json::Type::integer || value.type() == Json::Type::real;
}

bool is_size(const Json& value) {
  return is_number(value) && value.real() >= 1 && value.real() <= kLargestSetting &&
         value.real() == std::floor(value.real());
}

}  // namespace

const Json& Settings::operator[](std::string_view key) const {
  if (exists() && json_.type() != Json::Type::object)
    fail(ErrorKind::format, {"Its ", quote(file_), " has no object where ", key, " belongs."});
  return json_[key];
}

bool Settings::is_set(std::string_view key) const {
  const std::string value = (*this)[key].dump();
  return value != "null" && value != "false" && value != "{}" && value != "[]" && value != "\"\"";
}

bool Settings::flag(std::string_view key, bool fallback) const {
  const Json& value = (*this)[key];
  if (value.is_null()) return fallback;
  if (value.type() != Json::Type::boolean) reject(key);
  return value.boolean();
}

double Settings::number(std::string_view key, double fallback) const {
  const Json& value = (*this)[key];
  if (value.is_null()) return fallback;
  if (!is_number(value)) reject(key);
  return value.real();
}

std::string Settings::text(std::string_view key, std::string_view fallback) const {
  const Json& value = (*this)[key];
  if (value.is_null()) return std::string(fallback);
  if (value.type() != Json::Type::string) reject(key);
  return value.string();
}

int64_t Settings::size(std::string_view key, std::optional<int64_t> fallback) const {
  const Json& value = (*this)[key];
  if (value.is_null() && fallback) return *fallback;
  check_not_vast(key, value);
  if (!is_size(value)) reject(key);
  return value.integer();
}

Ints Settings::sizes(std::string_view key, const Ints& fallback) const {
  const Json& value = (*this)[key];
  if (value.is_null()) return fallback;
  if (value.type() != Json::Type::array) return {size(key)};
  for (const Json& item : value.items()) check_not_vast(key, item);
  if (value.items().empty() || !std::all_of(value.items().begin(), value.items().end(), is_size))
    reject(key);
  return value.integers();
}

std::string Settings::describe(std::string_view key) const {
  constexpr size_t kLongest = 80;
  const std::string value = (*this)[key].dump();
  return cat({"Its ", quote(file_), " has ", printable(key), " = ",
              printable(value.substr(0, kLongest)), value.size() > kLongest ? "..." : ""});
}

void Settings::check_not_vast(std::string_view key, const Json& value) const {
  if (!is_number(value) || !(value.real() > kLargestSetting)) return;
  fail(ErrorKind::format,
       {describe(key), ", which is not valid: the limit is ", kLargestSetting, "."},
       "Correct that setting, or download the folder again.");
}

void Settings::reject(std::string_view key) const {
  fail(ErrorKind::format, {describe(key), ", which is not valid."},
       "Correct that setting, or download the folder again.");
}

void Settings::refuse(std::string_view key, std::string_view remedy) const {
  fail(ErrorKind::unsupported, {describe(key), ", which ferry does not implement."}, remedy);
}

Folder Folder::on_disk(const std::string& path) {
  return Folder([path](const std::string& name) -> std::optional<Bytes> {
    const std::string file = cat({path, "/", name});
    if (os::kind_of(file) == os::PathKind::missing) return std::nullopt;
    return os::map_whole(os::open_regular_file(file));
  });
}

std::optional<Bytes> Folder::read(const std::string& name) const {
  const std::string path = prefix_ + name;
  // A backslash or a colon could lead elsewhere on Windows.
  if (starts_with(path, "/") || cat({"/", path, "/"}).find("/../") != std::string::npos ||
      path.find_first_of(std::string_view("\\:\0", 3)) != std::string::npos)
    fail(ErrorKind::format, {"It names the file ", quote(path), ", which is outside its folder."});
  return reader_(path);
}

Folder Folder::within(const std::string& subfolder) const {
  Folder inner = *this;
  if (!subfolder.empty()) inner.prefix_ += subfolder + "/";
  return inner;
}

void Folder::report_missing(const std::string& name) const {
  fail(ErrorKind::format, {"The folder lacks ", quote(prefix_ + name), "."},
       "Download the whole model, as `ferry_download()` does.");
}

Settings Folder::settings(const std::string& name) const {
  const std::optional<Bytes> bytes = read(name);
  if (!bytes) return {prefix_ + name, Json()};
  return {prefix_ + name, parse_file(prefix_ + name, *bytes, [](const Bytes& file) {
            if (static_cast<int64_t>(file.view.size()) > limits::kHeaderBytes) {
              fail(ErrorKind::format,
                   {"It is past the limit of ", format_bytes(limits::kHeaderBytes), "."});
            }
            return Json::parse(file.view);
          })};
}

Settings Folder::required_settings(const std::string& name) const {
  Settings found = settings(name);
  if (!found.exists()) report_missing(name);
  return found;
}

bool Folder::has_weights() const { return has(kWeightsFile) || has(kShardIndex); }

NamedTensors Folder::weights_in(const std::string& name) const {
  const std::optional<Bytes> bytes = read(name);
  if (!bytes) report_missing(name);
  return parse_file(prefix_ + name, *bytes, read_safetensors);
}

NamedTensors Folder::weights() const {
  for (const auto& [name, description] : kOtherWeights) {
    if (has_weights() || !has(name)) continue;
    fail(ErrorKind::unsupported,
         {"Its weights are in ", quote(prefix_ + name), ". That is ", description,
          ", and ferry reads only safetensors."},
         "Look for a revision of the model that has model.safetensors. Or, if you trust it, load "
         "it in Python and save it again with `save_pretrained()`.");
  }
  if (has(kWeightsFile) || !has(kShardIndex)) return weights_in(kWeightsFile);

  const Settings index = settings(kShardIndex);
  if (index["weight_map"].type() != Json::Type::object) index.reject("weight_map");
  std::set<std::string> shards;
  for (const auto& entry : index["weight_map"].members()) shards.insert(entry.second.string());
  NamedTensors all;
  for (const std::string& shard : shards) {
    NamedTensors tensors = weights_in(shard);
    all.merge(tensors);
    if (!tensors.empty())
      fail(ErrorKind::format, {"Tensor ", quote(tensors.begin()->first), " is in two shards."});
    check_count(all.size(), "tensors");
  }
  return all;
}

}  // namespace ferry::formats::huggingface
