#include "training/choice.h"

#include <algorithm>

namespace ferry::training {
namespace {

constexpr const char* kLayersRemedy = "Give `layers` names that `summary()` lists with parameters.";

void check_names(const Graph& graph, const std::vector<std::string>& names) {
  Names known;
  for_each_node(graph, [&](const Node& node) { known.insert(node.shown_name()); });
  for (const std::string& name : names) {
    if (known.count(name) == 0)
      fail(ErrorKind::input, {"No layer is named ", quote(name), "."}, kLayersRemedy);
  }
}

// A layer of trees or of codes after the last that can train is the real head.
bool blocks_head(const Graph& graph, const Learnt& learnt, const Obstacle& obstacle) {
  const auto head = std::find_if(learnt.weights.begin(), learnt.weights.end(),
                                 [&](const Weight& weight) { return is_in_head(learnt, weight); });
  for (auto node = graph.nodes.rbegin(); head != learnt.weights.end(); ++node) {
    if (node == graph.nodes.rend() || node->outputs[0] == head->product) return false;
    if (node->outputs == obstacle.node->outputs) break;
  }
  return true;
}

}  // namespace

bool is_in_head(const Learnt& learnt, const Weight& weight) {
  const auto last = std::find_if(learnt.weights.rbegin(), learnt.weights.rend(),
                                 [](const Weight& one) { return one.role == Role::kernel; });
  return last != learnt.weights.rend() && weight.product == last->product;
}

void refuse_obstacles(const std::vector<Obstacle>& obstacles) {
  if (obstacles.empty()) return;
  Error error(ErrorKind::unsupported, cat({"Layer ", obstacles[0].node->label(), " ",
                                           obstacles[0].reason, ", so it cannot be trained."}));
  if (obstacles.size() > 1)
    error.details.push_back(cat({"Nor can ", obstacles.size() - 1, " more."}));
  error.remedy = "Train a network whose weights are floats, or leave these out of `layers`.";
  throw std::move(error);
}

std::vector<Weight> choose_weights(const Graph& whole, const Learnt& learnt, const Aim& aim,
                                   bool has_new_head) {
  check_names(whole, aim.layers);
  const Names named(aim.layers.begin(), aim.layers.end());
  const auto is_named = [&](const std::string& layer) {
    return aim.scope == Aim::Scope::all || named.count(layer) > 0;
  };
  const bool takes_head = has_new_head || aim.scope == Aim::Scope::head;
  std::vector<Obstacle> obstacles;
  for (const Obstacle& obstacle : learnt.obstacles) {
    if (is_named(obstacle.node->shown_name()) ||
        (takes_head && blocks_head(whole, learnt, obstacle)))
      obstacles.push_back(obstacle);
  }
  refuse_obstacles(obstacles);
  std::vector<Weight> chosen;
  for (const Weight& weight : learnt.weights) {
    if (std::any_of(weight.layers.begin(), weight.layers.end(), is_named) ||
        (takes_head && !weight.product.empty() && is_in_head(learnt, weight)))
      chosen.push_back(weight);
  }
  if (std::any_of(chosen.begin(), chosen.end(),
                  [](const Weight& one) { return !one.is_statistic() && one.role != Role::held; }))
    return chosen;
  if (aim.scope == Aim::Scope::all) {
    fail(ErrorKind::input, {"The model has no weights to train."},
         "Use a model that has dense, convolutional or recurrent layers.");
  }
  fail(ErrorKind::input,
       {takes_head ? "The model has no dense layer." : "Those layers have no weights to train."},
       kLayersRemedy);
}

}  // namespace ferry::training
