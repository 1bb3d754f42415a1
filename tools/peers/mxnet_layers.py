"""Families of MXNet operators, which between them use each translated setting.

Each takes an image of shape SMALL, and yields one output for each setting.
"""

from collections.abc import Callable, Iterator
from itertools import product

import mxnet as mx
from mxnet import sym

SMALL = (3, 4, 9, 11)
Outputs = Iterator[sym.Symbol]


def shrunk(x: sym.Symbol) -> sym.Symbol:
    """3 x 4 x 2 x 3, by a route that tells the importer nothing of its rank."""
    return sym.slice(x, (None, None, 1, 0), (None, None, 3, 6), (1, 1, 1, 2))


def poolings(x: sym.Symbol) -> Outputs:
    x = sym.slice_axis(x, 1, 0, 2)
    windows = [(2, 2, 0), (3, 2, 1), (2, 2, 1), (3, 3, 1), (2, 3, 1)]
    kinds = [("max", True), ("avg", True), ("avg", False), ("sum", True)]
    for (k, s, p), (kind, padded), rounding in product(
        windows, kinds, ["valid", "full"]
    ):
        yield sym.Pooling(
            x,
            kernel=(k, k),
            stride=(s, s),
            pad=(p, p),
            pool_type=kind,
            count_include_pad=padded,
            pooling_convention=rounding,
        )
    wide = {"kernel": (3, 2), "stride": (3, 4)}
    for p in [1, 2, 3]:
        yield sym.Pooling(x, pool_type="lp", p_value=p, **wide)
    for kind in ["max", "avg", "sum"]:
        yield sym.Pooling(x, kernel=(1, 1), global_pool=True, pool_type=kind)
    for kind in ["max", "avg"]:
        yield sym.Pooling_v1(x - 2, pool_type=kind, pad=(1, 1), **wide)
    yield sym.Pooling(x, kernel=(2, 5), stride=(1, 5), layout="NHWC")
    yield sym.Pooling(sym.reshape(x, (0, 0, -1)), kernel=9, stride=20)
    yield sym.Pooling(sym.expand_dims(x, 1), kernel=(2, 4, 4), stride=(1, 4, 4))
    yield sym.contrib.AdaptiveAvgPooling2D(x, 1)


def weighted(x: sym.Symbol) -> Outputs:
    y = sym.Convolution(x, kernel=(3, 2), stride=(3, 4), pad=(1, 0), num_filter=3)
    yield sym.Convolution(x, kernel=(3, 3), dilate=(3, 4), num_filter=2, no_bias=True)
    yield sym.Convolution(x, kernel=(7, 7), num_group=2, num_filter=6)
    yield sym.Convolution(x, kernel=(3, 3), num_group=4, num_filter=4, stride=(4, 4))
    yield sym.Convolution(sym.reshape(y, (0, 0, -1)), kernel=3, num_filter=2)
    yield sym.FullyConnected(sym.Dropout(y), num_hidden=2)
    x = shrunk(x)
    yield sym.FullyConnected(x, num_hidden=3, flatten=False)
    for z in [x, y]:
        yield sym.LeakyReLU(z, act_type="prelu")
        yield sym.BatchNorm(z)
        for axis in [1, 2, -1]:
            yield sym.BatchNorm(z, fix_gamma=False, eps=2e-5, axis=axis)
            yield sym.LayerNorm(z, axis=axis)
    yield sym.InstanceNorm(x)
    yield sym.GroupNorm(x, num_groups=2)
    yield sym.LRN(x, nsize=3, alpha=0.3)
    yield sym.LRN(x, nsize=3, alpha=0.3, beta=0.5, knorm=1)
    for mode in ["instance", "channel", "spatial"]:
        yield sym.L2Normalization(x, mode=mode)
    yield sym.Embedding(sym.floor(x * 2 + 2), input_dim=5, output_dim=2)


