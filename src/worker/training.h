// The commands that train the worker's model. docs/architecture.md lists their fields.
#pragma once

#include "worker/training_rows.h"

namespace ferry::worker {

class Training {
 public:
  // For `train_begin`. The model must outlive it, and `simplified` is its graph as it predicts.
  Training(const Json& command, const Model& model, const std::shared_ptr<const Graph>& simplified,
           Placer& placer, channel::Link& link);

  // The reply to that command.
  const Json& outlook() const { return outlook_; }

  void hold_texts(std::vector<text::Encoding> texts) { rows_->hold_texts(std::move(texts)); }

  // Any later command but `train_texts`.
  Json handle(const std::string& name, const Json& command);

 private:
  void resume(const std::string& path);
  Json take_steps(const Json& command);
  Json evaluate(const Json& command);
  void write_checkpoint(const Json& command) const;
  void save(const Json& command) const;

  const Model& model_;
  Json settings_;  // which a checkpoint must share
  Json outlook_ = Json::object();
  std::unique_ptr<training::Machine> machine_;
  std::unique_ptr<training::Trainer> trainer_;
  std::unique_ptr<TrainingRows> rows_;
};

// For `train_record`, which needs no training to have begun.
Json read_record(const Json& command);

}  // namespace ferry::worker
