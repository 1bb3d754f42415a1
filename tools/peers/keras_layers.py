"""Keras's layers across their settings. Each case has an output for each."""

import numpy as np
from keras_cases import Case, Input, Keras, Layer, Tensor

IMAGE = Input((9, 8, 4))
SERIES = Input((6, 4))
VOLUME = Input((5, 6, 4, 2))
TABLE = Input((6,))


def each(x: Tensor, *layers: Layer) -> list[Tensor]:
    return [layer(x) for layer in layers]


def activations(k: Keras, x: Tensor) -> list[Tensor]:
    names = "linear relu sigmoid tanh elu selu gelu mish softplus softsign swish"
    names += " exponential softmax hard_sigmoid leaky_relu relu6 log_softmax"
    if k.__name__ == "keras":
        names += " celu hard_silu hard_tanh hard_shrink soft_shrink tanh_shrink glu"
        names += " squareplus sparse_plus sparse_sigmoid log_sigmoid sparsemax"
    y = k.layers.Conv1D(6, 1)(x)
    return [k.layers.Activation(name)(y) for name in names.split()] + each(
        y,
        k.layers.ReLU(),
        k.layers.ReLU(1.5),
        k.layers.ReLU(negative_slope=0.1),
        k.layers.ReLU(2, 0.2, 0.5),
        k.layers.LeakyReLU(),
        k.layers.LeakyReLU(0.05),
        k.layers.ELU(0.7),
        k.layers.PReLU(),
        k.layers.PReLU(shared_axes=[1]),
        k.layers.Softmax(axis=1),
        k.layers.Dense(3, activation=k.layers.LeakyReLU(0.1)),
    )


def convolutions_1d(k: Keras, x: Tensor) -> list[Tensor]:
    layers = k.layers
    return each(
        x,
        layers.Conv1D(3, 3, padding="causal", dilation_rate=2, activation="relu"),
        layers.Conv1D(6, 2, padding="same", groups=2),
        layers.Conv1D(3, 3, 2, padding="same", use_bias=False),
        layers.DepthwiseConv1D(3, depth_multiplier=2),
        layers.SeparableConv1D(5, 3, 2, padding="same"),
        layers.Conv1DTranspose(3, 3, 2, padding="same"),
        layers.MaxPooling1D(),
        layers.AveragePooling1D(4, 3, padding="same"),
        layers.GlobalMaxPooling1D(),
        layers.GlobalAveragePooling1D(keepdims=True),
        layers.GlobalAveragePooling1D(data_format="channels_first"),
        layers.ZeroPadding1D((1, 2)),
        layers.Cropping1D((2, 1)),
        layers.UpSampling1D(3),
    )


def convolutions_2d(k: Keras, x: Tensor) -> list[Tensor]:
    layers = k.layers
    return each(
        x,
        layers.Conv2D(3, (3, 2), activation="softmax"),
        layers.Conv2D(3, 4, (2, 3), padding="same"),
        layers.Conv2D(3, 1, 3, padding="same"),
        layers.Conv2D(3, 3, padding="same", dilation_rate=(2, 3)),
        layers.DepthwiseConv2D(3, 2, padding="same"),
        layers.DepthwiseConv2D(2, depth_multiplier=3, use_bias=False),
        layers.SeparableConv2D(5, 3, depth_multiplier=2, activation="tanh"),
        layers.Conv2DTranspose(3, 3, 2),
        layers.Conv2DTranspose(3, (3, 4), 2, padding="same"),
        layers.Conv2DTranspose(3, 2, 3),
        layers.Conv2DTranspose(3, 2, 3, padding="same"),
        layers.Conv2DTranspose(3, (3, 4), 3, "same", output_padding=(1, 2)),
        layers.Conv2DTranspose(3, 3, 2, output_padding=1),
        layers.MaxPooling2D(3, 2, padding="same"),
        layers.AveragePooling2D((2, 3)),
        layers.AveragePooling2D(3, 1, padding="same"),
        layers.GlobalMaxPooling2D(keepdims=True),
        layers.GlobalAveragePooling2D(),
        layers.ZeroPadding2D(((0, 1), (2, 3))),
        layers.Cropping2D(((1, 0), (2, 1))),
        layers.UpSampling2D((2, 3)),
        layers.UpSampling2D((3, 2), interpolation="bilinear"),
    )


def convolutions_3d(k: Keras, x: Tensor) -> list[Tensor]:
    layers = k.layers
    return each(
        x,
        layers.Conv3D(3, (2, 3, 2), (2, 1, 1), padding="same"),
        layers.Conv3DTranspose(2, 3, 2, padding="same"),
        layers.MaxPooling3D(2, padding="same"),
        layers.AveragePooling3D(2),
        layers.GlobalAveragePooling3D(),
        layers.ZeroPadding3D(1),
        layers.Cropping3D((1, 0, 1)),
        layers.UpSampling3D((1, 2, 2)),
    )