def resizing(whole: sym.Symbol) -> Outputs:
    x = shrunk(whole)
    spread = {"kernel": (3, 2), "stride": (2, 3), "num_filter": 2}
    yield sym.Deconvolution(x, **spread)
    yield sym.Deconvolution(x, pad=(1, 0), adj=(1, 2), no_bias=False, **spread)
    yield sym.Deconvolution(x, num_group=2, **spread)
    yield sym.Deconvolution(x, target_shape=(4, 5), **spread)
    large = sym.UpSampling(x, scale=2, sample_type="nearest")
    yield large
    for mode in ["concat", "sum"]:
        yield sym.UpSampling(
            large, x, scale=1, sample_type="nearest", multi_input_mode=mode
        )
    for scale in [2, 3]:
        weight = sym.var(f"up{scale}_weight")
        yield sym.UpSampling(
            x, weight, scale=scale, sample_type="bilinear", num_filter=4, num_args=2
        )
    yield sym.contrib.BilinearResize2D(x, height=5, width=4)
    yield sym.contrib.BilinearResize2D(x, scale_height=1.5, scale_width=2)
    yield sym.Crop(whole, h_w=(2, 3), offset=(4, 1))
    yield sym.Crop(whole, x, center_crop=True)
    yield sym.space_to_depth(large, 2)
    yield sym.depth_to_space(x, 2)


def dilated(x: sym.Symbol) -> Outputs:
    x = shrunk(x)
    for groups, stride in [(1, (1, 1)), (2, (2, 3)), (1, (3, 2))]:
        yield sym.Deconvolution(
            x,
            kernel=(3, 2),
            stride=stride,
            dilate=(2, 3),
            num_group=groups,
            num_filter=2,
        )


def recurrent(x: sym.Symbol) -> Outputs:
    steps = sym.swapaxes(sym.slice_axis(sym.max(x, 2), 2, 0, 5), 0, 1)  # 4 x 3 x 5
    modes = ["lstm", "gru", "rnn_tanh", "rnn_relu"]
    for mode, (layers, both) in product(modes, [(1, False), (2, True)]):
        yield from sym.RNN(
            steps,
            mode=mode,
            state_size=2,
            num_layers=layers,
            bidirectional=both,
            state_outputs=True,
        )
    first = sym.expand_dims(sym.slice_axis(sym.mean(steps, 0), 1, 0, 2), 0)
    yield sym.RNN(steps, state=first, mode="gru", state_size=2, num_layers=1)
    rows = sym.swapaxes(steps, 0, 1)
    yield mx.rnn.FusedRNNCell(2, 2, prefix="fused_").unroll(
        4, rows, merge_outputs=True
    )[0]
    yield mx.rnn.LSTMCell(2, prefix="cell_").unroll(4, rows, merge_outputs=True)[0]
    lengths = sym.argmax(sym.max(steps, 2), axis=0) + 1
    for op in [sym.SequenceLast, sym.SequenceMask, sym.SequenceReverse]:
        yield op(steps)
        yield op(steps, lengths, use_sequence_length=True)
    yield sym.SequenceLast(rows, lengths, use_sequence_length=True, axis=1)
    yield sym.SequenceMask(rows, lengths, use_sequence_length=True, axis=1, value=-2)


def activations(x: sym.Symbol) -> Outputs:
    x = shrunk(x) * 2
    for kind in ["relu", "sigmoid", "tanh", "softrelu", "softsign"]:
        yield sym.Activation(x, act_type=kind)
    for kind in ["leaky", "elu", "selu", "gelu"]:
        yield sym.LeakyReLU(x, act_type=kind)
    yield sym.LeakyReLU(x, act_type="elu", slope=1.5)
    yield sym.hard_sigmoid(x, alpha=0.3)
    yield sym.softmax(x, axis=1, temperature=2.0)
    yield from [sym.log_softmax(x), sym.softmin(x, axis=2)]
    yield from [sym.SoftmaxActivation(x, mode=m) for m in ["channel", "instance"]]
    yield sym.SoftmaxOutput(x)
    yield sym.SoftmaxOutput(x, multi_output=True)
    yield sym.SoftmaxOutput(x, preserve_shape=True)
    yield from [sym.LogisticRegressionOutput(x), sym.LinearRegressionOutput(x)]
    yield from [sym.MAERegressionOutput(x), sym.SVMOutput(sym.flatten(x))]


