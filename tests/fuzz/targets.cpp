#include "targets.h"

#include <algorithm>
#include <cstring>

#include "channel/channel.h"
#include "core/crc32c.h"
#include "cpu/cpu_backend.h"
#include "formats/ferry/ferry_file.h"
#include "formats/huggingface/reader.h"
#include "formats/mxnet/params.h"
#include "formats/mxnet/translation.h"
#include "formats/onnx/onnx_reader.h"
#include "formats/onnx/onnx_writer.h"
#include "formats/safetensors.h"
#include "harness.h"
#include "os/files.h"
#include "passes/exporting.h"
#include "passes/inspection.h"
#include "passes/simplify.h"
#include "passes/upgrade.h"
#include "runtime/batching.h"
#include "text/folder.h"
#include "text/regex.h"
#include "text/tokenizer.h"
#include "training/checkpoint.h"
#include "worker/describe.h"
#include "worker/example.h"

namespace ferry::fuzz {
namespace {

// Valid models may be slow or large. The guard deals with those; here they only waste time.
bool is_small(const passes::Program& program) {
  constexpr int64_t kMost = 1 << 13;
  for (const passes::Operation& operation : program.operations) {
    if (operation.node->has("kernel_shape") && ops::window_of(program.call(operation)).taps > 128)
      return false;
  }
  return std::all_of(program.values.begin(), program.values.end(), [](const passes::Value& value) {
    return value.tensor.count() <= kMost &&
           std::all_of(value.tensor.shape().begin(), value.tensor.shape().end(),
                       [](int64_t size) { return size <= kMost; });
  });
}

// Otherwise almost every mutation would stop at the checksum.
std::string with_right_checksum(std::string bytes) {
  constexpr size_t kChecksumAt = 48;
  uint64_t length = 0;
  if (bytes.size() < kChecksumAt + 8) return bytes;
  std::memcpy(&length, bytes.data(), 8);
  if (length > bytes.size() - 8) return bytes;
  bytes.replace(kChecksumAt, 8, "00000000");
  return bytes.replace(kChecksumAt, 8, crc32c_text(std::string_view(bytes).substr(0, 8 + length)));
}

}  // namespace

Bytes owned_copy(std::string_view bytes) {
  const auto tensor =
      std::make_shared<Tensor>(DType::u8, Shape{static_cast<int64_t>(bytes.size())});
  std::copy(bytes.begin(), bytes.end(), tensor->data());
  return {{tensor->data(), bytes.size()}, tensor};
}

// A valid loop may be endless, which only the guard can stop.
bool may_never_end(const Graph& graph) {
  bool has_loop = false;
  for_each_node(graph, [&](const Node& node) {
    has_loop = has_loop || ops::operator_of(node).kind == ops::Kind::repeats;
  });
  return has_loop;
}

void exercise(Model model) {
  passes::upgrade(model.graph);
  ops::check_support(model.graph);
  const formats::FerryLayout layout(model);
  const auto graph = std::make_shared<Graph>(passes::simplify(model.graph));
  worker::describe_model(model, *graph);
  std::vector<Shape> shapes;
  for (const Port& port : graph->inputs) {
    Shape& shape = shapes.emplace_back(port.shape.value_or(Shape{2, 4, 9, 11}));
    std::replace(shape.begin(), shape.end(), kOpenSize, int64_t{2});
  }
  std::vector<std::shared_ptr<runtime::Backend>> backends;
  backends.push_back(std::make_unique<cpu::CpuBackend>(*cpu::usable_kernels().front(), 1));
  const runtime::MemoryBudget budget{64 << 20, 0, [] { return os::kUnlimited; }};
  runtime::Engine fast(graph, std::move(backends), Precision::float32, budget);
  const passes::Program program = fast.plan(shapes)->program();
  if (!is_small(program)) return;
  formats::onnx::write_model(passes::for_export(model, shapes, false), "weights");
  if (may_never_end(*graph)) return;
  const std::vector<Tensor> inputs = worker::example_inputs(model, shapes);
  fast.run(inputs);
  runtime::Engine(graph, {}, Precision::float64, budget).run(inputs);
}

void ferry_file(std::string_view bytes) {
  const Bytes file = owned_copy(with_right_checksum(std::string(bytes)));
  allowing_errors([&] { formats::read_ferry(file); });
  allowing_errors([&] { exercise(formats::read_ferry(file, formats::Verify::header_only)); });
}

void onnx(std::string_view bytes) {
  allowing_errors([&] { exercise(formats::onnx::read_model(owned_copy(bytes), FERRY_FIXTURES)); });
}

void mxnet_params(std::string_view bytes) {
  allowing_errors([&] {
    for (const auto& array : formats::mxnet::read_params(owned_copy(bytes))) {
      // A sparse array may be vast. The worker weighs a model before it reads any of it.
      if (array.second.count() <= 1 << 20) array.second.to_reals();
    }
  });
}

void mxnet_symbol(std::string_view bytes) {
  static const NamedTensors params = formats::mxnet::read_params(
      os::map_whole(os::open_regular_file(FERRY_FIXTURES "/mxnet-weighted-0000.params")));
  allowing_errors([&] {
    exercise(
        formats::mxnet::import_symbol(formats::mxnet::read_symbol(owned_copy(bytes).view), params)
            .back());
  });
}

// Plays a worker that sends these bytes, a few at a time, to a parent that is streaming to it.
void channel(std::string_view bytes) {
  using ferry::channel::Channel;
  static const os::Pages shared(new char[Channel::kSharedBytes](), std::default_delete<char[]>());
  auto sockets = os::socket_pair();
  const os::Descriptor theirs = std::move(sockets.second);
  Channel parent(std::move(sockets.first), shared, ferry::channel::Side::parent);
  allowing_errors([&] {
    for (size_t piece = 1; !bytes.empty(); piece = piece * 5 % 61 + 1) {
      bytes.remove_prefix(os::send_some(theirs, bytes.substr(0, piece)).value_or(bytes.size()));
      parent.pump();
      const std::string_view arrived = parent.readable();
      if (piece % 3 == 0 && !arrived.empty())
        parent.consumed(static_cast<int64_t>(arrived.size()) - arrived.back());
      if (const auto message = piece % 2 == 0 ? parent.take_message() : std::nullopt)
        Json::parse(message->dump());
      const ferry::channel::Room room = parent.writable(8);
      if (room.bytes > 0) room.data[room.bytes - 1] = 0;
      parent.wrote(room.bytes);
    }
  });
}

// The bytes replace one file of a tiny folder. A word in them says which, so that a mutation stays
// with the folder that it came from.
void huggingface(std::string_view bytes) {
  using formats::huggingface::Folder;
  constexpr const char* kPlaces[][3] = {
      {"Processor", "vit-bare", "preprocessor_config.json"},
      {"weight_map", "bert-sharded", "model.safetensors.index.json"},
      {"linear.weight", "sentence-every-module", "2_Dense/model.safetensors"},
      {"data_offsets", "bert-old-names", "model.safetensors"},
      {"pooling_mode", "sentence-mean", "1_Pooling/config.json"},
      {"in_features", "sentence-every-module", "2_Dense/config.json"},
      {"idx", "sentence-every-module", "modules.json"},
      {"prompts", "sentence-mean", "config_sentence_transformers.json"},
      {"\"bert\"", "bert-sharded", "config.json"},
      {"distilbert", "distilbert-bfloat16", "config.json"},
      {"roberta", "roberta-regression", "config.json"},
      {"mpnet", "mpnet-score", "config.json"},
      {"dinov2", "dinov2-swiglu", "config.json"},
      {"resnet", "resnet", "config.json"},
      {"\"vit\"", "vit", "config.json"}};
  allowing_errors([&] {
    for (const auto& entry : formats::read_safetensors(owned_copy(bytes))) entry.second.to_reals();
  });
  for (const auto& place : kPlaces) {
    if (bytes.find(place[0]) == std::string_view::npos) continue;
    const Folder fixture = Folder::on_disk(cat({FERRY_FIXTURES, "/hub/", place[1]}));
    const Folder folder([&](const std::string& name) {
      return name == place[2] ? owned_copy(bytes) : fixture.read(name);
    });
    return allowing_errors([&] { exercise(formats::huggingface::build_model(folder)); });
  }
}

// The bytes stand for each of a folder's files in turn, and their last few for a text.
void tokenizer(std::string_view bytes) {
  const std::string tail =
      valid_utf8(bytes.substr(bytes.size() - std::min<size_t>(bytes.size(), 200)));
  for (const std::string_view fuzzed : {"tokenizer.json", "vocab.txt", "tokenizer_config.json"}) {
    const auto read = [&](const std::string& name) -> std::optional<Bytes> {
      if (name == fuzzed) return owned_copy(bytes);
      if (name == "vocab.txt") return owned_copy("[UNK]\n[CLS]\n[SEP]\na\n##a\n");
      return std::nullopt;
    };
    allowing_errors([&] {
      const Json annotation = text::annotation_of_folder(read, std::nullopt);
      const text::Tokenizer found(Json::parse(annotation.at("tokenizer").string()));
      found.encode({tail}, {1000});
      found.encode({"It's  <mask> e\xcc\x81\xe2\x84\xa2 \xea\xb0\x81\r\n[MASK] ahoy ", tail},
                   {20, true});
    });
  }
}

// The first line is a regular expression, and the rest a text to search.
void pattern(std::string_view bytes) {
  constexpr size_t kLongest = 200;
  const size_t end = std::min(bytes.find('\n'), bytes.size());
  const std::string subject = valid_utf8(bytes.substr(end, kLongest));
  allowing_errors([&] {
    const text::Regex regex = text::Regex::parse(owned_copy(bytes.substr(0, end)).view);
    text::Matcher matcher(regex);
    matcher.find(subject, 0);
    matcher.matches_all(subject);
  });
}

// A checksum guards the state, so the bytes are also put in a file that has the right one.
void checkpoint(std::string_view bytes) {
  const Json settings = Json::object({{"loss", "mse"}, {"model", "00000000"}});
  const auto read = [&](std::string_view file) {
    const training::Checkpoint found = training::read_checkpoint(owned_copy(file));
    for (const auto& entry : found.tensors) entry.second.to_reals();
    training::check_settings(found, settings);
  };
  allowing_errors([&] { read(bytes); });
  allowing_errors([&] {
    read(formats::safetensors_start(Json::object({{"ferry.checkpoint", "1"},
                                                  {"ferry.crc32c", crc32c_text(bytes)},
                                                  {"ferry.state", std::string(bytes)}}),
                                    {}));
  });
}

}  // namespace ferry::fuzz
