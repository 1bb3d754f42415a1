// A Hugging Face folder's files, and the settings in those that are JSON.
#pragma once

#include "formats/source.h"

namespace ferry::formats::huggingface {

// Advice for anything in a folder that ferry does not implement.
constexpr std::string_view kExportAdvice =
    "Export the model to ONNX with `optimum-cli export onnx --model NAME FOLDER`, and load that "
    "folder.";

// For a width, a count or any other size. The product of two is then far from overflow.
constexpr int64_t kLargestSetting = int64_t{1} << 24;

// One JSON file. A setting that is null counts as absent, and errors name the setting and the file.
class Settings {
 public:
  Settings(std::string file, Json json) : file_(std::move(file)), json_(std::move(json)) {}

  const std::string& file() const { return file_; }
  const Json& json() const { return json_; }
  bool exists() const { return !json_.is_null(); }
  const Json& operator[](std::string_view key) const;

  // The object under `key`, which need not exist.
  Settings part(std::string_view key) const { return {file_, (*this)[key]}; }

  // Whether a setting is there, and is not false or empty.
  bool is_set(std::string_view key) const;

  bool flag(std::string_view key, bool fallback) const;
  double number(std::string_view key, double fallback) const;
  std::string text(std::string_view key, std::string_view fallback = {}) const;

  // These take whole numbers from 1 to kLargestSetting. One number stands for a list of one.
  int64_t size(std::string_view key, std::optional<int64_t> fallback = std::nullopt) const;
  Ints sizes(std::string_view key, const Ints& fallback) const;

  // For a value that makes no sense, and for one that ferry does not implement.
  [[noreturn]] void reject(std::string_view key) const;
  [[noreturn]] void refuse(std::string_view key, std::string_view remedy = kExportAdvice) const;

 private:
  std::string describe(std::string_view key) const;
  void check_not_vast(std::string_view key, const Json& value) const;

  std::string file_;
  Json json_;
};

class Folder {
 public:
  // Gives nothing for a file that does not exist. Names have "/" between their parts.
  using Reader = std::function<std::optional<Bytes>(const std::string& name)>;

  explicit Folder(Reader reader) : reader_(std::move(reader)) {}

  // Links are followed, since every file in the hub's cache is one.
  static Folder on_disk(const std::string& path);

  // These refuse a name that would lead out of the folder.
  std::optional<Bytes> read(const std::string& name) const;
  Folder within(const std::string& subfolder) const;

  bool has(const std::string& name) const { return read(name).has_value(); }
  Settings settings(const std::string& name) const;
  Settings required_settings(const std::string& name) const;

  // The tensors of model.safetensors, or of all the shards that its index lists.
  bool has_weights() const;
  NamedTensors weights() const;

 private:
  [[noreturn]] void report_missing(const std::string& name) const;
  NamedTensors weights_in(const std::string& name) const;

  Reader reader_;
  std::string prefix_;  // of a subfolder's files
};

}  // namespace ferry::formats::huggingface
