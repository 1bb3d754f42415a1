"""Keras's recurrent and attention layers, with masks and without."""

from keras_cases import Build, Case, Input, Keras, Tensor

SERIES = Input((6, 4))
GAPS = Input((6, 4), has_gaps=True)
WORDS = Input((None,), tokens=11, has_gaps=True)
STEPS = {"return_sequences": True}


def recurrent(k: Keras, x: Tensor) -> list[Tensor]:
    layers = k.layers
    cells = [layers.LSTMCell(3), layers.GRUCell(4), layers.SimpleRNNCell(2)]
    return [
        layers.SimpleRNN(3)(x),
        layers.SimpleRNN(3, "relu", use_bias=False, **STEPS)(x),
        layers.LSTM(3, return_state=True, **STEPS)(x),
        layers.LSTM(3, go_backwards=True, **STEPS)(x),
        layers.LSTM(3, "relu", "hard_sigmoid")(x),
        layers.LSTM(3, None, zero_output_for_mask=True)(x),
        layers.GRU(3, zero_output_for_mask=True, **STEPS)(x),
        layers.GRU(3, reset_after=False, go_backwards=True, unroll=bool(x.shape[1]))(x),
        layers.Bidirectional(layers.LSTM(3, return_state=True, **STEPS))(x),
        layers.Bidirectional(layers.GRU(3), "ave")(x),
        layers.Bidirectional(layers.SimpleRNN(3, **STEPS), None)(x),
        layers.Bidirectional(
            layers.LSTM(3), "mul", backward_layer=layers.GRU(3, go_backwards=True)
        )(x),
        layers.RNN(layers.GRUCell(3), **STEPS)(x),
        layers.RNN(cells, **STEPS)(x),
    ]


def masked(build: Build) -> Build:
    return lambda k, x: build(k, k.layers.Masking()(x))


def embedded(build: Build) -> Build:
    return lambda k, x: build(k, k.layers.Embedding(11, 4, mask_zero=True)(x))


def translation(k: Keras, source: Tensor, target: Tensor) -> list[Tensor]:
    layers = k.layers
    embed = layers.Embedding(11, 4, mask_zero=True)
    _, *states = layers.LSTM(3, return_state=True)(embed(source))
    y = layers.LSTM(3, **STEPS)(embed(target), initial_state=states)
    both = layers.Bidirectional(layers.GRU(3))(y, initial_state=states)
    return [layers.TimeDistributed(layers.Dense(5, activation="softmax"))(y), both]


def passing_masks(k: Keras, x: Tensor) -> list[Tensor]:
    """Which layers hand a mask on shows in a mean over the steps."""
    layers = k.layers
    other = layers.Masking()(layers.ReLU()(layers.Dense(1)(layers.Reshape((6, 4))(x))))
    other = layers.Dense(4)(other)
    unmasked = layers.Conv1D(4, 1)(x)
    inner = k.Sequential([k.Input((6, 4)), layers.Dense(3), layers.LSTM(2, **STEPS)])
    passed = [
        layers.Dropout(0.1)(layers.Dense(3)(x)),
        layers.LayerNormalization()(layers.BatchNormalization()(x)),
        layers.PReLU(shared_axes=[1])(layers.Activation("tanh")(x)),
        layers.SpatialDropout1D(0.1)(x),
        layers.Identity()(x),
        layers.Rescaling(2.0, 1.0)(x),
        layers.Normalization(mean=1.0, variance=2.0)(x),
        layers.TimeDistributed(layers.Dense(3))(x),
        layers.EinsumDense("abc,cd->abd", (6, 3), bias_axes="d")(x),
        layers.Add()([x, other]),
        layers.Add()([x, unmasked]),
        layers.Multiply()([x, other]),
        layers.Multiply()([x, unmasked]),
        layers.Concatenate()([x, other]),
        layers.Concatenate()([x, unmasked]),
        layers.Concatenate(axis=1)([x, other]),
        layers.Bidirectional(layers.GRU(2, **STEPS))(x),
        x + 1,
        inner(x),
    ]
    return [layers.GRU(2)(y) for y in passed] + [layers.GlobalAveragePooling1D()(x)]


