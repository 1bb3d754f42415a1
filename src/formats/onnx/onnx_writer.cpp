#include "formats/onnx/onnx_writer.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/strings.h"
#include "core/text.h"
#include "formats/onnx/fields.h"
#include "ops/classifier.h"
#include "ops/operator.h"

namespace ferry::formats::onnx {
namespace {

// The first opsets that need each IR version, from ONNX's table of its releases.
struct IrVersion {
  const char* domain;
  int64_t first_opset;
  int64_t version;
};
constexpr IrVersion kIrVersions[] = {{"", 19, 9},          {"", 21, 10},         {"", 23, 11},
                                     {"", 24, 12},         {"", 25, 13},         {"", 28, 14},
                                     {"ai.onnx.ml", 4, 9}, {"ai.onnx.ml", 5, 10}};
static_assert(ops::kNewestOpset == 29, "See whether the new opsets need a newer IR version.");

// The oldest that the opsets allow, from 8 up, so that older engines read what they can.
int64_t ir_version_for(const std::map<std::string, int64_t>& opsets) {
  int64_t version = 8;
  for (const auto& [domain, opset] : opsets) {
    for (const IrVersion& row : kIrVersions) {
      if (domain == row.domain && opset >= row.first_opset)
        version = std::max(version, row.version);
    }
  }
  return version;
}

// A protobuf message under construction.
class Draft {
 public:
  Draft& integer(int field, int64_t value) { return varint(field << 3).varint(value); }

  Draft& integers(int field, const Ints& values) {
    return repeated(field << 3, values.size(),
                    [&](size_t i, char* end) { return put_varint(values[i], end); });
  }

  Draft& reals(int field, const std::vector<double>& values) {
    return repeated(field << 3 | 5, values.size(), [&](size_t i, char* end) {
      const auto single = static_cast<float>(values[i]);
      return std::copy_n(reinterpret_cast<const char*>(&single), sizeof single, end);
    });
  }

  Draft& text(int field, std::string_view value) {
    delimit(field, static_cast<int64_t>(value.size())).rope.append(value);
    return *this;
  }

  Draft& elements(int field, const Tensor& tensor) {
    delimit(field, tensor.bytes()).rope.append(tensor);
    return *this;
  }

  Draft& nested(int field, const Draft& inner) {
    delimit(field, inner.rope.size()).rope.append(inner.rope);
    return *this;
  }

  Draft& entry(int field, std::string_view key, std::string_view value) {
    return nested(field, Draft().text(kEntryKey, key).text(kEntryValue, value));
  }

  Rope rope;

 private:
  Draft& delimit(int field, int64_t size) { return varint(field << 3 | 2).varint(size); }

  static constexpr size_t kLongestVarint = 10;

  static char* put_varint(uint64_t value, char* end) {
    for (; value >= 0x80; value >>= 7) *end++ = static_cast<char>(value | 0x80);
    *end++ = static_cast<char>(value);
    return end;
  }

  Draft& varint(uint64_t value) {
    char digits[kLongestVarint];
    rope.append({digits, static_cast<size_t>(put_varint(value, digits) - digits)});
    return *this;
  }

  // A forest's lists have millions of numbers, so they join the rope in batches.
  template <class Put>
  Draft& repeated(uint64_t key, size_t count, Put put) {
    constexpr size_t kBatch = 256;
    char bytes[kBatch * 2 * kLongestVarint];
    for (size_t first = 0; first < count; first += kBatch) {
      char* end = bytes;
      for (size_t i = first; i < std::min(first + kBatch, count); ++i)
        end = put(i, put_varint(key, end));
      rope.append({bytes, static_cast<size_t>(end - bytes)});
    }
    return *this;
  }
};

class ModelWriter {
 public:
  // With no `weights_name`, all weights are inline.
  explicit ModelWriter(std::string weights_name) : weights_name_(std::move(weights_name)) {}

  Draft graph(const Graph& graph, bool is_outermost) {
    Draft draft;
    for (const Node& one : graph.nodes) draft.nested(kNode, node(one));
    draft.text(kGraphName, cat({"graph", ++graphs_}));
    for (const auto& [name, weight] : graph.weights)
      draft.nested(kInitializer, tensor(name, weight));
    for (const Port& input : graph.inputs) draft.nested(kGraphInput, port(input, is_outermost));
    const std::vector<const Node*> maps = ops::zip_maps_of(graph);
    for (size_t i = 0; i < maps.size(); ++i) {
      const Port& output = graph.outputs[i];
      draft.nested(kGraphOutput,
                   maps[i] != nullptr ? zipped_port(output, *maps[i]) : port(output, is_outermost));
    }
    return draft;
  }

  std::map<std::string, int64_t> opsets{{"", 7}};
  Rope weights;

 private:
  // A branch's ports may have been declared without a type, which the reader then took as float32.
  static Draft port(const Port& port, bool has_type) {
    Draft draft;
    draft.text(kValueName, port.name);
    if (!has_type && !port.shape && port.dtype == DType::f32 && port.is_plain()) return draft;
    return draft.nested(kValueType, type_of(port));
  }

  static Draft contained(int container, const Draft& type) {
    return Draft().nested(container, Draft().nested(kInnerType, type));
  }

  static Draft type_of(const Port& port) {
    Draft tensor;
    tensor.integer(kElementType, onnx_code_of(port.dtype));
    Draft sizes;
    for (const int64_t size : port.shape.value_or(Shape{}))
      sizes.nested(kDim, size == kOpenSize ? Draft() : Draft().integer(kDimValue, size));
    if (port.shape) tensor.nested(kShape, sizes);
    Draft type;
    type.nested(kTensorType, tensor);
    if (port.is_sequence) type = contained(kSequenceType, type);
    return port.is_optional ? contained(kOptionalType, type) : type;
  }

