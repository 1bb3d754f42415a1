#include "worker/session.h"

namespace ferry::worker {

Json Session::train(const std::string& name, const Json& command) {
  if (name == "train_record") return read_record(command);
  if (name == "train_texts") {
    std::vector<text::Encoding> texts = read_texts(command, false);
    const int64_t truncated = count_truncated(texts);
    begun_training().hold_texts(std::move(texts));
    return Json::object({{"truncated", truncated}});
  }
  try {
    if (name != "train_begin") return begun_training().handle(name, command);
    training_.reset();
    training_ = std::make_unique<Training>(command, model_, graph_, *placer_, link_);
    return training_->outlook();
  } catch (Error& error) {
    // A GPU's libraries take much of the host's memory, so the CPU alone may have enough.
    if (error.kind == ErrorKind::memory && placer_->uses_gpu()) error.on_gpu = true;
    throw;
  }
}

Training& Session::begun_training() const {
  if (!training_) fail(ErrorKind::crash, {"No training has begun."});
  return *training_;
}

}  // namespace ferry::worker