def arithmetic(x: sym.Symbol) -> Outputs:
    x = shrunk(x)
    positive = sym.abs(x) + 1
    halves = sym.floor(x * 3) / 2
    for name in [
        "arcsinh",
        "arctan",
        "cbrt",
        "cos",
        "cosh",
        "degrees",
        "erf",
        "exp",
        "expm1",
        "negative",
        "radians",
        "rcbrt",
        "reciprocal",
        "relu",
        "sigmoid",
        "sin",
        "sinh",
        "softsign",
        "square",
        "tanh",
        "BlockGrad",
        "identity",
        "zeros_like",
        "ones_like",
    ]:
        yield getattr(sym, name)(x)
    for name in ["arccosh", "log", "log10", "log1p", "log2", "rsqrt", "sqrt"]:
        yield getattr(sym, name)(positive)
    for name in ["arccos", "arcsin", "arctanh", "tan"]:
        yield getattr(sym, name)(sym.softsign(x))
    for name in [
        "ceil",
        "fix",
        "floor",
        "logical_not",
        "rint",
        "round",
        "sign",
        "trunc",
    ]:
        yield getattr(sym, name)(halves)
    yield from [2 - x, x - 2, 2 / positive, x / 2, x * x, x + x, x - positive]
    yield from [x / positive, positive**1.5, sym.power(2, x), positive**x]
    yield from [x % 0.7, x % -0.7, 2 % x, sym.hypot(x, 2), sym.hypot(x, positive)]
    yield from [sym.maximum(x, 0.1), sym.minimum(x, 0.1), sym.clip(x, -0.1, 0.2)]
    for other in [0.5, sym.flip(halves, 1)]:
        yield from [halves == other, halves != other, halves > other]
        yield from [halves >= other, halves < other, halves <= other]
    some = sym.slice(halves, (None, 0, None, 0), (None, 1, None, 1))
    for name in [
        "add",
        "sub",
        "mul",
        "maximum",
        "minimum",
        "mod",
        "hypot",
        "equal",
        "not_equal",
        "greater",
        "greater_equal",
        "lesser",
        "lesser_equal",
        "logical_and",
        "logical_or",
        "logical_xor",
    ]:
        yield getattr(sym, f"broadcast_{name}")(halves, some)
    yield from [sym.broadcast_div(some, positive), sym.broadcast_power(positive, some)]
    yield from [sym.add_n(x, x, positive), sym.contrib.div_sqrt_dim(x)]
    yield sym.cast(sym.cast(x * 3, "int32"), "float32")
    yield from [
        sym.where(halves, x, positive),
        sym.where(sym.relu(sym.sum(x, (1, 2, 3))), x, positive),
    ]
    matrix, cube = sym.flatten(x), sym.sum(x, 2)
    yield sym.dot(matrix, matrix, transpose_b=True)
    yield sym.dot(matrix, sym.sum(cube, 1), transpose_a=True)
    yield from [sym.dot(x, sym.transpose(cube)), sym.dot(cube, x, transpose_a=True)]
    yield sym.dot(x, cube, transpose_b=True)
    yield sym.batch_dot(cube, cube, transpose_a=True)
    yield sym.batch_dot(cube, cube, transpose_b=True)
    yield sym.linalg.gemm2(x, x, transpose_b=True, alpha=0.5)


