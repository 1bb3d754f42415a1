// ViT, DINOv2 and ResNet. Defaults are those of transformers' configs.
#include "core/limits.h"
#include "formats/huggingface/family.h"

namespace ferry::formats::huggingface {
namespace {

constexpr LayerNames kVitNames{"encoder.layer.",          "attention.attention.query",
                               "attention.attention.key", "attention.attention.value",
                               "attention.output.dense",  "layernorm_before",
                               "intermediate.dense",      "output.dense",
                               "layernorm_after"};

// A height and a width, which one number may stand for.
Ints sides_in(const Settings& config, std::string_view key, int64_t fallback) {
  Ints sides = config.sizes(key, {fallback});
  if (sides.size() > 2) config.reject(key);
  return {sides.front(), sides.back()};
}

struct PatchEncoder {
  Transformer transformer;
  int64_t width = 0;
  int64_t channels = 0;
  Ints image;  // the sides that the table of positions is for
  Ints patch;
  bool takes_any_size = false;

  Ints grid() const { return {image[0] / patch[0], image[1] / patch[1]}; }
};

PatchEncoder vit_like(const Settings& config, int64_t patch, double epsilon) {
  PatchEncoder how;
  how.width = config.size("hidden_size", 768);
  how.channels = config.size("num_channels", 3);
  how.image = sides_in(config, "image_size", 224);
  how.patch = sides_in(config, "patch_size", patch);
  if (how.grid()[0] == 0 || how.grid()[1] == 0) config.reject("patch_size");
  Transformer& layers = how.transformer;
  layers.names = kVitNames;
  layers.layers = config.size("num_hidden_layers", 12);
  layers.heads = config.size("num_attention_heads", 12);
  layers.head_width = config.is_set("head_dim")
                          ? config.size("head_dim")
                          : head_width_in(config, "num_attention_heads", layers.heads, how.width);
  layers.activation = activation_in(config, "hidden_act", "gelu");
  layers.epsilon = config.number("layer_norm_eps", epsilon);
  layers.has_query_bias = config.flag("qkv_bias", true);
  layers.norms_first = true;
  return how;
}

// From [n, width, rows, columns] to [n, rows * columns, width].
Value grid_as_tokens(Builder& net, const Value& grid, int64_t width) {
  return net.reshape(net.transpose(grid, {0, 2, 3, 1}), {0, -1, width});
}

// Stretches the patches' positions over the grid that `patches` has. The first token keeps its own.
Value resized_positions(Builder& net, const PatchEncoder& how, const Value& table,
                        const Value& patches) {
  const Ints grid = how.grid();
  const Value of_patches = net.slice(table, 1, 1, 1 + grid[0] * grid[1]);
  const Value plane =
      net.transpose(net.reshape(of_patches, {1, grid[0], grid[1], how.width}), {0, 3, 1, 2});
  const Value sizes = net.concat({net.integers({1, how.width}), net.sizes_of(patches, 2, 4)}, 0);
  const Value resized =
      net.step("Resize", {plane, "", "", sizes}, {{"mode", Attribute::of_string("cubic")}});
  return net.concat({net.slice(table, 1, 0, 1), grid_as_tokens(net, resized, how.width)}, 1);
}

Encoded encode_patches(Builder& net, const PatchEncoder& how) {
  const Ints sides = how.takes_any_size ? Ints{kOpenSize, kOpenSize} : how.image;
  const Value pixels =
      net.input("pixel_values", DType::f32, Shape{kOpenSize, how.channels, sides[0], sides[1]});
  const std::string name = "embeddings.patch_embeddings.projection";
  const Value patches = net.layer(
      name, "Conv",
      {pixels,
       net.product_weight(name + ".weight", {how.width, how.channels, how.patch[0], how.patch[1]}),
       net.weight(name + ".bias", {how.width})},
      {{"strides", Attribute::of_ints(how.patch)}});

  net.begin_part("embeddings");
  const Value one_each = net.concat({net.sizes_of(pixels, 0, 1), net.integers({1, 1})}, 0);
  const Value first =
      net.step("Expand", {net.weight("embeddings.cls_token", {1, 1, how.width}), one_each});
  const Value tokens = net.concat({first, grid_as_tokens(net, patches, how.width)}, 1);
  const int64_t count = 1 + how.grid()[0] * how.grid()[1];
  Value positions = net.weight("embeddings.position_embeddings", {1, count, how.width});
  if (how.takes_any_size) positions = resized_positions(net, how, positions, patches);
  const Features embedded{net.layer("embeddings", "Add", {tokens, positions}), how.width};
  const Features states = transformer_layers(net, how.transformer, embedded, "");
  return {layer_norm(net, "layernorm", states, how.transformer.epsilon),
          {kOpenSize, how.takes_any_size ? kOpenSize : count, how.width}};
}

Encoded encode_vit(Builder& net, const Settings& config, const Folder& /*folder*/) {
  PatchEncoder how = vit_like(config, 16, 1e-12);
  how.transformer.inner_width = config.size("intermediate_size", 3072);
  return encode_patches(net, how);
}

Encoded encode_dinov2(Builder& net, const Settings& config, const Folder& /*folder*/) {
  PatchEncoder how = vit_like(config, 14, 1e-6);
  if (how.grid()[0] != how.grid()[1]) config.refuse("image_size");
  how.takes_any_size = true;
  const double inner = static_cast<double>(how.width) * config.number("mlp_ratio", 4);
  if (!(inner >= 2 && inner <= kLargestSetting)) config.reject("mlp_ratio");
  Transformer& layers = how.transformer;
  layers.inner_width = static_cast<int64_t>(inner);
  layers.scales_branches = true;
  layers.is_gated = config.flag("use_swiglu_ffn", false);
  layers.names.attention_norm = "norm1";
  layers.names.feed_forward_norm = "norm2";
  layers.names.widen = layers.is_gated ? "mlp.weights_in" : "mlp.fc1";
  layers.names.narrow = layers.is_gated ? "mlp.weights_out" : "mlp.fc2";
  if (layers.is_gated) {
    layers.inner_width = round_up(layers.inner_width * 2 / 3, 8);
    layers.activation = "silu";
  }
  return encode_patches(net, how);
}

// The first token, beside the mean of the patches.
Features summarize_dinov2(Builder& net, const Features& states) {
  const Value patches = net.transpose(net.slice(states.value, 1, 1, limits::kElements), {0, 2, 1});
  const Value mean = net.reshape(net.reduce("ReduceMean", patches), {0, -1});
  return {net.concat({first_token(net, states).value, mean}, 1), 2 * states.width};
}

// A convolution and its batch norm.
Features convolve(Builder& net, const std::string& name, const Features& x, int64_t width,
                  int64_t kernel, int64_t stride) {
  const Value filters =
      net.product_weight(name + ".convolution.weight", {width, x.width, kernel, kernel});
  std::vector<Value> inputs{net.layer(name + ".convolution", "Conv", {x.value, filters},
                                      {{"strides", Attribute::of_ints({stride, stride})},
                                       {"pads", Attribute::of_ints(Ints(4, kernel / 2))}})};
  for (const char* part : {"weight", "bias", "running_mean", "running_var"})
    inputs.push_back(net.weight(cat({name, ".normalization.", part}), {width}));
  return {net.layer(name + ".normalization", "BatchNormalization", std::move(inputs)), width};
}

struct ResidualBlock {
  bool is_bottleneck;
  bool strides_first;  // a bottleneck strides in its first convolution, and not in its 3 x 3
  std::string activation;