def attention(k: Keras, x: Tensor) -> list[Tensor]:
    layers = k.layers

    def fresh() -> Tensor:
        return layers.Dense(4)(x)

    scores = {"return_attention_scores": True}
    outputs = [
        layers.MultiHeadAttention(2, 3)(fresh(), fresh()),
        layers.MultiHeadAttention(2, 3, 5, dropout=0.1)(fresh(), fresh(), fresh()),
        layers.MultiHeadAttention(3, 2, use_bias=False, output_shape=(2, 3))(
            fresh(), fresh(), use_causal_mask=True, **scores
        ),
        layers.Attention()([fresh(), fresh()], **scores),
        layers.Attention(use_scale=True)([fresh(), fresh()], use_causal_mask=True),
        layers.Attention(True, "concat")([fresh(), fresh(), fresh()]),
        layers.AdditiveAttention()([fresh(), fresh()]),
    ]
    if k.__name__ == "keras":
        outputs.append(layers.GroupQueryAttention(3, 4, 2)(fresh(), fresh()))
    return outputs


def transformer(k: Keras, x: Tensor) -> list[Tensor]:
    layers = k.layers
    for _ in range(2):
        x = layers.Add()([x, layers.MultiHeadAttention(2, 2)(x, x)])
        x = layers.LayerNormalization()(x)
        x = layers.Add()([x, layers.Dense(4)(layers.Dense(8, activation="gelu")(x))])
    return [x, layers.GlobalAveragePooling1D()(x)]


def given_masks(k: Keras, x: Tensor, pairs: Tensor) -> list[Tensor]:
    seen = pairs > 0
    return [
        k.layers.MultiHeadAttention(2, 3)(x, value=x, attention_mask=seen),
        k.layers.LSTM(3)(x, mask=seen[:, 0]),
        k.layers.Softmax()(pairs, mask=seen),
    ]


def frames(k: Keras, x: Tensor) -> list[Tensor]:
    layers = k.layers
    stack = [layers.Conv2D(2, 2), layers.BatchNormalization(), layers.Flatten()]
    inner = k.Sequential([k.Input(x.shape[2:]), *stack, layers.Dense(3)])
    return [
        layers.LSTM(2)(layers.TimeDistributed(inner)(x)),
        layers.TimeDistributed(layers.MaxPooling2D())(x),
        layers.MultiHeadAttention(2, 2)(x, x),
    ]


def video(k: Keras, x: Tensor) -> list[Tensor]:
    layer = k.layers.ConvLSTM2D
    y, *states = layer(3, 2, padding="same", return_state=True, **STEPS)(x)
    return [
        y,
        layer(3, 3, padding="same", activation="relu")(y, initial_state=states),
        layer(2, (2, 3), (2, 1), go_backwards=True, use_bias=False, **STEPS)(x),
        k.layers.Bidirectional(layer(2, 2))(x),
    ]


CASES = {
    "recurrent": Case([SERIES], recurrent),
    "recurrent-masking": Case([GAPS], masked(recurrent)),
    "recurrent-words": Case([WORDS], embedded(recurrent)),
    "translation": Case([WORDS, Input((4,), 11, True, "int32")], translation),
    "passing-masks": Case([GAPS], masked(passing_masks)),
    "attention": Case([SERIES], attention),
    "attention-words": Case([WORDS], embedded(attention)),
    "transformer": Case([WORDS], embedded(transformer)),
    "given-masks": Case([SERIES, Input((6, 6))], given_masks),
    "frames": Case([Input((None, 4, 5, 2))], frames),
    "video": Case([Input((None, 4, 5, 2))], video),
}
