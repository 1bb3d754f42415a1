#include "training/checkpoint.h"

#include "core/crc32c.h"
#include "core/limits.h"
#include "core/progress.h"
#include "formats/safetensors.h"

namespace ferry::training {
namespace {

constexpr int64_t kCheckpointVersion = 1;
constexpr const char* kStartAgain = "Delete it to start again, or give `checkpoint` another path.";

std::string checksum_of(const std::string& state, const NamedTensors& tensors) {
  std::string facts = state;
  for (const auto& [name, tensor] : tensors) {
    facts += cat({"\n", name, "\n", formats::safetensors_name_of(tensor.dtype()),
                  Json(tensor.shape()).dump(), crc32c_text(formats::contents_of(tensor))});
    progress::beat();
  }
  return crc32c_text(facts);
}

Checkpoint read_contents(const Bytes& bytes, const Json& metadata) {
  Checkpoint checkpoint;
  checkpoint.tensors = formats::read_safetensors(bytes);
  const std::string& text = metadata.at("ferry.state").string();
  if (checksum_of(text, checkpoint.tensors) != metadata.at("ferry.crc32c").string())
    fail(ErrorKind::format, {"Its checksum does not match."});
  const Json state = Json::parse(text);
  checkpoint.settings = state.at("settings");
  checkpoint.seed = state.at("seed").integers();
  checkpoint.step = state.at("step").integer();
  checkpoint.record = state.at("record").string();
  if (checkpoint.step < 0 || checkpoint.step > limits::kElements)
    fail(ErrorKind::format, {"Its count of steps is impossible."});
  return checkpoint;
}

template <class Read>
auto unless_damaged(Read read) {
  try {
    return read();
  } catch (const Error& cause) {
    if (cause.kind != ErrorKind::format && cause.kind != ErrorKind::unsupported) throw;
    Error error(ErrorKind::format, "The checkpoint is damaged.");
    error.details = {cause.message};
    error.remedy = kStartAgain;
    throw std::move(error);
  }
}

}  // namespace

void write_checkpoint(const Checkpoint& checkpoint, const os::Descriptor& file) {
  const std::string state = Json::object({{"settings", checkpoint.settings},
                                          {"seed", checkpoint.seed},
                                          {"step", checkpoint.step},
                                          {"record", checkpoint.record}})
                                .dump();
  const std::string start = formats::safetensors_start(
      Json::object({{"ferry.checkpoint", std::to_string(kCheckpointVersion)},
                    {"ferry.crc32c", checksum_of(state, checkpoint.tensors)},
                    {"ferry.state", state}}),
      {checkpoint.tensors.begin(), checkpoint.tensors.end()});
  auto offset = static_cast<int64_t>(start.size());
  file.write_at(0, start);
  for (const auto& entry : checkpoint.tensors) {
    file.write_at(offset, formats::contents_of(entry.second));
    offset += entry.second.bytes();
    progress::beat();
  }
}

Checkpoint read_checkpoint(const Bytes& bytes) {
  const Json metadata = unless_damaged([&]() -> Json {
    ByteReader reader(bytes.view);
    if (!formats::looks_like_safetensors(bytes.view)) return {};
    const Json header = Json::parse(formats::take_safetensors_header(reader));
    return header["__metadata__"];
  });
  if (metadata.type() != Json::Type::object || !metadata["ferry.checkpoint"].is_string()) {
    fail(ErrorKind::format, {"The file that `checkpoint` names is not a checkpoint."},
         "Give `checkpoint` another path.");
  }
  const int64_t version = parse_integer(metadata["ferry.checkpoint"].string()).value_or(0);
  if (version > kCheckpointVersion) {
    fail(ErrorKind::format,
         {"The checkpoint has version ", version, ", which is newer than the version ",
          kCheckpointVersion, " that this ferry reads."},
         "Upgrade ferry to go on from it.");
  }
  return unless_damaged([&] {
    if (version < 1) fail(ErrorKind::format, {"It states no valid version."});
    return read_contents(bytes, metadata);
  });
}

void check_settings(const Checkpoint& checkpoint, const Json& settings) {
  for (const auto& [name, value] : settings.members()) {
    if (checkpoint.settings[name].dump() == value.dump()) continue;
    fail(ErrorKind::input,
         {"The checkpoint was made ", name == "model" ? "for another model" : "with another `",
          name == "model" ? "." : name + "`."},
         kStartAgain);
  }
}

}  // namespace ferry::training
