// The weights of a .keras file. A layer's own are at PATH/vars/0 and on. A model's layers are at
// PATH/layers/CLASS, with a counter after any class that repeats.
#include <algorithm>

#include "core/progress.h"
#include "formats/keras/translators.h"
#include "formats/keras/weights.h"

namespace ferry::formats::keras {
namespace {

class NestedWeights {
 public:
  NestedWeights(hdf5::File& file, const NamedTensors& vocabularies)
      : file_(file), vocabularies_(vocabularies) {
    for (const auto& [stored_path, object] : file.objects()) {
      if (!object.is_dataset()) continue;
      // Keras 2 on Windows joined the names with backslashes.
      std::string path = stored_path;
      std::replace(path.begin(), path.end(), '\\', '/');
      datasets_[path] = &object;
    }
    for (const auto& entry : vocabularies) datasets_[entry.first + "/vocabulary"] = nullptr;
  }

  // `path` ends in a slash, unless it is the root's.
  void assign(Layer& layer, const std::string& path) {
    progress::beat();
    if (layer.parts.empty()) return read_own(layer, path);
    if (layer.kind == "Bidirectional") {
      assign(layer.parts[0], path + "forward_layer/");
      return assign(layer.parts[1], path + "backward_layer/");
    }
    if (layer.kind == "TimeDistributed") return assign(layer.parts[0], path + "layer/");
    if (layer.kind == "RNN") return assign(layer.parts[0], path + "cell/");
    // The second name is from Keras 2.12 and 2.13.
    for (const char* list : {"layers/", "_layer_checkpoint_dependencies/", "cells/"}) {
      if (has_arrays(path + list)) return assign_list(layer.parts, path + list);
    }
    assign_list(layer.parts, path + "layers/");
  }

 private:
  static std::string identity_of(const Layer& layer) {
    return cat({layer.kind, " ", layer.name, " ", layer.is_mirrored});
  }

  static size_t count_within(const Layer& layer) {
    size_t count = weight_counts(layer).total();
    for (const Layer& part : layer.parts) count += count_within(part);
    return count;
  }

  bool has_arrays(const std::string& prefix) const {
    const auto next = datasets_.lower_bound(prefix);
    return next != datasets_.end() && starts_with(next->first, prefix);
  }

  // Whether all its weights belong to layers that came earlier in the file.
  bool is_repeat(const Layer& layer) const {
    if (layer.parts.empty()) return count_within(layer) == 0 || seen_.count(identity_of(layer)) > 0;
    return std::all_of(layer.parts.begin(), layer.parts.end(),
                       [&](const Layer& part) { return is_repeat(part); });
  }

  void read_own(Layer& layer, const std::string& path) {
    const size_t wanted = weight_counts(layer).total();
    if (wanted == 0) return;
    // Recurrent and attention layers keep theirs in inner layers, which Keras 2 marks as private.
    for (const char* part :
         {"", "cell/", "query_dense/", "_query_dense/", "key_dense/", "_key_dense/", "value_dense/",
          "_value_dense/", "output_dense/", "_output_dense/"}) {
      for (int i = 0;; ++i) {
        const auto found = datasets_.find(cat({path, part, "vars/", i}));
        if (found == datasets_.end()) break;
        layer.weights.push_back(file_.array(*found->second));
      }
    }
    const auto vocabulary = vocabularies_.find(path.substr(0, path.size() - 1));
    if (vocabulary != vocabularies_.end()) layer.weights.push_back(vocabulary->second);
    const auto earlier = seen_.find(identity_of(layer));
    if (layer.weights.empty() && earlier != seen_.end()) layer.weights = earlier->second->weights;
    if (layer.weights.size() != wanted) fail_weight_count(layer, wanted, layer.weights.size());
    seen_[identity_of(layer)] = &layer;
  }

  // The groups with arrays in a list, by class and then by counter.
  std::map<std::string, std::map<int64_t, std::string>> groups_in(const std::string& list) const {
    std::map<std::string, std::map<int64_t, std::string>> groups;
    for (auto entry = datasets_.lower_bound(list);
         entry != datasets_.end() && starts_with(entry->first, list); ++entry) {
      const std::string rest = entry->first.substr(list.size());
      const std::string name = rest.substr(0, rest.find('/'));
      const size_t cut = name.rfind('_');
      const std::optional<int64_t> counter =
          cut == std::string::npos ? std::nullopt : parse_integer(name.substr(cut + 1));
      groups[counter ? name.substr(0, cut) : name][counter.value_or(0)] = cat({list, name, "/"});
    }
    return groups;
  }

  // Versions of Keras count differently, so only the order of the counters is trusted. A layer that
  // is shared with an earlier model is stored there, and leaves its class a group short here.
  void assign_list(std::vector<Layer>& layers, const std::string& list) {
    auto groups = groups_in(list);
    std::map<std::string, size_t> waiting;
    for (const Layer& layer : layers) waiting[snake_case(layer.kind)] += count_within(layer) > 0;
    for (Layer& layer : layers) {
      if (count_within(layer) == 0) continue;
      const std::string key = snake_case(layer.kind);
      std::map<int64_t, std::string>& left = groups[key];
      const bool is_short = left.size() < waiting[key]--;
      if (left.empty() || (is_short && is_repeat(layer))) {
        assign(layer, list + "/");  // where nothing is
      } else {
        assign(layer, left.extract(left.begin()).mapped());
      }
    }
  }

  hdf5::File& file_;
  const NamedTensors& vocabularies_;
  std::map<std::string, const hdf5::Object*> datasets_;  // null for a vocabulary
  std::map<std::string, const Layer*> seen_;
};

}  // namespace

void assign_nested_weights(Layer& model, hdf5::File& file, const NamedTensors& vocabularies) {
  NestedWeights(file, vocabularies).assign(model, "");
}

}  // namespace ferry::formats::keras