def channels_first(k: Keras, x: Tensor) -> list[Tensor]:
    first = {"data_format": "channels_first"}
    # On a CPU, only Keras 3 convolves in this order.
    convolved = [k.layers.Conv2D(3, 2, **first)(x)] if k.__name__ == "keras" else []
    return convolved + each(
        x,
        k.layers.BatchNormalization(axis=1),
        k.layers.ZeroPadding2D((1, 2), **first),
        k.layers.UpSampling2D(2, **first),
        k.layers.GlobalMaxPooling2D(**first),
        k.layers.Flatten(**first),
    )


def normalizations(k: Keras, x: Tensor) -> list[Tensor]:
    layers = k.layers
    y = layers.Conv2D(4, 1)(x)
    adapted = layers.Normalization()
    adapted.build(y.shape)
    outputs = each(
        y,
        layers.BatchNormalization(),
        layers.BatchNormalization(scale=False, epsilon=0.1),
        layers.BatchNormalization(axis=2, center=False),
        layers.LayerNormalization(),
        layers.LayerNormalization(axis=[2, 3], scale=False),
        layers.LayerNormalization(axis=1, center=False),
        layers.GroupNormalization(2),
        layers.GroupNormalization(-1, center=False),
        layers.UnitNormalization(),
        layers.UnitNormalization([1, 2]),
        adapted,
        layers.Normalization(mean=[1.0, 2, 3, 4], variance=[4.0, 3, 2, 1]),
        layers.Normalization(None, mean=1.0, variance=4.0, invert=True),
        layers.Rescaling(0.5, -1),
        layers.Rescaling([1.0, 2, 3, 4]),
    )
    if k.__name__ == "keras":
        scaled = layers.LayerNormalization(rms_scaling=True)
        outputs += each(y, layers.RMSNormalization(), scaled)
    return outputs


def dense(k: Keras, x: Tensor) -> list[Tensor]:
    layers = k.layers
    flat = layers.BatchNormalization()(layers.Dense(5)(layers.Flatten()(x)))
    return [layers.RepeatVector(3)(flat)] + each(
        x,
        layers.Dense(3, use_bias=False),
        layers.EinsumDense("abc,cde->abde", (6, 2, 3), "relu", "de"),
        layers.EinsumDense("abc,bcd->ad", 3, bias_axes="d"),
        layers.EinsumDense("...x,xy->...y", 3),
        layers.EinsumDense("abc,bd->adc", (2, 4), bias_axes="d"),
        layers.Reshape((-1, 2, 3)),
        layers.Permute((2, 1)),
        layers.Dropout(0.5),
        layers.SpatialDropout1D(0.5),
        layers.GaussianNoise(1.0),
        layers.ActivityRegularization(0.1),
        layers.Identity(),
    )


def merging(k: Keras, x: Tensor, y: Tensor, z: Tensor) -> list[Tensor]:
    layers = k.layers
    planar = layers.Conv1D(4, 1)(x)
    return [
        layers.Add()([planar, y, x]),
        layers.Subtract()([y, planar]),
        layers.Multiply()([planar, z]),
        layers.Average()([x, y, planar]),
        layers.Maximum()([x, y]),
        layers.Minimum()([planar, y]),
        layers.Concatenate()([planar, y]),
        layers.Concatenate(axis=1)([y, planar]),
        layers.Dot(2)([x, y]),
        layers.Dot(1, normalize=True)([planar, y]),
        layers.Dot((2, 1))([x, z]),
        layers.Dot((1, 2))([z, x]),
        layers.Dot(-1, normalize=True)([z, layers.Dense(4)(z)]),
    ]


def images(k: Keras, x: Tensor) -> list[Tensor]:
    layers = k.layers
    return each(
        x,
        layers.Resizing(5, 13),
        layers.Resizing(4, 11, interpolation="nearest"),
        layers.Resizing(3, 6, crop_to_aspect_ratio=True),
        layers.CenterCrop(4, 5),
        layers.CenterCrop(12, 6),
        layers.RandomFlip(),
        layers.RandomRotation(0.2),
        layers.RandomZoom(0.2),
        layers.RandomTranslation(0.2, 0.2),
        layers.RandomContrast(0.2),
        layers.RandomBrightness(0.2),
    )


def encodings(k: Keras, ids: Tensor, one: Tensor, x: Tensor) -> list[Tensor]:
    layers = k.layers
    values = [7, 2, 4]
    return [
        layers.CategoryEncoding(9)(ids),
        layers.CategoryEncoding(9, "count")(ids),
        layers.CategoryEncoding(9, "one_hot")(one),
        layers.Discretization([-1.0, 0.0, 0.5])(x),
        layers.Discretization([-1.0, 0.0, 0.5], output_mode="multi_hot")(x),
        layers.IntegerLookup(vocabulary=values)(ids),
        layers.IntegerLookup(vocabulary=values, num_oov_indices=2, mask_token=0)(ids),
        layers.IntegerLookup(vocabulary=values, output_mode="one_hot")(one),
        layers.IntegerLookup(vocabulary=values, mask_token=0, output_mode="count")(ids),
    ]


