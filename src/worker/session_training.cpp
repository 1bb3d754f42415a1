#include "worker/session.h"

namespace ferry::worker {

Json Session::train(const std::string& name, const Json& command) {
  if (name == "train_record") return read_record(command);
  if (name == "train_begin") {
    training_.reset();
    training_ = std::make_unique<Training>(command, model_, graph_, placer_->settings(),
                                           placer_->budget(), link_);
    return training_->outlook();
  }
  if (!training_) fail(ErrorKind::crash, {"No training has begun."});
  if (name != "train_texts") return training_->handle(name, command);
  std::vector<text::Encoding> texts = read_texts(command, false);
  const int64_t truncated = count_truncated(texts);
  training_->hold_texts(std::move(texts));
  return Json::object({{"truncated", truncated}});
}

}  // namespace ferry::worker
