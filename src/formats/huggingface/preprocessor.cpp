#include "formats/huggingface/preprocessor.h"

#include <array>

#include "core/error.h"

namespace ferry::formats::huggingface {
namespace {

constexpr std::string_view kImageAdvice =
    "Load a copy of the folder without that file, and describe its images with `ferry_annotate()`.";

// Pillow's numbers for its filters.
constexpr int kBilinear = 2;
constexpr int kBicubic = 3;

using Colour = std::array<double, 3>;
constexpr Colour kHalves{0.5, 0.5, 0.5};
constexpr Colour kClipMean{0.48145466, 0.4578275, 0.40821073};
constexpr Colour kClipDeviation{0.26862954, 0.26130258, 0.27577711};

// One of transformers' image processors, with its defaults.
struct Processor {
  std::string_view name;        // before "ImageProcessor" or "FeatureExtractor"
  std::string_view model_type;  // the family that uses it unless the file names another
  int filter;
  int64_t size;
  bool is_size_shorter_side;  // what a size means that is one number; otherwise it is both sides
  bool crops;
  bool has_crop_share = false;  // it follows `crop_pct`
  Colour mean = kHalves;
  Colour deviation = kHalves;
};

constexpr Processor kProcessors[] = {
    {"ViT", "vit", kBilinear, 224, false, false},
    {"ConvNext", "resnet", kBicubic, 384, true, false, true},
    {"Bit", "dinov2", kBicubic, 224, true, true, false, kClipMean, kClipDeviation},
    {"CLIP", "clip", kBicubic, 224, true, true, false, kClipMean, kClipDeviation},
    {"DeiT", "deit", kBicubic, 256, false, true},
    {"Beit", "beit", kBicubic, 224, false, false}};

const Processor& processor_in(const Settings& config, std::string_view model_type) {
  const char* key =
      config.is_set("feature_extractor_type") && !config.is_set("image_processor_type")
          ? "feature_extractor_type"
          : "image_processor_type";
  const std::string name = config.text(key);
  for (const Processor& processor : kProcessors) {
    if (name.empty() ? processor.model_type == model_type
                     : starts_with(name, cat({processor.name, "ImageProcessor"})) ||
                           name == cat({processor.name, "FeatureExtractor"}))
      return processor;
  }
  config.refuse(key, kImageAdvice);
}

// A height and a width, or else only the length of the shorter side.
Ints size_in(const Settings& config, std::string_view key, int64_t fallback, bool is_shorter_side) {
  if (config[key].type() != Json::Type::object) {
    const Ints sides = config.sizes(key, {fallback});
    if (sides.size() > 2) config.reject(key);
    return sides.size() == 1 && !is_shorter_side ? Ints{sides[0], sides[0]} : sides;
  }
  const Settings size = config.part(key);
  if (size.is_set("longest_edge") || size.is_set("max_height")) config.refuse(key, kImageAdvice);
  if (size.is_set("shortest_edge")) return {size.size("shortest_edge")};
  return {size.size("height"), size.size("width")};
}

// What a picture is resized to, as size_in() gives it, and the middle part that is then kept.
struct Frame {
  Ints resized;
  Ints kept;
};

Frame frame_in(const Settings& config, const Processor& processor) {
  if (!config.flag("do_resize", true)) config.refuse("do_resize", kImageAdvice);
  if (config.is_set("do_pad")) config.refuse("do_pad", kImageAdvice);
  if (config.is_set("use_square_size")) config.refuse("use_square_size", kImageAdvice);
  Frame frame;
  frame.kept = frame.resized =
      size_in(config, "size", processor.size, processor.is_size_shorter_side);
  const bool crops = config.flag("do_center_crop", processor.crops);
  if (processor.has_crop_share) {
    constexpr int64_t kLeastUncropped = 384;
    const double share = config.number("crop_pct", 224.0 / 256);
    if (frame.resized.size() != 1) config.reject("size");
    if (!(share >= 0.01 && share <= 1)) config.refuse("crop_pct", kImageAdvice);
    if (crops) config.refuse("do_center_crop", kImageAdvice);
    const int64_t side = frame.resized[0];
    frame.kept = {side, side};
    frame.resized = side < kLeastUncropped
                        ? Ints{static_cast<int64_t>(static_cast<double>(side) / share)}
                        : frame.kept;
  }
  if (crops) frame.kept = size_in(config, "crop_size", 224, false);
  // With only a shorter side, each picture would have a shape of its own.
  if (frame.kept.size() != 2) config.refuse("size", kImageAdvice);
  if (frame.kept[0] > frame.resized.front() || frame.kept[1] > frame.resized.back())
    config.refuse("crop_size", kImageAdvice);
  return frame;
}

std::vector<double> colour_in(const Settings& config, std::string_view key,
                              const Colour& fallback) {
  if (config[key].is_null()) return {fallback.begin(), fallback.end()};
  if (config[key].type() == Json::Type::array) return config[key].reals();
  return {config.number(key, 0)};
}

}  // namespace

void annotate_pixels(const Folder& folder, std::string_view model_type, const Port& pixels,
                     Json& annotations) {
  Settings config = folder.settings("processor_config.json").part("image_processor");
  if (!config.exists()) config = folder.settings("preprocessor_config.json");
  if (!config.exists()) return;
  const Processor& processor = processor_in(config, model_type);
  const Frame frame = frame_in(config, processor);
  const double filter = config.number("resample", processor.filter);
  if (filter != kBilinear && filter != kBicubic) config.refuse("resample", kImageAdvice);

  const bool has_shape = pixels.shape && pixels.shape->size() == 4;
  const Shape declared = has_shape ? *pixels.shape : Shape(4, kOpenSize);
  const Shape example{declared[1] == kOpenSize ? 3 : declared[1], frame.kept[0], frame.kept[1]};
  const auto misfits = [&](size_t i) {
    return declared[i + 1] != kOpenSize && declared[i + 1] != example[i];
  };
  if (misfits(1) || misfits(2) || example[0] == 2 || example[0] > 4) {
    fail(ErrorKind::format,
         {"Its ", quote(config.file()), " makes pictures of ", format_shape(frame.kept),
          " pixels, but the model takes ", format_shape({declared.begin() + 1, declared.end()}),
          "."},
         kImageAdvice);
  }
  annotations.add("input_shape", Json::object({{pixels.name, example}}));

  const double white =
      255 * (config.flag("do_rescale", true) ? config.number("rescale_factor", 1.0 / 255) : 1);
  // transformers applies EXIF's orientation when it opens a file.
  Json image = Json::object({{"size", frame.kept},
                             {"range", std::vector<double>{0, white}},
                             {"filter", filter == kBicubic ? "bicubic" : "bilinear"},
                             {"convention", "transformers"},
                             {"orient", true}});
  if (frame.resized != frame.kept) {
    image.add("resize", "crop");
    image.add(frame.resized.size() == 1 ? "shorter_side" : "stretch_to", frame.resized);
  }
  annotations.add("image", std::move(image));
  if (!config.flag("do_normalize", true)) return;
  annotations.add("center", colour_in(config, "image_mean", processor.mean));
  annotations.add("scale", colour_in(config, "image_std", processor.deviation));
}

}  // namespace ferry::formats::huggingface
