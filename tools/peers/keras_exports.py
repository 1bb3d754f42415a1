"""Write Keras's usual models as ONNX files, with ONNX Runtime's answers."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from case_files import write_case
from numpy.typing import NDArray

os.environ["KERAS_BACKEND"] = "tensorflow"

import keras
from keras import layers

WORDS = 50


def tokens(steps: int | None, *parts: layers.Layer) -> keras.Model:
    """A model of token ids, of which 0 is padding."""
    first = [
        keras.Input((steps,), dtype="int32"),
        layers.Embedding(WORDS, 8, mask_zero=True),
    ]
    return keras.Sequential([*first, *parts])


def transformer() -> keras.Model:
    ids = keras.Input((12,), dtype="int32")
    x = layers.Embedding(WORDS, 8, mask_zero=True)(ids)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
    x = layers.GlobalAveragePooling1D()(layers.Dense(8, activation="gelu")(x))
    return keras.Model(ids, layers.Dense(3, activation="softmax")(x))


def encoder_decoder() -> keras.Model:
    series = keras.Input((7, 5))
    encoded, *states = layers.LSTM(4, return_state=True)(layers.Masking()(series))
    steps = layers.RepeatVector(3)(encoded)
    decoded = layers.LSTM(4, return_sequences=True)(steps, initial_state=states)
    return keras.Model(series, layers.TimeDistributed(layers.Dense(2))(decoded))


def models() -> dict[str, keras.Model]:
    return {
        "images": keras.Sequential(
            [
                keras.Input((20, 24, 3)),
                layers.Rescaling(2, -1),
                layers.Conv2D(8, 3, strides=2, padding="same", activation="relu"),
                layers.BatchNormalization(),
                layers.SeparableConv2D(6, 3, activation="swish"),
                layers.Conv2DTranspose(5, 3, strides=2),
                layers.MaxPooling2D(),
                layers.UpSampling2D(),
                layers.GlobalAveragePooling2D(),
                layers.Dense(4, activation="softmax"),
            ]
        ),
        "series": keras.Sequential(
            [
                keras.Input((7, 5)),
                layers.Conv1D(6, 2, padding="causal", activation="elu"),
                layers.LayerNormalization(),
                layers.Bidirectional(layers.LSTM(4, return_sequences=True)),
                layers.GRU(4),
                layers.Dense(2),
            ]
        ),
        "table": keras.Sequential(
            [
                keras.Input((6,)),
                layers.BatchNormalization(),
                layers.Dense(8, activation="gelu"),
                layers.Dropout(0.2),
                layers.Dense(1, activation="sigmoid"),
            ]
        ),
        "video": keras.Sequential(
            [keras.Input((4, 6, 6, 2)), layers.ConvLSTM2D(3, 3), layers.Flatten()]
        ),
        "masked-lstm": tokens(12, layers.LSTM(6), layers.Dense(2)),
        "masked-gru": tokens(None, layers.GRU(6, return_sequences=True)),
        "masked-rnn": tokens(12, layers.SimpleRNN(6, go_backwards=True)),
        "masked-both-ways": tokens(
            None,
            layers.Bidirectional(layers.LSTM(4, return_sequences=True)),
            layers.Bidirectional(layers.GRU(3)),
            layers.Dense(2, activation="softmax"),
        ),
        "transformer": transformer(),
        "encoder-decoder": encoder_decoder(),
    }


def examples_for(model: keras.Model) -> NDArray[Any]:
    """Three examples. Series and texts are padded at either end."""
    random = np.random.default_rng(1)
    shape = [3, *(size or 9 for size in model.input_shape[1:])]
    given: NDArray[Any]
    if model.inputs[0].dtype == "int32":
        given = random.integers(1, WORDS, shape).astype("int32")
    else:
        given = random.standard_normal(shape).astype("float32")
    given[0, 4:] = given[1, :2] = 0
    return given


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(1)
    for name, model in models().items():
        given = examples_for(model)
        answer = keras.ops.convert_to_numpy(model(given))
        path = folder / f"keras-{name}.onnx"
        model.export(path, format="onnx", verbose=False)
        try:
            session = onnxruntime.InferenceSession(path)
            answer = session.run(None, {session.get_inputs()[0].name: given})[0]
        except onnxruntime.capi.onnxruntime_pybind11_state.InvalidGraph:
            print(f"ONNX Runtime refuses {path.name}, so its answer is Keras's.")
        write_case(folder, path.stem, [given], [answer])


if __name__ == "__main__":
    main()
