"""Writes seeded models from Keras 2 and 3, in both formats, with their answers.

Usage: keras_models.py FOLDER [PATTERN]
"""

import logging
import re
import sys
from pathlib import Path

import keras
import keras_layers
import keras_sequences
import tf_keras
from keras_cases import Case, Input, Keras, Model, Tensor, write

TABLE = Input((4,))


def block(k: Keras, name: str | None = None) -> Model:
    layers = [k.layers.Dense(4), k.layers.BatchNormalization(), k.layers.Dense(4)]
    return k.Sequential([k.Input((4,)), *layers], name=name)


def classifier(k: Keras) -> Model:
    layers = k.layers
    return k.Sequential(
        [
            k.Input((8, 8, 1), name="image"),
            layers.Rescaling(0.5),
            layers.Conv2D(3, 3, padding="same"),
            layers.BatchNormalization(),
            layers.ReLU(name="features"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dropout(0.5),
            layers.Dense(3, activation="softmax", name="kind"),
        ]
    )


def sentiment(k: Keras) -> Model:
    layers = k.layers
    words = k.Input((None,), dtype="int32", name="words")
    extra = k.Input((4,), name="extra")
    x = layers.Embedding(11, 3, mask_zero=True)(words)
    x = layers.Concatenate()([layers.Bidirectional(layers.LSTM(2))(x), extra])
    score = layers.Dense(1, activation="sigmoid", name="liked")(x * 2)
    return k.Model([words, extra], [score, layers.Dense(2, name="other")(x)])


def deferred(k: Keras) -> Model:
    return k.Sequential([k.layers.Dense(3, activation="relu"), k.layers.Dense(2)])


def nested(k: Keras, x: Tensor, y: Tensor) -> list[Tensor]:
    """Freezing a layer changes the order of the weights in an .h5 file."""
    twice, partly, frozen, inmost = (block(k) for _ in range(4))
    partly.layers[0].trainable = frozen.trainable = inmost.trainable = False
    a, b = k.Input((4,)), k.Input((4,))
    middle = k.Model([a, b], [inmost(k.layers.Dense(4)(a)), block(k)(b), a - b])
    ends = middle([twice(x), twice(y)])
    again = middle([partly(ends[0]), frozen(ends[1], training=False)])
    return [ends[2], *again]


def shared(k: Keras, x: Tensor) -> list[Tensor]:
    """A layer that two models share is stored once in a .keras file."""
    common = k.layers.Dense(4)
    first, second = (
        k.Sequential([k.Input((4,)), common, k.layers.Dense(4)]) for _ in range(2)
    )
    both = k.Sequential([k.Input((4,)), first, second])
    return [common(common(both(x))), k.layers.Dense(2)(x)]


def named(k: Keras) -> Model:
    inputs = {name: k.Input((4,), name=name) for name in ("b", "a")}
    x = k.layers.Subtract()([inputs["a"], k.layers.Dense(4)(inputs["b"])])
    inner = k.Model(inputs, {"z": k.layers.Dense(2)(x), "y": k.layers.Dense(3)(x)})
    a, b = k.Input((4,)), k.Input((4,))
    return k.Model([a, b], inner({"b": b, "a": a}))


def transfer(k: Keras) -> Model:
    layers = k.layers
    augment = k.Sequential([layers.RandomFlip(), layers.RandomRotation(0.1)])
    base = k.applications.MobileNet((64, 64, 3), 0.25, include_top=False, weights=None)
    for layer in base.layers[:40]:
        layer.trainable = False
    image = k.Input((64, 64, 3))
    x = k.applications.mobilenet.preprocess_input(augment(image))
    x = layers.GlobalAveragePooling2D()(base(x, training=False))
    return k.Model(image, layers.Dense(3)(x))


def application(name: str, scale: float = 1) -> Case:
    def build(k: Keras) -> Model:
        # Logits show an error that a softmax would shrink.
        make = getattr(k.applications, name)
        return make(weights=None, input_shape=(64, 64, 3), classifier_activation=None)

    return Case([Input((64, 64, 3), scale=scale)], build, whole=True, is_deep=True)


WORDS = Input((None,), tokens=11, has_gaps=True, dtype="int32")

FIXTURES = {
    "classifier": Case([Input((8, 8, 1))], classifier, whole=True),
    "sentiment": Case([WORDS, TABLE], sentiment, whole=True),
    "deferred": Case([TABLE], deferred, whole=True),
}

CASES = {
    **FIXTURES,
    "nested": Case([TABLE, TABLE], nested),
    "shared": Case([TABLE], shared),
    "named": Case([TABLE, TABLE], named, whole=True),
    **keras_layers.CASES,
    **keras_sequences.CASES,
    "transfer": Case(
        [Input((64, 64, 3), scale=100)], transfer, whole=True, is_deep=True
    ),
    "application-resnet50": application("ResNet50"),
    "application-mobilenet-v2": application("MobileNetV2"),
    "application-mobilenet-v3": application("MobileNetV3Small", 100),
    "application-efficientnet-b0": application("EfficientNetB0", 100),
}


def main(folder: Path, pattern: str) -> None:
    logging.disable(logging.WARNING)
    folder.mkdir(parents=True, exist_ok=True)
    for name, case in CASES.items():
        for version, module in ((2, tf_keras), (3, keras)):
            if version in case.versions and re.search(pattern, f"{name}-{version}"):
                write(folder, f"{name}-{version}", case, module)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else "")
