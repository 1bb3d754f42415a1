#include "formats/onnx/onnx_reader.h"

#include <algorithm>

#include "core/graph_check.h"
#include "core/progress.h"
#include "core/protobuf.h"
#include "formats/onnx/classifier.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/onnx_types.h"
#include "ops/operator.h"
#include "os/files.h"

namespace ferry::formats::onnx {
namespace {

using protobuf::bytes_of;
using protobuf::Field;
using protobuf::Message;

std::string domain_name(std::string_view bytes) {
  return bytes == "ai.onnx" ? "" : printable(bytes);
}

std::vector<std::string_view> all_bytes_of(std::string_view message, uint64_t number) {
  std::vector<std::string_view> found;
  for (Message fields(message); fields.next();) {
    if (fields.field().number() == number) found.push_back(fields.field().bytes());
    check_count(found.size(), "parts in one message");
  }
  return found;
}

using Opsets = std::map<std::string, int64_t>;

Opsets read_opsets(std::string_view message, uint64_t number, Opsets opsets = {}) {
  for (const std::string_view opset : all_bytes_of(message, number))
    opsets[domain_name(bytes_of(opset, kOpsetDomain))] =
        integer_of(opset, kOpsetVersion).value_or(0);
  return opsets;
}

// Where nodes are being read: the model itself, or one call of a local function, which is inlined.
struct Context {
  Opsets opsets;
  int depth = 0;                              // of graphs and calls together
  std::string prefix;                         // makes the call's own names unique
  std::map<std::string, std::string> actual;  // the caller's names for the function's ports
  Attributes attributes;                      // the caller's

  std::string renamed(const std::string& name) const {
    const auto found = actual.find(name);
    return found != actual.end() ? found->second : name.empty() ? name : prefix + name;
  }

  Context deeper() const {
    check_nesting(depth + 1);
    return {opsets, depth + 1, prefix, actual, attributes};
  }
};

class GraphReader {
 public:
  GraphReader(std::string_view model, TensorReader tensors) : tensors_(std::move(tensors)) {
    for (const std::string_view function : all_bytes_of(model, kFunction)) {
      functions_[{domain_name(bytes_of(function, kFunctionDomain)),
                  printable(bytes_of(function, kFunctionName)),
                  bytes_of(function, kFunctionOverload)}] = function;
    }
  }

  Graph graph(std::string_view message, const Context& context) {
    Graph graph;
    for (Message fields(message); fields.next();) {
      const Field& field = fields.field();
      switch (field.number()) {
        case kNode: add_node(graph, field.bytes(), context); continue;
        case kGraphInput: graph.inputs.push_back(port(field.bytes(), context, gaps_[""])); break;
        case kGraphOutput:
          graph.outputs.push_back(
              port(field.bytes(), context,
                   gaps_[context.depth > 0 ? "" : printable(bytes_of(field.bytes(), kValueName))]));
          break;
        case kInitializer:
        case kSparseInitializer:
          noting_gaps(gaps_[""], [&] { add_weight(graph, field, context); });
          break;
        default: continue;
      }
      count_part(field.number());
    }
    // Older files list each weight among the inputs too.
    const auto is_weight = [&](const Port& input) { return graph.weights.count(input.name) > 0; };
    graph.inputs.erase(std::remove_if(graph.inputs.begin(), graph.inputs.end(), is_weight),
                       graph.inputs.end());
    return graph;
  }

  // What was met that ferry lacks, beyond operators and the labels that the model can adopt.
  std::vector<std::string> gaps_in(Model& model) {
    for (const std::string& output : adopt_labels(model)) {
      if (!output.empty()) gaps_.erase(output);
    }
    std::vector<std::string> all;
    for (const auto& entry : gaps_) all.insert(all.end(), entry.second.begin(), entry.second.end());
    return all;
  }

 private:
  using Gaps = std::vector<std::string>;

  void count_part(uint64_t kind) {
    check_count(++parts_[kind], "nodes, weights, inputs or outputs");
    progress::beat();
  }

  static Port port(std::string_view message, const Context& context, Gaps& gaps) {
    Port port{context.renamed(printable(bytes_of(message, kValueName))), DType::f32, std::nullopt};
    noting_gaps(gaps, [&] { read_type(bytes_of(message, kValueType), port); });
    return port;
  }

