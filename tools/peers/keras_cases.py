"""Saving a Keras model in both of its formats, with Keras's own answers."""

import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from case_files import write_case
from numpy.typing import NDArray

# Keras 2 and 3 each have their own classes for these.
Keras: TypeAlias = Any
Layer: TypeAlias = Any
Model: TypeAlias = Any
Tensor: TypeAlias = Any
Build: TypeAlias = Callable[..., Any]

ROWS = 5

# The size that is given to an axis which the model leaves open.
OPEN_SIZE = 7


@dataclass
class Input:
    """One example's shape, and what it holds."""

    shape: tuple[int | None, ...]
    # Integers from 0 up to this, of which zeros pad; otherwise floats.
    tokens: int | None = None
    has_gaps: bool = False
    dtype: str = "float32"
    scale: float = 1

    def sample(self, random: np.random.Generator) -> NDArray[Any]:
        shape = (ROWS, *(size or OPEN_SIZE for size in self.shape))
        if self.tokens is None:
            values = self.scale * random.normal(size=shape)
        else:
            values = random.integers(1, self.tokens, shape).astype(float)
        if self.has_gaps:
            # At the end, at the start, in the middle, and all but one step.
            values[0, -2:] = values[1, :2] = values[2, 1:3] = values[3, 1:] = 0
        return values.astype(self.dtype)


@dataclass
class Case:
    """`build` takes the Keras module, and then a tensor for each input.

    It gives the outputs. With `whole`, it takes no tensors and gives a model.
    """

    inputs: Sequence[Input]
    build: Build
    versions: tuple[int, ...] = (2, 3)
    formats: tuple[str, ...] = ("keras", "h5")
    whole: bool = False
    is_deep: bool = False


def randomise(model: Model, random: np.random.Generator) -> None:
    """Gives every weight a value that would show a mistake."""
    for weight in model.weights:
        shape, name = tuple(weight.shape), weight.name
        if "int" in str(weight.dtype):
            continue
        if "variance" in name or "gamma" in name:
            values = random.uniform(0.6, 1.4, shape)
        elif "embeddings" in name:
            values = random.normal(size=shape)
        elif len(shape) < 2:
            values = random.normal(0, 0.3, shape)
        else:
            depthwise = "depthwise" in name or "dw" in getattr(weight, "path", name)
            inputs = np.prod(shape[: -2 if depthwise else -1])
            values = random.normal(0, 1 / np.sqrt(inputs), shape)
        weight.assign(values.astype("float32"))
    for layer in model._flatten_layers():
        # It keeps a copy of its statistics.
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()


def calibrate(model: Model, data: Tensor) -> None:
    """Gives each batch norm the statistics of what reaches it.

    Otherwise the input fades out of a deep network, and mistakes with it.
    """

    def measuring(layer: Layer) -> Callable[..., Any]:
        usual = layer.call

        def call(x: Tensor, *arguments: object, **named: object) -> Tensor:
            channels = np.asarray(x).reshape(-1, x.shape[-1])
            layer.moving_mean.assign(channels.mean(0))
            layer.moving_variance.assign(channels.var(0) + 0.1 * channels.var())
            return usual(x, *arguments, **named)

        return call

    layers = [one for one in model._flatten_layers() if hasattr(one, "moving_mean")]
    for layer in layers:
        vars(layer)["call"] = measuring(layer)
    model(data, training=False)
    for layer in layers:
        del vars(layer)["call"]


def flattened(outputs: Tensor) -> list[NDArray[Any]]:
    if isinstance(outputs, dict):
        outputs = [outputs[key] for key in sorted(outputs)]
    if isinstance(outputs, list | tuple):
        return [array for part in outputs for array in flattened(part)]
    return [np.asarray(outputs)]


def write(folder: Path, name: str, case: Case, keras: Keras) -> None:
    random = np.random.default_rng(zlib.crc32(name.encode()))
    keras.backend.clear_session()
    if case.whole:
        model = case.build(keras)
    else:
        inputs = [keras.Input(one.shape, dtype=one.dtype) for one in case.inputs]
        outputs = case.build(keras, *inputs)
        model = keras.Model(inputs if len(inputs) > 1 else inputs[0], outputs)
    given = [one.sample(random) for one in case.inputs]
    data = given if len(given) > 1 else given[0]
    with warnings.catch_warnings(action="ignore"):
        if not model.built:
            model(data)
        randomise(model, random)
        if case.is_deep:
            calibrate(model, data)
        answers = flattened(model(data, training=False))
        if case.is_deep and answers[0].std(0).max() < 0.02 * abs(answers[0]).max():
            raise ValueError(f"The answers of {name} hardly depend on its input.")
        for extension in case.formats:
            model.save(folder / f"{name}.{extension}")
    write_case(folder, name, given, answers)
