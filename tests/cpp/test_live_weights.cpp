// Layers whose weights are values, as they are in training, against the reference.
#include "support.h"

using namespace ferry;
using namespace ferry::test;

TEST_CASE("dense layers with live weights") {
  for (const Ints& size : {Ints{1, 1, 1}, {5, 7, 3}, {13, 33, 65}, {7, 1200, 19}}) {
    const int64_t m = size[0];
    const int64_t k = size[1];
    const int64_t n = size[2];
    CAPTURE(m, k, n);
    GraphBuilder g;
    const std::string x = g.input({m, k});
    const std::string w = g.input({n, k});
    const Attributes scaled{{"transB", Attribute::of_int(1)},
                            {"alpha", Attribute::of_real(0.5)},
                            {"beta", Attribute::of_real(2)}};
    const std::string gemm = g.node("Gemm", {x, w, g.input({n})}, scaled);
    check_fast_path(g, {g.node("Relu", {g.batch_norm(gemm, n)}),
                        g.node("MatMul", {g.input({2, m, k}), g.node("Transpose", {w})}),
                        g.node("Gemm", {x, g.weight({k, n}), g.input({1})}),
                        g.node("Gemm", {g.input({m, n}), x}, {{"transA", Attribute::of_int(1)}})});
  }
}

TEST_CASE("convolutions and their transposes with live weights") {
  struct Case {
    Shape input;
    Shape weights;
    int64_t stride, dilation, pad, groups;
  };
  for (const Case& c : {Case{{2, 3, 9, 8}, {21, 3, 5, 4}, 1, 1, 0, 1},
                        {{6, 19, 8, 12}, {35, 19, 3, 3}, 1, 1, 1, 1},  // by Winograd's method
                        {{2, 10, 9, 7}, {6, 5, 3, 2}, 2, 2, 1, 2},
                        {{1, 6, 7, 7}, {9, 2, 3, 3}, 1, 2, 2, 3},
                        {{2, 21, 8, 9}, {21, 1, 3, 3}, 2, 1, 1, 21},
                        {{1, 70, 23}, {3, 70, 5}, 3, 1, 2, 1},
                        {{2, 5, 6, 6}, {7, 5, 1, 1}, 2, 1, 0, 1},
                        {{1, 2, 5, 6, 5}, {3, 2, 2, 3, 2}, 2, 1, 1, 1}}) {
    CAPTURE(format_shape(c.input), format_shape(c.weights));
    const size_t axes = c.input.size() - 2;
    const Attributes settings{{"group", Attribute::of_int(c.groups)},
                              {"strides", Attribute::of_ints(Ints(axes, c.stride))},
                              {"dilations", Attribute::of_ints(Ints(axes, c.dilation))},
                              {"pads", Attribute::of_ints(Ints(2 * axes, c.pad))}};
    GraphBuilder g;
    const std::string w = g.input(c.weights);
    const std::string y =
        g.node("Relu", {g.node("Conv", {g.input(c.input), w, g.input({c.weights[0]})}, settings)});
    const std::string live = g.node("ConvTranspose", {y, w, g.input({c.input[1]})}, settings);
    const std::string fixed =
        g.batch_norm(g.node("ConvTranspose", {y, g.weight(c.weights)}, settings), c.input[1]);
    check_fast_path(g, {y, g.node("LeakyRelu", {g.node("Add", {live, fixed})})});
  }
}

TEST_CASE("live filters are read again for a patch that Winograd's method would spoil") {
  GraphBuilder g;
  const std::string x = g.input({4, 32, 12, 12});
  g.inputs[0].data<float>()[30] = NAN;
  const std::string w = g.input({32, 32, 3, 3});
  const Attributes padded{{"pads", Attribute::of_ints({1, 1, 1, 1})}};
  check_fast_path(g, {g.node("Conv", {x, w}, padded), g.node("ConvTranspose", {x, w}, padded)});
}

TEST_CASE("recurrent layers with live weights") {
  for (const auto& [op, gates] : {std::pair{"LSTM", 4}, {"GRU", 3}}) {
    const int64_t span = int64_t{gates} * 7;
    GraphBuilder g;
    check_fast_path(g, {g.node(op,
                               {g.input({3, 2, 5}), g.input({2, span, 5}), g.input({2, span, 7}),
                                g.input({2, 2 * span})},
                               {{"hidden_size", Attribute::of_int(7)},
                                {"direction", Attribute::of_string("bidirectional")}})});
  }
}
