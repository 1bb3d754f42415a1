#include "formats/onnx/onnx_reader.h"

#include <algorithm>

#include "core/graph_check.h"
#include "core/limits.h"
#include "core/progress.h"
#include "formats/onnx/onnx_tensor.h"
#include "formats/onnx/protobuf.h"
#include "ops/operator.h"

namespace ferry::formats::onnx {
namespace {

using protobuf::bytes_of;
using protobuf::Field;
using protobuf::Message;

// Field numbers from onnx.proto.
enum ModelField { kModelGraph = 7, kOpsetImport = 8 };
enum OpsetField { kOpsetDomain = 1, kOpsetVersion = 2 };
enum GraphField {
  kNode = 1,
  kInitializer = 5,
  kGraphInput = 11,
  kGraphOutput = 12,
  kSparseInitializer = 15
};
enum NodeField {
  kNodeInput = 1,
  kNodeOutput = 2,
  kNodeName = 3,
  kOpType = 4,
  kNodeAttribute = 5,
  kNodeDomain = 7
};
enum AttributeField {
  kAttributeName = 1,
  kFloat = 2,
  kInt = 3,
  kString = 4,
  kTensor = 5,
  kGraph = 6,
  kFloats = 7,
  kInts = 8,
  kStrings = 9,
  kAttributeType = 20
};
enum ValueField {
  kValueName = 1,
  kValueType = 2,
  kTensorType = 1,
  kElementType = 1,
  kShape = 2,
  kDim = 1,
  kDimValue = 1
};

std::string domain_name(std::string_view bytes) {
  return bytes == "ai.onnx" ? "" : printable(bytes);
}

std::optional<int64_t> integer_of(std::string_view message, uint64_t number) {
  std::optional<int64_t> found;
  for (Message fields(message); fields.next();) {
    if (fields.field().number() == number) found = fields.field().integer();
  }
  return found;
}

Shape read_shape(std::string_view message) {
  Shape shape;
  for (Message fields(message); fields.next() && shape.size() <= limits::kRank;) {
    if (fields.field().number() != kDim) continue;
    shape.push_back(
        std::max(integer_of(fields.field().bytes(), kDimValue).value_or(kOpenSize), kOpenSize));
  }
  return shape;
}

class GraphReader {
 public:
  GraphReader(std::map<std::string, int64_t> opsets, TensorReader tensors)
      : opsets_(std::move(opsets)), tensors_(std::move(tensors)) {}

  Graph graph(std::string_view message, int depth) {
    if (depth > limits::kGraphNesting) {
      fail(ErrorKind::format,
           {"Its graphs nest past the limit of ", limits::kGraphNesting, " levels."});
    }
    Graph graph;
    for (Message fields(message); fields.next();) {
      const Field& field = fields.field();
      switch (field.number()) {
        case kNode: graph.nodes.push_back(node(field.bytes(), depth)); break;
        case kGraphInput: graph.inputs.push_back(port(field.bytes())); break;
        case kGraphOutput: graph.outputs.push_back(port(field.bytes())); break;
        case kInitializer:
          noting_gaps([&] {
            if (graph.weights.insert(tensors_.read(field.bytes())).second) return;
            fail(ErrorKind::format, {"Two weights have the same name."});
          });
          break;
        case kSparseInitializer: gaps_.emplace_back("sparse weights"); break;
        default: continue;
      }
      check_count(++parts_[field.number()], "nodes, weights, inputs or outputs");
      progress::beat();
    }
    // Older files list each weight among the inputs too.
    const auto is_weight = [&](const Port& input) { return graph.weights.count(input.name) > 0; };
    graph.inputs.erase(std::remove_if(graph.inputs.begin(), graph.inputs.end(), is_weight),
                       graph.inputs.end());
    return graph;
  }

  // What was met that ferry lacks, beyond operators.
  const std::vector<std::string>& gaps() const { return gaps_; }

 private:
  Port port(std::string_view message) {
    Port port{printable(bytes_of(message, kValueName)), DType::f32, std::nullopt};
    const std::string_view type = bytes_of(message, kValueType);
    const std::string_view tensor_type = bytes_of(type, kTensorType);
    if (!type.empty() && tensor_type.empty())
      gaps_.emplace_back("inputs or outputs that are not tensors");
    for (Message fields(tensor_type); fields.next();) {
      const Field& field = fields.field();
      if (field.number() == kShape) port.shape = read_shape(field.bytes());
      if (field.number() == kElementType && field.integer() != 0) {
        noting_gaps([&] { port.dtype = element_type(field.integer()); });
      }
    }
    return port;
  }