  // To other engines, a ZipMap's output is a sequence of maps from labels to floats.
  static Draft zipped_port(const Port& port, const Node& zip_map) {
    constexpr int kOfMap = 5, kKeys = 1, kValues = 2;
    const DType key = zip_map.has("classlabels_strings") ? DType::string : DType::i64;
    Draft map;
    map.integer(kKeys, onnx_code_of(key));
    map.nested(kValues, type_of({"", DType::f32, std::nullopt}));
    const Draft type = contained(kSequenceType, Draft().nested(kOfMap, map));
    return Draft().text(kValueName, port.name).nested(kValueType, type);
  }

  Draft tensor(const std::string& name, const Tensor& value) {
    Draft draft;
    for (const int64_t size : value.shape()) draft.integer(kDims, size);
    draft.integer(kDataType, onnx_code_of(value.dtype())).text(kTensorName, name);
    if (value.dtype() == DType::string) {
      for (const std::string& text : texts_of(value)) draft.text(kStringData, text);
      return draft;
    }
    // Small ones stay inline, since shape inference reads them. Offsets are page-aligned for
    // mapping.
    constexpr int64_t kPage = 4096;
    if (weights_name_.empty() || value.bytes() < 1024) return draft.elements(kRawData, value);
    weights.append(std::string(round_up(weights.size(), kPage) - weights.size(), '\0'));
    draft.entry(kExternalData, "location", weights_name_)
        .entry(kExternalData, "offset", cat({weights.size()}));
    weights.append(value);
    return draft.entry(kExternalData, "length", cat({value.bytes()})).integer(kDataLocation, 1);
  }

  Draft attribute(const std::string& name, const Attribute& value) {
    // In the order of Attribute::Type.
    constexpr int kFields[] = {kInt,     kFloat,  kString, kInts,     kFloats,
                               kStrings, kTensor, kGraph,  kTypeProto};
    const int field = kFields[static_cast<int>(value.type)];
    Draft draft;
    draft.text(kAttributeName, name);
    if (field == kInt || field == kInts) draft.integers(field, value.integers);
    if (field == kFloat || field == kFloats) draft.reals(field, value.reals);
    for (size_t i = 0; (field == kString || field == kStrings) && i < value.strings.size(); ++i)
      draft.text(field, value.strings[i]);
    if (field == kTensor) draft.nested(field, tensor("", value.tensor));
    if (field == kGraph) draft.nested(field, graph(*value.graph, false));
    if (field == kTypeProto) draft.nested(field, type_of(*value.port));
    return draft.integer(kAttributeType, field - 1);
  }

  Draft node(const Node& node) {
    const size_t dot = node.op.rfind('.');
    const std::string domain = dot == std::string::npos ? "" : node.op.substr(0, dot);
    opsets[domain] = std::max(opsets[domain], node.opset);
    // Other engines refuse two nodes of one name.
    std::string name = node.name;
    while (!name.empty() && !node_names_.insert(name).second)
      name = cat({node.name, "#", ++clashes_});
    Draft draft;
    for (const std::string& input : node.inputs) draft.text(kNodeInput, input);
    for (const std::string& output : node.outputs) draft.text(kNodeOutput, output);
    draft.text(kNodeName, name).text(kOpType, node.op.substr(dot + 1));
    for (const auto& [key, value] : node.attributes)
      draft.nested(kNodeAttribute, attribute(key, value));
    return draft.text(kNodeDomain, domain);
  }

  std::string weights_name_;
  std::set<std::string> node_names_;
  int64_t clashes_ = 0;
  int64_t graphs_ = 0;
};

OnnxFiles write_files(const Model& model, const std::string& weights_name) {
  ModelWriter writer(weights_name);
  const Draft graph = writer.graph(model.graph, true);
  Draft draft;
  draft.integer(kIrVersion, ir_version_for(writer.opsets)).text(kProducer, "ferry");
  draft.nested(kModelGraph, graph);
  for (const auto& [domain, version] : writer.opsets)
    draft.nested(kOpsetImport, Draft().text(kOpsetDomain, domain).integer(kOpsetVersion, version));
  if (!model.annotations.members().empty())
    draft.entry(kMetadata, kAnnotationsKey, model.annotations.dump());
  return {std::move(draft.rope), std::move(writer.weights)};
}

}  // namespace

void Rope::append(std::string_view bytes) {
  if (pieces_.empty() || pieces_.back().second.has_data()) pieces_.emplace_back();
  pieces_.back().first += bytes;
  size_ += static_cast<int64_t>(bytes.size());
}

void Rope::append(const Tensor& elements) {
  append("");
  pieces_.back().second = elements;
  size_ += elements.bytes();
}

void Rope::append(const Rope& other) {
  for (const auto& [text, elements] : other.pieces_) {
    append(text);
    if (elements.has_data()) append(elements);
  }
}

void Rope::each_piece(const std::function<void(int64_t, std::string_view)>& visit) const {
  int64_t offset = 0;
  for (const auto& [text, elements] : pieces_) {
    visit(offset, text);
    offset += static_cast<int64_t>(text.size());
    if (elements.has_data())
      visit(std::exchange(offset, offset + elements.bytes()),
            {elements.data(), static_cast<size_t>(elements.bytes())});
  }
}

OnnxFiles write_model(const Model& model, const std::string& weights_name, int64_t most_inline) {
  OnnxFiles whole = write_files(model, "");
  return whole.model.size() <= most_inline ? whole : write_files(model, weights_name);
}

}  // namespace ferry::formats::onnx
