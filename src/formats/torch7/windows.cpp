// Convolutions, pooling and resizing.
#include "core/error.h"
#include "formats/torch7/translation.h"

namespace ferry::formats::torch7 {
namespace {

// A setting for each axis, such as kH and kW.
Ints per_axis(const Module& module, std::string_view stem, std::optional<int64_t> fallback) {
  Ints values;
  for (const char* axis : {"T", "H", "W"}) {
    if (axis[0] != 'T' || starts_with(module.kind(), "Volumetric"))
      values.push_back(module.integer(cat({stem, axis}), fallback));
  }
  return values;
}

Attributes window_settings(const Module& module) {
  // Old layers have one `padding`, or none.
  const Ints before =
      module.has("padding") ? Ints(2, module.integer("padding")) : per_axis(module, "pad", 0);
  Ints pads = before;
  pads.insert(pads.end(), before.begin(), before.end());
  Attributes settings{{"kernel_shape", Attribute::of_ints(per_axis(module, "k", std::nullopt))},
                      {"strides", Attribute::of_ints(per_axis(module, "d", 1))},
                      {"pads", Attribute::of_ints(pads)}};
  if (module.has("dilationW"))
    settings.emplace("dilations", Attribute::of_ints(per_axis(module, "dilation", 1)));
  return settings;
}

Flow convolution(Translation& net, const Module& module, const Flow& x) {
  const bool is_transposed = ends_with(module.kind(), "FullConvolution");
  if (is_transposed && !x->items.empty()) module.refuse({"with a target for its size"});
  const int64_t groups = module.integer("groups", 1);
  const int64_t outputs = module.integer("nOutputPlane");
  if (groups < 1) fail(ErrorKind::format, {"It has no groups."});
  Attributes settings = window_settings(module);
  settings.emplace("group", Attribute::of_int(groups));
  // The weight may be stored as a matrix.
  Shape shape{outputs, module.integer("nInputPlane")};
  if (is_transposed) {
    std::swap(shape[0], shape[1]);
    settings.emplace("output_padding", Attribute::of_ints(per_axis(module, "adj", 0)));
  }
  shape[1] /= groups;
  for (const int64_t size : per_axis(module, "k", std::nullopt)) shape.push_back(size);
  const std::string y = net.layer(
      module.name(), is_transposed ? "ConvTranspose" : "Conv",
      {net.value_of(x), net.weight(module, "weight", shape), net.bias(module, outputs)}, settings);
  return tensor_flow(y, static_cast<int64_t>(shape.size()));
}

// Each kernel joins the two planes in its row of a table. The other pairs get zeros.
Flow mapped_convolution(Translation& net, const Module& module, const Flow& x) {
  const Shape shape{module.integer("nOutputPlane"), module.integer("nInputPlane"),
                    module.integer("kH"), module.integer("kW")};
  const Tensor table = module.weight("connTable");
  const int64_t links = table.count() / 2;
  const Ints planes = table.reshaped({links, 2}).to_ints();
  const Tensor stored = net.weight_tensor(module, "weight").reshaped({links, shape[2], shape[3]});
  const std::vector<double> kernels = stored.to_reals();
  constexpr int64_t kSparsest = 4096;
  if (element_count(shape) / kSparsest > stored.count()) module.refuse({"with so few connections"});
  std::vector<double> dense(element_count(shape));
  const int64_t cells = shape[2] * shape[3];
  for (int64_t link = 0; link < links; ++link) {
    const int64_t from = planes[2 * link];
    const int64_t to = planes[2 * link + 1];
    if (from < 1 || from > shape[1] || to < 1 || to > shape[0])
      fail(ErrorKind::format, {"Its table connects a plane that it lacks."});
    for (int64_t i = 0; i < cells; ++i)
      dense[((to - 1) * shape[1] + from - 1) * cells + i] += kernels[link * cells + i];
  }
  const std::string weight = net.constant(Tensor::of_reals(stored.dtype(), shape, dense));
  return tensor_flow(
      net.layer(module.name(), "Conv", {net.value_of(x), weight, net.bias(module, shape[0])},
                window_settings(module)),
      4);
}

Flow pooling(Translation& net, const Module& module, const Flow& x) {
  Attributes settings = window_settings(module);
  const Ints kernel = per_axis(module, "k", std::nullopt);
  const auto rank = static_cast<int64_t>(kernel.size()) + 2;
  settings.emplace("ceil_mode", Attribute::of_int(module.flag("ceil_mode") ? 1 : 0));
  if (ends_with(module.kind(), "MaxPooling"))
    return tensor_flow(net.layer(module.name(), "MaxPool", {net.value_of(x)}, settings), rank);
  const bool counts_padding = module.is_cudnn() || module.flag("count_include_pad", true);
  settings.emplace("count_include_pad", Attribute::of_int(counts_padding ? 1 : 0));
  std::string y = net.layer(module.name(), "AveragePool", {net.value_of(x)}, settings);
  // nn's oldest average pooling has no `divide`, and sums.
  if (rank == 4 && !module.is_cudnn() && !module.flag("divide"))
    y = net.step("Mul", {y, net.scalar(static_cast<double>(element_count(kernel)))});
  if (module.kind() == "SpatialSubSampling") {
    const Shape by_plane{module.integer("nInputPlane"), 1, 1};
    y = net.step("Add", {net.step("Mul", {y, net.weight(module, "weight", by_plane)}),
                         net.weight(module, "bias", by_plane)});
  }
  return tensor_flow(y, rank);
}

Flow adaptive_pooling(Translation& net, const Module& module, const Flow& x) {
  if (module.integer("W") != 1 || module.integer("H") != 1)
    module.refuse({"to more than one cell"});
  const char* op = ends_with(module.kind(), "MaxPooling") ? "GlobalMaxPool" : "GlobalAveragePool";
  return tensor_flow(net.layer(module.name(), op, {net.value_of(x)}), 4);
}

// Sequences have their features last. cudnn treats one as an image whose height is time.
Flow temporal(Translation& net, const Module& module, const Flow& x) {
  const int64_t width = module.integer(module.is_cudnn() ? "kH" : "kW");
  Attributes settings{
      {"kernel_shape", Attribute::of_ints({width})},
      {"strides", Attribute::of_ints({module.integer(module.is_cudnn() ? "dH" : "dW")})},
      {"pads", Attribute::of_ints(Ints(2, module.integer("padH", 0)))}};
  NetworkBuilder::Values inputs{net.transpose(net.value_of(x), {0, 2, 1})};
  const bool convolves = module.kind() == "TemporalConvolution";
  if (convolves) {
    const Shape shape{module.integer("outputFrameSize"), width, module.integer("inputFrameSize")};
    inputs.push_back(net.transpose(net.weight(module, "weight", shape), {0, 2, 1}));
    inputs.push_back(net.bias(module, shape[0]));
  }
  const std::string y = net.layer(module.name(), convolves ? "Conv" : "MaxPool", inputs, settings);
  return tensor_flow(net.transpose(y, {0, 2, 1}), 3);
}

Flow upsampling(Translation& net, const Module& module, const Flow& x) {
  const bool is_linear = ends_with(module.kind(), "Bilinear");
  NetworkBuilder::Values inputs{net.value_of(x), ""};
  Attributes settings{{"mode", Attribute::of_string(is_linear ? "linear" : "nearest")},
                      {"nearest_mode", Attribute::of_string("floor")},
                      {"coordinate_transformation_mode",
                       Attribute::of_string(is_linear ? "align_corners" : "asymmetric")}};
  if (module.has("scale_factor")) {
    const double scale = module.real("scale_factor");
    inputs.push_back(net.numbers({1, 1, scale, scale}));
  } else {
    inputs.insert(inputs.end(),
                  {"", net.integers({module.integer("oheight"), module.integer("owidth")})});
    settings.emplace("axes", Attribute::of_ints({2, 3}));
  }
  return tensor_flow(net.layer(module.name(), "Resize", inputs, settings), 4);
}

Flow pixel_shuffle(Translation& net, const Module& module, const Flow& x) {
  return tensor_flow(net.layer(module.name(), "DepthToSpace", {net.value_of(x)},
                               {{"blocksize", Attribute::of_int(module.integer("upscaleFactor"))},
                                {"mode", Attribute::of_string("CRD")}}),
                     4);
}

}  // namespace

void add_windows(Translators& table) {
  table.insert(
      table.end(),
      {{"SpatialConvolution SpatialConvolutionMM SpatialDilatedConvolution SpatialFullConvolution "
        "VolumetricConvolution VolumetricDilatedConvolution",
        convolution},
       {"SpatialConvolutionMap", mapped_convolution},
       {"SpatialAveragePooling SpatialDilatedMaxPooling SpatialMaxPooling SpatialSubSampling "
        "VolumetricAveragePooling VolumetricMaxPooling",
        pooling},
       {"SpatialAdaptiveAveragePooling SpatialAdaptiveMaxPooling", adaptive_pooling},
       {"TemporalConvolution TemporalMaxPooling", temporal},
       {"SpatialUpSamplingBilinear SpatialUpSamplingNearest", upsampling},
       {"PixelShuffle", pixel_shuffle}});
}

}  // namespace ferry::formats::torch7