  template <class Read>
  void noting_gaps(Read read) {
    try {
      read();
    } catch (const Error& error) {
      if (error.kind != ErrorKind::unsupported) throw;
      gaps_.push_back(error.message);
    }
  }

  Node node(std::string_view message, int depth) {
    Node node;
    std::string domain;
    for (Message fields(message); fields.next();) {
      const Field& field = fields.field();
      switch (field.number()) {
        case kNodeInput: node.inputs.push_back(field.text()); break;
        case kNodeOutput: node.outputs.push_back(field.text()); break;
        case kNodeName: node.name = field.text(); break;
        case kOpType: node.op = field.text(); break;
        case kNodeDomain: domain = domain_name(field.bytes()); break;
        case kNodeAttribute:
          noting_gaps([&] {
            node.attributes.emplace(printable(bytes_of(field.bytes(), kAttributeName)),
                                    attribute(field.bytes(), depth));
          });
          break;
        default: break;
      }
      check_count(node.inputs.size() + node.outputs.size() + node.attributes.size(),
                  "parts in one node");
    }
    if (node.op.empty()) fail(ErrorKind::format, {"The file is damaged: a node has no operator."});
    while (!node.outputs.empty() && node.outputs.back().empty()) node.outputs.pop_back();
    const auto opset = opsets_.find(domain);
    if (opset != opsets_.end()) node.opset = opset->second;
    if (!domain.empty()) node.op = cat({domain, ".", node.op});
    return node;
  }

  Attribute attribute(std::string_view message, int depth) {
    using Type = Attribute::Type;
    Attribute value;
    for (Message fields(message); fields.next();) {
      const Field& field = fields.field();
      if (field.number() == kFloat || field.number() == kFloats) field.append_floats(value.reals);
      if (field.number() == kInt || field.number() == kInts) field.append_integers(value.integers);
      if (field.number() == kString || field.number() == kStrings)
        value.strings.push_back(field.text());
    }
    // A type's code is one less than the number of its field. A scalar that is zero may be absent.
    switch (
        std::clamp<int64_t>(integer_of(message, kAttributeType).value_or(0), 0, kAttributeType) +
        1) {
      case kFloat: return Attribute::of_real(value.reals.empty() ? 0 : value.reals.back());
      case kInt: return Attribute::of_int(value.integers.empty() ? 0 : value.integers.back());
      case kString: return Attribute::of_string(value.strings.empty() ? "" : value.strings.back());
      case kTensor: return Attribute::of_tensor(tensors_.read(bytes_of(message, kTensor)).second);
      case kGraph:
        value.type = Type::graph;
        value.graph = std::make_shared<Graph>(graph(bytes_of(message, kGraph), depth + 1));
        break;
      case kFloats: value.type = Type::reals; break;
      case kInts: value.type = Type::integers; break;
      case kStrings: value.type = Type::strings; break;
      case kAttributeName:
        fail(ErrorKind::format, {"The file is damaged: an attribute has no type."});
      default:
        fail(ErrorKind::unsupported,
             {"attributes that hold types, sparse tensors or lists of tensors"});
    }
    return value;
  }

  std::map<std::string, int64_t> opsets_;
  TensorReader tensors_;
  std::map<uint64_t, size_t> parts_;  // counted over all subgraphs
  std::vector<std::string> gaps_;
};

}  // namespace

// Writers put fields in order, so a model opens with field 1, its small IR version.
bool looks_like_model(std::string_view start) {
  return start.size() >= 2 && start[0] == 0x08 && start[1] > 0 && start[1] < 64;
}

Model read_model(const Bytes& bytes, const std::string& folder) {
  std::map<std::string, int64_t> opsets;
  for (Message fields(bytes.view); fields.next();) {
    if (fields.field().number() != kOpsetImport) continue;
    const std::string_view opset = fields.field().bytes();
    opsets[domain_name(bytes_of(opset, kOpsetDomain))] =
        integer_of(opset, kOpsetVersion).value_or(0);
  }
  const std::string_view graph = bytes_of(bytes.view, kModelGraph);
  if (graph.empty() || opsets.empty()) {
    fail(ErrorKind::format, {"The file is truncated, or not an ONNX model: it has no ",
                             graph.empty() ? "graph." : "opset."});
  }
  GraphReader reader(std::move(opsets), TensorReader(bytes.owner, folder));
  Model model;
  model.origin = "onnx";
  model.graph = reader.graph(graph, 0);
  // First, since a tensor that could not be read leaves a name undefined.
  if (!reader.gaps().empty()) ops::check_support(model.graph, reader.gaps());
  sort_and_check(model.graph);
  return model;
}

}  // namespace ferry::formats::onnx
