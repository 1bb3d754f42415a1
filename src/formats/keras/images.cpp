// Layers that pad, crop and resize images, and those that distort them only in training.
#include <algorithm>

#include "core/limits.h"
#include "formats/keras/translators.h"

namespace ferry::formats::keras {
namespace images {

// All the amounts before, and then all those after, with zeros for the batch and the channels.
Ints margins(const Call& call, const char* setting) {
  const Json& given = call.layer.config->at(setting);
  const size_t rank = call.spatial_rank();
  Ints all(2 * (rank + 2), 0);
  for (size_t i = 0; i < rank; ++i) {
    const Ints pair = list_of(rank > 1 && is_array(given) ? given.at(i) : given);
    if (pair.empty() || pair.size() > 2 || std::min(pair.front(), pair.back()) < 0 ||
        std::max(pair.front(), pair.back()) > limits::kElements)
      fail(ErrorKind::format, {"Its ", setting, " is out of range."});
    all[i + 2] = pair.front();
    all[rank + i + 4] = pair.back();
  }
  return all;
}

Flows zero_padding(const Call& call) {
  return {call.as_image(
      call.net.step("Pad", {call.image(), call.net.integers(margins(call, "padding"))}))};
}

Flows cropping(const Call& call) {
  const Ints amounts = margins(call, "cropping");
  const size_t rank = amounts.size() / 2;
  Value x = call.image();
  for (size_t axis = 2; axis < rank; ++axis) {
    const int64_t after = amounts[rank + axis];
    x = call.net.slice(x, static_cast<int64_t>(axis), amounts[axis],
                       after == 0 ? INT64_MAX : -after);
  }
  return {call.as_image(x)};
}

// TensorFlow takes the middle of each cell as its place.
Attributes resampling(const Call& call, std::string_view fallback) {
  const std::string method = call.text("interpolation method", fallback);
  if (method != "nearest" && method != "bilinear") call.lack({"the interpolation ", quote(method)});
  return {{"mode", Attribute::of_string(method == "nearest" ? "nearest" : "linear")},
          {"nearest_mode", Attribute::of_string("round_prefer_ceil")}};
}

Flows upsampling(const Call& call) {
  std::vector<double> scales{1, 1};
  for (const int64_t size : call.window_sizes("size", {2}))
    scales.push_back(static_cast<double>(size));
  return {call.as_image(call.net.step("Resize", {call.image(), "", call.net.numbers(scales)},
                                      resampling(call, "nearest")))};
}

Shape fixed_size(const Call& call, const Value& x) {
  const Shape shape = call.net.shape_of(x);
  if (!is_fixed({shape[2], shape[3]})) call.lack({"cropping of an image of open size"});
  return {shape[2], shape[3]};
}

Value middle(const Call& call, Value x, const Shape& size) {
  const Shape whole = fixed_size(call, x);
  for (int64_t i = 0; i < 2; ++i) {
    const int64_t first = (whole[i] - size[i]) / 2;
    x = call.net.slice(x, i + 2, first, first + size[i]);
  }
  return x;
}

Value resized(const Call& call, Value x, const Shape& size, bool keeps_proportions) {
  if (keeps_proportions) {
    const Shape whole = fixed_size(call, x);
    const auto side = [&](size_t i) {
      const double most = static_cast<double>(whole[1 - i]) * static_cast<double>(size[i]) /
                          static_cast<double>(size[1 - i]);
      return static_cast<int64_t>(std::max(std::min(most, static_cast<double>(whole[i])), 1.0));
    };
    x = middle(call, x, {side(0), side(1)});
  }
  Network& net = call.net;
  const Value sizes = net.concat({net.sizes_of(x, 0, 2), net.integers(size)}, 0);
  return net.step("Resize", {x, "", "", sizes}, resampling(call, "bilinear"));
}

Shape asked_size(const Call& call) { return {call.size("height"), call.size("width")}; }

Flows resizing(const Call& call) {
  Value y = resized(call, call.image(), asked_size(call), call.flag("crop_to_aspect_ratio"));
  // Keras 3 keeps an image of integers so.
  if (call.net.version() >= 3 && !is_float(call.net.type_of(call.input())))
    y = call.net.step("Round", {y});
  return {call.as_image(y)};
}

Flows center_crop(const Call& call) {
  const Value x = call.image();
  const Shape size = asked_size(call);
  const Shape whole = fixed_size(call, x);
  const bool fits = whole[0] >= size[0] && whole[1] >= size[1];
  return {call.as_image(fits ? middle(call, x, size) : resized(call, x, size, true))};
}

// Keras 3 records `training = True` for these whether or not the user gave it.
Flows augmentation(const Call& call) {
  if (call.net.version() < 3 && call.is_training()) call.lack({"`training = TRUE`"});
  return {call.net.floats(call.input())};
}

// Versions of Keras resize, crop or do nothing at inference, so only where they agree is it read.
Flows random_crop(const Call& call) {
  if (fixed_size(call, call.image()) != asked_size(call))
    call.lack({"a size other than its input's"});
  return augmentation(call);
}

}  // namespace images

void declare_images(Translators& table) {
  using namespace images;
  table.add("ZeroPadding1D ZeroPadding2D ZeroPadding3D", {"padding data_format", zero_padding});
  table.add("Cropping1D Cropping2D Cropping3D", {"cropping data_format", cropping});
  table.add("UpSampling1D UpSampling2D UpSampling3D",
            {"size interpolation data_format", upsampling});
  table.add("Resizing",
            {"height width interpolation crop_to_aspect_ratio fill_mode fill_value data_format",
             resizing});
  table.add("CenterCrop", {"height width data_format", center_crop});
  table.add("RandomCrop", {"height width data_format", random_crop});
  table.add(
      "RandomBrightness RandomColorDegeneration RandomColorJitter RandomContrast "
      "RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur RandomGrayscale "
      "RandomHeight RandomHue RandomInvert RandomPerspective RandomPosterization "
      "RandomRotation RandomSaturation RandomSharpness RandomShear RandomTranslation "
      "RandomWidth RandomZoom RandAugment AugMix",
      {"*", augmentation});
}

}  // namespace ferry::formats::keras
