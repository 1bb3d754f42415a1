// From a model and what the user asks for, to the graphs that train it.
#pragma once

#include "training/loss.h"
#include "training/stage.h"
#include "training/weights.h"

namespace ferry::training {

struct Aim {
  enum class Scope { all, head, named };

  std::vector<Shape> examples;
  std::vector<Shape> other_examples = {};  // of texts that may have another length
  bool takes_text = false;
  Target target = {};
  LossKind loss = LossKind::mse;
  std::string link = {};        // that the model states
  std::string output = {};      // "" for a classifier's scores, or else the first
  std::string last_layer = {};  // if the loss is taken there, and not at the output
  Scope scope = Scope::all;
  std::vector<std::string> layers = {};
  bool wants_new_head = false;
  bool resets = false;
  Ints seed = {0};
};

struct Course {
  Graph graph;  // the model's own, with any new head and fresh weights
  std::string output;
  bool has_new_head;
  Loss loss;

  std::optional<Stage> front;
  Stage back;  // with the loss

  std::vector<std::string> trained;  // weights of `graph` and of `back`
  std::vector<std::string> held;     // likewise; they make their batch norms train, and stay
  std::vector<std::string> layers;   // those that train
  std::string fingerprint;           // of the graph, and of the weights that were not drawn
};

// Gives an input error if the target or the layers do not suit the model, and an unsupported one
// for layers that cannot train.
Course make_course(const Model& model, const Aim& aim, int threads);

}  // namespace ferry::training