def adapted_lookup(k: Keras, ids: Tensor) -> list[Tensor]:
    lookups = [k.layers.IntegerLookup(), k.layers.IntegerLookup(mask_token=0)]
    for lookup in lookups:
        lookup.adapt(np.array([5, 3, 3, 8, 1, 1, 1]))
    bins = k.layers.Discretization(num_bins=3)
    bins.adapt(np.arange(9.0))
    return each(ids, *lookups, bins)


def operators(_: Keras, x: Tensor, y: Tensor) -> list[Tensor]:
    return [
        x * 2 + 1,
        3 - x / 4,
        1 / (x * x + 1),
        -(x**2),
        abs(x - y),
        x * np.arange(4, dtype="float32"),
        x[:, 0],
        x[:, -1, 1:3],
        x[:, :, ::-2],
        x[:, None, :2],
    ]


def keras_operations(k: Keras, x: Tensor, y: Tensor) -> list[Tensor]:
    ops = k.ops
    return [
        *ops.split(x, 2, axis=-1),
        *ops.split(x, [1, 4], axis=1),
        x[..., 1:],
        ops.mean(x, axis=1),
        ops.sum(x, axis=(1, 2), keepdims=True),
        ops.max(x, axis=-1),
        ops.std(x, axis=1),
        ops.reshape(x, (-1, 3, 8)),
        ops.transpose(x, (0, 2, 1)),
        ops.matmul(x, ops.swapaxes(y, 1, 2)),
        ops.einsum("bij,bkj->bik", x, y),
        ops.squeeze(ops.expand_dims(x, 2), 2),
        ops.concatenate([x, y], 1),
        ops.stack([x, y], -1),
        ops.clip(x, -0.5, 0.2),
        ops.where(x > y, x, 0.5),
        ops.cast(ops.argmax(x, axis=1), "float32"),
        ops.sqrt(ops.square(x) + ops.exp(y)),
        ops.pad(x, ((0, 0), (1, 2), (0, 1)), constant_values=2),
        ops.tile(x, (1, 2, 1)),
        ops.repeat(x, 2, axis=1),
        ops.flip(x, 1),
        ops.take(x, [2, 0], axis=2),
        ops.normalize(x),
        ops.gelu(x),
        ops.leaky_relu(x),
        ops.hard_sigmoid(x),
        ops.softmax(x, axis=1),
        k.activations.relu(x, max_value=0.5),
        k.activations.gelu(x),
    ]


def tensorflow_operations(_: Keras, x: Tensor, y: Tensor) -> list[Tensor]:
    import tensorflow as tf

    return [
        *tf.split(x, 2, axis=-1),
        *tf.split(x, [1, 5], axis=1),
        tf.reduce_mean(x, axis=1),
        tf.reduce_sum(x, axis=[1, 2], keepdims=True),
        tf.math.reduce_std(x, axis=1),
        tf.reshape(x, (-1, 3, 8)),
        tf.reshape(x, (tf.shape(x)[0], -1)),
        tf.transpose(x, (0, 2, 1)),
        tf.matmul(x, y, transpose_b=True),
        tf.squeeze(tf.expand_dims(x, 2), 2),
        tf.concat([x, y], 1),
        tf.stack([x, y], -1),
        tf.clip_by_value(x, -0.5, 0.2),
        tf.where(x > y, x, 0.5),
        tf.cast(tf.argmax(x, axis=1), "float32"),
        tf.sqrt(tf.square(x) + tf.exp(y)),
        tf.pad(x, ((0, 0), (1, 2), (0, 1)), "REFLECT"),
        tf.tile(x, (1, 2, 1)),
        tf.gather(x, [2, 0], axis=2),
        tf.math.l2_normalize(x, axis=-1),
        tf.nn.gelu(x),
        tf.nn.relu6(x),
        tf.nn.leaky_relu(x),
        tf.nn.softmax(x, axis=1),
        tf.nn.depth_to_space(tf.expand_dims(x, 1), 2),
    ]


IDS = Input((5,), tokens=9, has_gaps=True, dtype="int64")

CASES = {
    "activations": Case([Input((6, 4), scale=2)], activations),
    "convolutions-1d": Case([SERIES], convolutions_1d),
    "convolutions-2d": Case([IMAGE], convolutions_2d),
    "convolutions-open": Case([Input((None, None, 4))], convolutions_2d),
    "convolutions-3d": Case([VOLUME], convolutions_3d),
    "channels-first": Case([IMAGE], channels_first),
    "normalizations": Case([IMAGE], normalizations),
    "dense": Case([SERIES], dense),
    "merging": Case([SERIES, SERIES, Input((4,))], merging),
    # Keras 3 cannot save augmentation in an .h5 file.
    "images": Case([Input((9, 8, 3))], images, formats=("keras",)),
    "encodings": Case([IDS, Input((1,), 9, dtype="int64"), TABLE], encodings),
    "adapted-lookup": Case([IDS], adapted_lookup, (3,), ("keras",)),
    "operators": Case([SERIES, SERIES], operators),
    "operations": Case([SERIES, SERIES], keras_operations, versions=(3,)),
    "tensorflow": Case([SERIES, SERIES], tensorflow_operations, versions=(2,)),
}