  void add_weight(Graph& graph, const Field& field, const Context& context) {
    const auto [name, weight] = field.number() == kInitializer
                                    ? tensors_.read(field.bytes())
                                    : read_sparse(field.bytes(), tensors_, sparse_elements_left_);
    if (!graph.weights.emplace(context.renamed(name), weight).second)
      fail(ErrorKind::format, {"Two weights have the same name."});
  }

  template <class Read>
  static void noting_gaps(Gaps& gaps, Read read) {
    try {
      read();
    } catch (const Error& error) {
      if (error.kind != ErrorKind::unsupported) throw;
      gaps.push_back(error.message);
    }
  }

  void add_node(Graph& graph, std::string_view message, const Context& context) {
    count_part(kNode);
    Node node;
    std::string domain;
    for (Message fields(message); fields.next();) {
      const Field& field = fields.field();
      switch (field.number()) {
        case kNodeInput: node.inputs.push_back(context.renamed(field.text())); break;
        case kNodeOutput: node.outputs.push_back(context.renamed(field.text())); break;
        case kNodeName:
          node.name = field.bytes().empty() ? "" : context.prefix + field.text();
          break;
        case kOpType: node.op = field.text(); break;
        case kNodeDomain: domain = domain_name(field.bytes()); break;
        case kNodeAttribute: add_attribute(node.attributes, field.bytes(), context); break;
        default: break;
      }
      check_count(node.inputs.size() + node.outputs.size() + node.attributes.size(),
                  "parts in one node");
    }
    if (node.op.empty()) fail(ErrorKind::format, {"The file is damaged: a node has no operator."});
    const auto function = functions_.find({domain, node.op, bytes_of(message, kNodeOverload)});
    if (function != functions_.end()) return inline_call(graph, node, function->second, context);
    while (!node.outputs.empty() && node.outputs.back().empty()) node.outputs.pop_back();
    // A sparse value has been made dense.
    if (auto sparse = node.attributes.extract("sparse_value"))
      node.attributes.emplace("value", std::move(sparse.mapped()));
    const auto opset = context.opsets.find(domain);
    if (opset != context.opsets.end()) node.opset = opset->second;
    if (!domain.empty()) node.op = cat({domain, ".", node.op});
    graph.nodes.push_back(std::move(node));
  }

  void inline_call(Graph& graph, const Node& call, std::string_view function,
                   const Context& caller) {
    Context context{read_opsets(function, kFunctionOpset, caller.opsets),
                    caller.deeper().depth,
                    cat({call.op, "#", ++calls_, "/"}),
                    {},
                    call.attributes};
    const std::vector<std::string_view> inputs = all_bytes_of(function, kFunctionInput);
    for (size_t i = 0; i < inputs.size(); ++i)
      context.actual[printable(inputs[i])] = i < call.inputs.size() ? call.inputs[i] : "";
    // An output may also be an input, or another output.
    const std::vector<std::string_view> outputs = all_bytes_of(function, kFunctionOutput);
    for (size_t i = 0; i < std::min(outputs.size(), call.outputs.size()); ++i) {
      if (call.outputs[i].empty()) continue;
      const auto [entry, is_new] = context.actual.emplace(printable(outputs[i]), call.outputs[i]);
      if (!is_new)
        graph.nodes.push_back({"", "Identity", 1, {entry->second}, {call.outputs[i]}, {}});
    }
    for (const std::string_view fallback : all_bytes_of(function, kFunctionDefault))
      add_attribute(context.attributes, fallback, caller);
    for (const std::string_view node : all_bytes_of(function, kFunctionNode))
      add_node(graph, node, context);
  }

  // Leaves one that is there already. A reference to one that the caller lacks adds nothing.
  void add_attribute(Attributes& attributes, std::string_view message, const Context& context) {
    std::string name;
    std::string reference;
    for (Message fields(message); fields.next();) {
      if (fields.field().number() == kAttributeName) name = fields.field().text();
      if (fields.field().number() == kAttributeReference) reference = fields.field().text();
    }
    if (reference.empty())
      return noting_gaps(gaps_[""], [&] { attributes.emplace(name, attribute(message, context)); });
    const auto given = context.attributes.find(reference);
    if (given != context.attributes.end()) attributes.emplace(name, given->second);
  }

