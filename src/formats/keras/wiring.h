// Which tensors each layer of a functional model is called with.
#pragma once

#include "formats/keras/call.h"

namespace ferry::formats::keras {

// An input or an output of a functional model.
struct Terminal {
  std::string name;  // its key, if they are a dictionary, and otherwise its layer's name
  const Layer* layer;
};

class Wiring {
 public:
  Wiring(const Layer& model, int version);

  std::vector<Terminal> inputs() const { return terminals(inputs_); }
  std::vector<Terminal> outputs() const { return terminals(outputs_); }

  // Calls the layers that the outputs depend on.
  Flows run(Network& net, const Flows& given, bool is_training) const;

 private:
  // One result of one call of a layer.
  struct Edge {
    size_t layer;
    int64_t call;
    int64_t result;
  };

  // Arguments, with a marker for each of the edges.
  struct Site {
    Arguments arguments;
    std::vector<Edge> edges;
  };

  Site read_site(const Json& node, const Layer& layer) const;
  Json marked(const Json& json, Site& site) const;
  Json mark_edge(const Json& edge, Site& site) const;
  void count_calls_from_zero(int version);
  std::vector<Terminal> terminals(const Site& site) const;

  const std::vector<Layer>& layers_;
  std::map<std::string, size_t> by_name_;
  std::vector<std::vector<Site>> sites_;  // by layer, then by call
  Site inputs_;
  Site outputs_;
};

}  // namespace ferry::formats::keras