  // Inside a block, transformers uses ReLU whatever the config's activation is.
  Features add_to(Builder& net, const std::string& name, const Features& x, int64_t width,
                  int64_t stride) const {
    const Features shortcut = x.width != width || stride != 1
                                  ? convolve(net, name + ".shortcut", x, width, 1, stride)
                                  : x;
    Features y = x;
    if (is_bottleneck) {
      y = convolve(net, name + ".layer.0", y, width / 4, 1, strides_first ? stride : 1);
      y = convolve(net, name + ".layer.1", activate(net, "relu", y), width / 4, 3,
                   strides_first ? 1 : stride);
      y = convolve(net, name + ".layer.2", activate(net, "relu", y), width, 1, 1);
    } else {
      y = convolve(net, name + ".layer.0", y, width, 3, stride);
      y = convolve(net, name + ".layer.1", activate(net, "relu", y), width, 3, 1);
    }
    net.begin_part(name);
    return activate(net, activation, {net.step("Add", {y.value, shortcut.value}), width});
  }
};

Encoded encode_resnet(Builder& net, const Settings& config, const Folder& /*folder*/) {
  const std::string type = config.text("layer_type", "bottleneck");
  if (type != "bottleneck" && type != "basic") config.refuse("layer_type");
  const ResidualBlock block{type == "bottleneck", config.flag("downsample_in_bottleneck", false),
                            activation_in(config, "hidden_act", "relu")};
  const Ints widths = config.sizes("hidden_sizes", {256, 512, 1024, 2048});
  const Ints depths = config.sizes("depths", {3, 4, 6, 3});
  if (depths.size() != widths.size()) config.reject("depths");

  Features x{"", config.size("num_channels", 3)};
  x.value = net.input("pixel_values", DType::f32, Shape{kOpenSize, x.width, kOpenSize, kOpenSize});
  x = activate(net, block.activation,
               convolve(net, "embedder.embedder", x, config.size("embedding_size", 64), 7, 2));
  x.value = net.layer("embedder.pooler", "MaxPool", {x.value},
                      {{"kernel_shape", Attribute::of_ints({3, 3})},
                       {"strides", Attribute::of_ints({2, 2})},
                       {"pads", Attribute::of_ints({1, 1, 1, 1})}});
  for (size_t stage = 0; stage < widths.size(); ++stage) {
    const bool halves = stage > 0 || config.flag("downsample_in_first_stage", false);
    for (int64_t i = 0; i < depths[stage]; ++i) {
      x = block.add_to(net, cat({"encoder.stages.", stage, ".layers.", i}), x, widths[stage],
                       halves && i == 0 ? 2 : 1);
    }
  }
  return {x, {kOpenSize, x.width, kOpenSize, kOpenSize}};
}

Features summarize_resnet(Builder& net, const Features& states) {
  return {net.step("Flatten", {net.layer("pooler", "GlobalAveragePool", {states.value})}),
          states.width};
}

constexpr Family::Input kImage = Family::Input::image;

}  // namespace

const Family kVit{"vit", "vit.", kImage, encode_vit, first_token, "classifier"};
const Family kDinov2{"dinov2", "dinov2.", kImage, encode_dinov2, summarize_dinov2, "classifier"};
const Family kResnet{"resnet", "resnet.", kImage, encode_resnet, summarize_resnet, "classifier.1"};

}  // namespace ferry::formats::huggingface
