// The targets for Keras's files, the containers that they come in, and Torch7's files.
#include "formats/hdf5/file.h"
#include "formats/keras/reader.h"
#include "formats/torch7/reader.h"
#include "formats/zip/archive.h"
#include "formats/zip/inflate.h"
#include "harness.h"
#include "os/files.h"
#include "os/memory.h"
#include "targets.h"

namespace ferry::fuzz {

void hdf5(std::string_view bytes) {
  allowing_errors([&] {
    formats::hdf5::File file(owned_copy(bytes));
    for (const auto& entry : file.objects()) {
      const formats::hdf5::Object& object = entry.second;
      for (const auto& attribute : object.attributes)
        allowing_errors([&] { file.texts(object, attribute.first); });
      if (object.is_dataset()) allowing_errors([&] { file.array(object).to_reals(); });
    }
  });
}

// The bytes are also taken for a bare compressed stream, which needs no directory to be right.
void zip(std::string_view bytes) {
  const Bytes copy = owned_copy(bytes);
  allowing_errors([&] { formats::zip::inflate(copy.view, 8 * bytes.size()); });
  allowing_errors([&] {
    formats::zip::Archive archive(copy);
    for (const std::string& name : archive.names()) allowing_errors([&] { archive.read(name); });
  });
}

void keras_file(std::string_view bytes) {
  allowing_errors([&] {
    if (std::optional<Model> model = formats::keras::read_bytes(owned_copy(bytes)))
      exercise(std::move(*model));
  });
}

// The bytes are a model's JSON, which in a file a checksum or a length would guard. A word in them
// says whose weights go with it.
void keras_config(std::string_view bytes) {
  static formats::zip::Archive fixtures(
      os::map_whole(os::open_regular_file(FERRY_FIXTURES "/keras.zip")));
  const auto weights_in = [](const char* name) {
    return formats::zip::Archive(fixtures.read(name)).read("model.weights.h5");
  };
  static const Bytes classifier = fixtures.read("classifier-2.h5");
  static const Bytes old_sentiment = weights_in("sentiment-2.keras");
  static const Bytes sentiment = weights_in("sentiment-3.keras");
  const auto has = [&](std::string_view word) {
    return bytes.find(word) != std::string_view::npos;
  };
  const bool is_new = has("keras_history");
  const Bytes& weights = !has("Embedding") ? classifier : is_new ? sentiment : old_sentiment;
  allowing_errors([&] {
    exercise(
        formats::keras::build_model(owned_copy(bytes).view, weights, is_new ? "3.16" : "2.15"));
  });
}

void torch7(std::string_view bytes) {
  allowing_errors([&] { exercise(formats::torch7::read_network(owned_copy(bytes), {})); });
}

}  // namespace ferry::fuzz
