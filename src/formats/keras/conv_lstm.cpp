// An LSTM whose products are convolutions. The inputs' are made for all steps at once, and a Scan
// does the rest. Its images have their channels second.
#include "formats/keras/recurrent.h"
#include "ops/operator.h"

namespace ferry::formats::keras::recurrent {
namespace {

// From the two states and one step's sums, to the new states and the step's result.
Graph step_graph(const Call& outer, const std::string& name, const Value& state,
                 const Value& sums) {
  Graph graph;
  Network net(graph, outer.net.release(), outer.net.trial_sizes());
  const Call cell(net, outer.layer, {});
  const auto input = [&](const char* role, const Value& like) {
    return net.add_input(cat({name, "/", role}), DType::f32, outer.net.shape_of(like));
  };
  const Value hidden = input("hidden", state);
  const Value memory = input("memory", state);
  const Value from_input = input("sums", sums);
  const Flows states = net.add_layer(name, cell.layer.kind, [&]() -> Flows {
    const int64_t filters = cell.size("filters");
    const Value kernel = convolution_kernel(cell, "recurrent_kernel", 1, {filters, 4 * filters});
    const Value all = net.step("Add", {convolve(cell, hidden, kernel, "", 1, true), from_input});
    // Keras's gates are input, forget, candidate and output.
    const auto gate = [&](int64_t i, const char* function) {
      return activate(cell, cell.as_image(net.slice(all, 1, i * filters, (i + 1) * filters)),
                      function);
    };
    const Flow kept = net.apply("Mul", {gate(1, "recurrent_activation"), cell.as_image(memory)});
    const Flow added = net.apply("Mul", {gate(0, "recurrent_activation"), gate(2, "activation")});
    const Flow next = net.apply("Add", {kept, added});
    return {net.apply("Mul", {gate(3, "recurrent_activation"), activate(cell, next)}), next};
  });
  for (const size_t i : {0, 1, 0})
    net.add_output(name + "/result", cell.channels_second(states[i]));
  return graph;
}

}  // namespace

Values sweep_images(const Call& cell, const Sweep& given) {
  Network& net = cell.net;
  if (!given.mask.empty()) cell.lack({"a mask"});
  if (!given.states.empty() && given.states.size() != 2) cell.lack({"other than two first states"});
  const auto rank = static_cast<int64_t>(cell.spatial_rank()) + 2;
  if (net.rank_of(given.steps) != rank + 1) ops::misfit({"It needs ", rank + 1, " axes."});
  const int64_t filters = cell.size("filters");
  const Value bias = cell.flag("use_bias", true) ? cell.weight("bias", 2, {4 * filters}) : "";
  const Value kernel = convolution_kernel(cell, "kernel", 0, {kOpenSize, 4 * filters});
  const Value images = cell.channels_second(join_steps(net, given.steps));
  const Value sums = part_steps(net, convolve(cell, images, kernel, bias, 1), given.steps);

  const Value first_sums = net.step("Gather", {sums, net.integer(0)}, with_axis(1));
  const Value zeros = net.filled_like(net.slice(first_sums, 1, 0, filters), 0, DType::f32);
  Values inputs{zeros, zeros, sums};
  for (size_t i = 0; i < given.states.size(); ++i)
    inputs[i] = cell.channels_second(given.states[i]);
  const Attributes attributes{
      {"body", Attribute::of_graph(step_graph(cell, sums + "/step", zeros, first_sums))},
      {"num_scan_inputs", Attribute::of_int(1)},
      {"scan_input_axes", Attribute::of_ints({1})},
      {"scan_output_axes", Attribute::of_ints({1})}};
  const Values made =
      net.step_like({zeros, zeros, net.slice(sums, 2, 0, filters)}, "Scan", inputs, attributes);
  const auto as_given = [&](const Value& image) { return net.plain(cell.as_image(image)); };
  const Value result = cell.flag("return_sequences")
                           ? part_steps(net, as_given(join_steps(net, made[2])), given.steps)
                           : as_given(made[0]);
  return {result, as_given(made[0]), as_given(made[1])};
}

}  // namespace ferry::formats::keras::recurrent