  Attribute attribute(std::string_view message, const Context& context) {
    using Type = Attribute::Type;
    Attribute value;
    int64_t type = 0;
    for (Message fields(message); fields.next();) {
      const Field& field = fields.field();
      if (field.number() == kAttributeType) type = field.integer();
      if (field.number() == kFloat || field.number() == kFloats) field.append_floats(value.reals);
      if (field.number() == kInt || field.number() == kInts) field.append_integers(value.integers);
      if (field.number() == kString || field.number() == kStrings)
        value.strings.push_back(valid_utf8(field.bytes()));
    }
    // A scalar that is zero may be absent.
    switch (std::clamp<int64_t>(type, 0, kAttributeType) + 1) {
      case kFloat: return Attribute::of_real(value.reals.empty() ? 0 : value.reals.back());
      case kInt: return Attribute::of_int(value.integers.empty() ? 0 : value.integers.back());
      case kString: return Attribute::of_string(value.strings.empty() ? "" : value.strings.back());
      case kTensor: return Attribute::of_tensor(tensors_.read(bytes_of(message, kTensor)).second);
      case kGraph:
        value.type = Type::graph;
        value.graph = std::make_shared<Graph>(graph(bytes_of(message, kGraph), context.deeper()));
        break;
      case kFloats: value.type = Type::reals; break;
      case kInts: value.type = Type::integers; break;
      case kStrings: value.type = Type::strings; break;
      case kSparseCode + 1:
        return Attribute::of_tensor(
            read_sparse(bytes_of(message, kSparseTensor), tensors_, sparse_elements_left_).second);
      case kTypeProto: {
        Port port;
        read_type(bytes_of(message, kTypeProto), port);
        value.type = Type::port;
        value.port = std::make_shared<Port>(std::move(port));
        break;
      }
      case kAttributeName:
        fail(ErrorKind::format, {"The file is damaged: an attribute has no type."});
      default: fail(ErrorKind::unsupported, {"attributes that list tensors, graphs or types"});
    }
    // Operators rely on the lists of the other types being empty.
    if (value.type != Type::reals) value.reals.clear();
    if (value.type != Type::integers) value.integers.clear();
    if (value.type != Type::strings) value.strings.clear();
    return value;
  }

  TensorReader tensors_;
  std::map<std::tuple<std::string, std::string, std::string_view>, std::string_view> functions_;
  int64_t calls_ = 0;
  int64_t sparse_elements_left_ = kMostSparseElements;
  std::map<uint64_t, size_t> parts_;  // counted over all subgraphs and calls
  std::map<std::string, Gaps> gaps_;  // by the output that they concern, or else under ""
};

}  // namespace

// Writers put fields in order, so a model opens with field 1, its small IR version.
bool looks_like_model(std::string_view start) {
  return start.size() >= 2 && start[0] == 0x08 && start[1] > 0 && start[1] < 64;
}

Model read_model(const Bytes& bytes, const std::string& folder, const std::string& target_folder) {
  const Opsets opsets = read_opsets(bytes.view, kOpsetImport);
  const std::string_view graph = bytes_of(bytes.view, kModelGraph);
  if (graph.empty() || opsets.empty()) {
    fail(ErrorKind::format, {"The file is truncated, or not an ONNX model: it has no ",
                             graph.empty() ? "graph." : "opset."});
  }
  GraphReader reader(bytes.view, TensorReader(bytes.owner, folder, target_folder));
  Model model;
  model.origin = "onnx";
  model.has_strict_types = true;
  model.graph = reader.graph(graph, {opsets, 0, "", {}, {}});
  // First, since a tensor that could not be read leaves a name undefined.
  const std::vector<std::string> gaps = reader.gaps_in(model);
  if (!gaps.empty()) ops::check_support(model.graph, gaps);
  for (const std::string_view entry : all_bytes_of(bytes.view, kMetadata)) {
    if (bytes_of(entry, kEntryKey) == kAnnotationsKey)
      model.annotations = Json::parse(bytes_of(entry, kEntryValue));
  }
  model.annotations.members();
  sort_and_check(model.graph);
  return model;
}

Model read_file(const Source& source) {
  const Bytes bytes = source.map_file();
  const std::string target = os::real_path(source.path).value_or(source.path);
  return read_model(bytes, os::folder_of(source.path), os::folder_of(target));
}

}  // namespace ferry::formats::onnx
