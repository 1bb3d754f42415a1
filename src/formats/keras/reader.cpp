#include "formats/keras/reader.h"

#include <algorithm>

#include "core/limits.h"
#include "formats/foreign.h"
#include "formats/keras/models.h"
#include "formats/keras/translators.h"
#include "formats/keras/weights.h"
#include "formats/zip/archive.h"
#include "os/files.h"
#include "os/memory.h"

namespace ferry::formats::keras {
namespace {

constexpr const char* kWeightsFile = "model.weights.h5";

// What the file says of the model, apart from its weights.
struct Description {
  std::string_view config;
  Release release;
  bool is_from_theano = false;
};

// Keras 3 began as keras-core, whose versions start with 0.
Release release_of(std::string_view version) {
  if (starts_with(version, "1.")) {
    fail(
        ErrorKind::unsupported,
        {"It is from Keras ", printable(version.substr(0, 20)), ", and ferry reads Keras 2 and 3."},
        "Load the model in Keras 2, and save it again.");
  }
  const std::vector<std::string_view> parts = split(version, '.');
  const int64_t minor = parts.size() > 1 ? parse_integer(parts[1]).value_or(0) : 0;
  if (parts[0] == "0") return {3, 0};
  return {version.empty() || parts[0] == "2" ? 2 : 3, minor};
}

Model assemble(const Description& description, const std::optional<Shape>& example,
               const std::function<void(Layer&)>& assign_weights) {
  if (description.config.size() > limits::kHeaderBytes) {
    fail(ErrorKind::format,
         {"Its JSON is past the limit of ", format_bytes(limits::kHeaderBytes), "."});
  }
  const Json config = untagged(Json::parse(description.config));
  Layer layers = read_layer(config, description.release.version);
  find_translators(layers, description.release.version, description.is_from_theano);
  assign_weights(layers);
  Model model;
  model.graph = build_graph(layers, description.release, example);
  model.origin = "keras";
  return model;
}

[[noreturn]] void refuse_without_layers(const hdf5::File& file) {
  const auto& objects = file.objects();
  const bool has_weights = objects.at("").attributes.count("layer_names") > 0 ||
                           objects.at("").attributes.count("nb_layers") > 0 ||
                           objects.count("model_weights") > 0 || objects.count("layers") > 0 ||
                           objects.count("vars") > 0;
  if (!has_weights) fail(ErrorKind::format, {"It is an HDF5 file, but holds no Keras model."});
  fail(ErrorKind::format, {"It holds only the weights of a Keras model, and not its layers."},
       "Build the model in Keras, load these weights into it, and save all of it: "
       "`model.save(\"model.keras\")`.");
}

Model read_h5(const Bytes& bytes, const std::optional<Shape>& example) {
  hdf5::File file(bytes);
  const auto text = [&](std::string_view name) -> std::string_view {
    for (const char* group : {"", "model_weights"}) {
      const auto found = file.objects().find(group);
      if (found == file.objects().end()) continue;
      const auto texts = file.texts(found->second, name);
      if (texts && !texts->empty()) return texts->front();
    }
    return {};
  };
  const std::string_view config = text("model_config");
  if (config.empty()) refuse_without_layers(file);
  const Release release = release_of(text("keras_version"));
  return assemble({config, release, text("backend") == "theano"}, example,
                  [&](Layer& model) { assign_listed_weights(model, file, release.version); });
}

// The files of a .keras model, in an archive or a folder.
struct Files {
  std::vector<std::string> names;
  std::function<Bytes(const std::string&)> read;
};

// An IntegerLookup that learned its values from data keeps them as lines of text.
NamedTensors read_vocabularies(const Files& files) {
  constexpr std::string_view kFolder = "assets/";
  constexpr std::string_view kFile = "/vocabulary.txt";
  NamedTensors vocabularies;
  size_t total = 0;
  for (const std::string& name : files.names) {
    if (!starts_with(name, kFolder) || !ends_with(name.substr(kFolder.size()), kFile)) continue;
    const Bytes text = files.read(name);
    if ((total += text.view.size()) > limits::kHeaderBytes)
      fail(ErrorKind::format,
           {"Its vocabularies are past the limit of ", format_bytes(limits::kHeaderBytes), "."});
    Ints values;
    for (const std::string_view line : split(trim(text.view), '\n')) {
      const std::optional<int64_t> value = parse_integer(trim(line));
      if (!value) fail(ErrorKind::format, {"A line of ", quote(name), " is not an integer."});
      values.push_back(*value);
    }
    vocabularies[name.substr(kFolder.size(), name.size() - kFolder.size() - kFile.size())] =
        Tensor::of_ints(values);
  }
  return vocabularies;
}

Model read_files(const Files& files, const std::optional<Shape>& example) {
  const Json metadata = Json::parse(files.read("metadata.json").view);
  const Bytes config = files.read("config.json");
  const Release release = release_of(metadata.at("keras_version").string());
  return assemble({config.view, release}, example, [&](Layer& model) {
    hdf5::File weights(files.read(kWeightsFile));
    assign_nested_weights(model, weights, read_vocabularies(files));
  });
}

std::optional<Model> read_archive(const Bytes& bytes, const std::optional<Shape>& example) {
  zip::Archive archive(bytes);
  const std::vector<std::string> names = archive.names();
  // People zip the folder again, and then its files are one level down.
  const auto weights = std::find_if(names.begin(), names.end(), [](const std::string& name) {
    return name == kWeightsFile || ends_with(name, cat({"/", kWeightsFile})) ||
           name == "model.weights.npz";
  });
  if (weights == names.end()) return std::nullopt;
  if (ends_with(*weights, ".npz"))
    fail(ErrorKind::unsupported, {"Its weights are in NumPy's format."}, kResaveRemedy);
  const std::string folder = weights->substr(0, weights->rfind('/') + 1);
  const auto read = [&](const std::string& name) {
    return archive.read(folder + name, name == kWeightsFile ? UINT64_MAX : limits::kHeaderBytes);
  };
  Files files{{}, read};
  for (const std::string& name : names) {
    if (starts_with(name, folder)) files.names.push_back(name.substr(folder.size()));
  }
  return read_files(files, example);
}

Model read_folder(const Source& source) {
  source.refuse_iteration();
  const auto read = [&](const std::string& name) {
    const std::string path = cat({source.path, "/", name});
    if (os::kind_of(path) != os::PathKind::file)
      fail(ErrorKind::format, {"The folder lacks ", quote(name), "."});
    source.log_reading(path);
    return os::map_whole(os::open_regular_file(path));
  };
  Files files{{"assets"}, read};
  // The list grows as it is read. Its limit also ends a cycle of links.
  for (size_t i = 0; i < files.names.size() && i < zip::kMostEntries; ++i) {
    const std::string name = files.names[i];
    const std::string path = cat({source.path, "/", name});
    if (os::kind_of(path) != os::PathKind::folder) continue;
    for (const std::string& inner : os::list_folder(path))
      files.names.push_back(cat({name, "/", inner}));
  }
  return read_files(files, source.example);
}

}  // namespace

bool looks_like_model(std::string_view start) {
  return zip::looks_like_archive(start) || hdf5::find_start(start).has_value();
}

bool is_model_folder(const std::string& path) {
  return os::kind_of(cat({path, "/", kWeightsFile})) == os::PathKind::file;
}

bool begins_late(const std::string& path) {
  return hdf5::find_start(os::map_whole(os::open_regular_file(path)).view).has_value();
}

Model read_model(const Source& source) {
  if (os::kind_of(source.path) == os::PathKind::folder) return read_folder(source);
  std::optional<Model> model = read_bytes(source.map_file(), source.example);
  return model ? std::move(*model) : refuse_foreign_file(source);
}

std::optional<Model> read_bytes(const Bytes& bytes, const std::optional<Shape>& example) {
  if (zip::looks_like_archive(bytes.view)) return read_archive(bytes, example);
  return read_h5(bytes, example);
}

Model build_model(std::string_view config, const Bytes& weights, std::string_view version) {
  const Release release = release_of(version);
  hdf5::File file(weights);
  return assemble({config, release}, std::nullopt, [&](Layer& model) {
    file.objects().count("model_weights") > 0 ? assign_listed_weights(model, file, release.version)
                                              : assign_nested_weights(model, file, {});
  });
}

}  // namespace ferry::formats::keras
