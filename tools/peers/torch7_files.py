"""Write Lua values as Torch7's torch.save() does on a machine with a GPU."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# Whatever a Lua variable may hold.
Lua: TypeAlias = Any


@dataclass
class Module:
    name: str
    fields: dict[str, Lua]


def arrays_in(value: Lua) -> list[NDArray[np.float32]]:
    if isinstance(value, Module):
        return arrays_in(list(value.fields.values()))
    if isinstance(value, list):
        return [array for item in value for array in arrays_in(item)]
    return [value] if isinstance(value, np.ndarray) else []


class Writer:
    """All weights share one storage, as in training. A tuple is a LongStorage."""

    def __init__(self, root: Module) -> None:
        self.bytes = bytearray()
        self.count = 0
        self.storage = np.concatenate([array.ravel() for array in arrays_in(root)])
        self.storage_number = 0
        self.offset = 1
        self.value(root)

    def pack(self, layout: str, *values: float) -> None:
        self.bytes += struct.pack("<" + layout, *values)

    def text(self, text: str) -> None:
        self.pack("i", len(text))
        self.bytes += text.encode()

    def begin(self, tag: int, *texts: str) -> int:
        self.count += 1
        self.pack("ii", tag, self.count)
        for text in texts:
            self.text(text)
        return self.count

    def tensor(self, array: NDArray[np.float32]) -> None:
        self.begin(4, "V 1", "torch.CudaTensor")
        strides = [stride // array.itemsize for stride in array.strides]
        self.pack(
            f"i{2 * array.ndim + 1}q", array.ndim, *array.shape, *strides, self.offset
        )
        self.offset += array.size
        if self.storage_number > 0:
            self.pack("ii", 4, self.storage_number)
            return
        self.storage_number = self.begin(4, "V 1", "torch.CudaStorage")
        self.pack("q", self.storage.size)
        self.bytes += self.storage.astype("<f4").tobytes()

    def value(self, value: Lua) -> None:
        if isinstance(value, bool):
            self.pack("ii", 5, value)
        elif isinstance(value, (int, float)):
            self.pack("id", 1, value)
        elif isinstance(value, str):
            self.pack("i", 2)
            self.text(value)
        elif isinstance(value, tuple):
            self.begin(4, "V 1", "torch.LongStorage")
            self.pack(f"{len(value) + 1}q", len(value), *value)
        elif isinstance(value, np.ndarray):
            self.tensor(value)
        elif isinstance(value, Module):
            self.begin(4, "V 1", value.name)
            self.value(value.fields)
        else:
            entries = (
                value.items() if isinstance(value, dict) else list(enumerate(value, 1))
            )
            self.begin(3)
            self.pack("i", len(entries))
            for key, item in entries:
                self.value(key)
                self.value(item)


def save(path: Path, root: Module) -> None:
    path.write_bytes(Writer(root).bytes)