def selections(x: sym.Symbol) -> Outputs:
    x = shrunk(x)
    positive = sym.abs(x) + 0.5
    for op in [sym.sum, sym.mean, sym.max, sym.min, sym.prod]:
        yield from [op(positive, axis=2), op(positive, axis=(1, -1), keepdims=True)]
        yield from [op(positive), op(positive, axis=(0, -2), exclude=True)]
    yield from [sym.nansum(sym.sqrt(x), axis=1), sym.nanprod(sym.sqrt(x), axis=1)]
    yield from [sym.norm(x), sym.norm(x, ord=1, axis=1), sym.norm(x, axis=(2, 3))]
    yield sym.sum(sym.sum(positive, axis=(1, 2, 3)), axis=0)
    for op in [sym.argmax, sym.argmin]:
        yield from [op(x, axis=1), op(x, axis=-1, keepdims=True)]
    yield sym.argmax_channel(sym.flatten(x))
    yield from [sym.sort(x, axis=1), sym.argsort(x, is_ascend=False), sym.topk(x)]
    yield from sym.topk(x, axis=1, k=2, ret_typ="both", is_ascend=True)
    indices = sym.floor(sym.max(x, axis=1) * 3) - 2
    for mode in ["clip", "wrap"]:
        yield sym.take(x, sym.arange(-2, 6, 3), axis=1, mode=mode)
        yield sym.pick(x, indices, axis=1, mode=mode)
    yield sym.pick(x, sym.argmax(x, axis=-1), keepdims=True)
    yield sym.one_hot(indices, 3, on_value=2, off_value=-1)


def shapes(whole: sym.Symbol) -> Outputs:
    x = shrunk(whole)
    codes = [
        (0, -1, 3),
        (-2,),
        (0, -2, 1),
        (-3, -2),
        (0, -4, 2, -1, -3),
        (-4, -1, 1, -2),
    ]
    yield from [sym.reshape(x, code) for code in codes]
    for code in [(-1, 0), (-2, -3), (0, -3, 0)]:
        yield sym.reshape(x, code, reverse=True)
    yield sym.Reshape(x, target_shape=(2, 0, 3))
    yield sym.Reshape(x, target_shape=(9, 0, 2), keep_highest=True)
    yield sym.reshape_like(x, sym.transpose(x))
    yield sym.reshape_like(x, sym.flatten(x), lhs_begin=1, rhs_begin=1)
    yield from [sym.transpose(x, (0, 2, 3, 1)), sym.swapaxes(x, 1, 2), sym.flatten(x)]
    yield sym.swapaxes(sym.reshape(x, (0, 0, -1)), 0, 2)
    for mode in ["constant", "edge", "reflect"]:
        widths = (0, 0, 0, 0, 1, 0, 2, 1)
        yield sym.pad(x, mode=mode, pad_width=widths, constant_value=0.5)
    yield sym.slice(x, (1, None, -1), (None, 0, None), (None, -2, -1))
    yield from [sym.slice_axis(x, -1, -2, None), sym.slice_axis(x, 1, 1, -1)]
    yield from [sym.slice_like(whole, x), sym.slice_like(whole, x, axes=(-1, 2))]
    yield from sym.split(x, 2)
    yield sym.split(x, 3, axis=-1, squeeze_axis=True)[1]
    yield from [sym.concat(x, x * 2, dim=-1), sym.stack(x, x * 2, axis=2)]
    thin = sym.slice_axis(x, 2, 0, 1)
    yield from [sym.expand_dims(x, -1), sym.squeeze(thin), sym.squeeze(thin, axis=2)]
    yield from [sym.tile(thin, (2, 2)), sym.tile(thin, (2, 1, 1, 1, 1))]
    yield from [sym.repeat(x, 2, axis=-1), sym.repeat(thin, 2), sym.flip(x, (1, 3))]
    yield from [sym.broadcast_to(thin, (0, 0, 2, 0)), sym.broadcast_like(thin, x)]
    yield sym.broadcast_axis(thin, axis=2, size=3)
    yield sym.broadcast_like(thin, x, lhs_axes=(2,), rhs_axes=(1,))
    yield sym.broadcast_add(
        x, sym.ones((1, 3)) + sym.full((1, 3), 2) + sym.zeros((1, 3))
    )


Families = list[Callable[[sym.Symbol], Outputs]]
MKLDNN_FAMILIES: Families = [dilated, recurrent]
PLAIN_FAMILIES: Families = [
    poolings,
    weighted,
    resizing,
    activations,
    arithmetic,
    selections,
    shapes,
]
