"""Check .ferry files against docs/format.md, through Python's safetensors."""

import argparse
import json
from pathlib import Path

from safetensors import safe_open


def crc32c(data: bytes) -> str:
    table = []
    for crc in range(256):
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
        table.append(crc)
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ table[(crc ^ byte) & 0xFF]
    return f"{crc ^ 0xFFFFFFFF:08x}"


def check(path: Path) -> None:
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
        checksums = json.loads(metadata["ferry.tensor_crc32c"])
        assert sorted(checksums) == sorted(file.keys())
        for key, checksum in checksums.items():
            assert crc32c(file.get_tensor(key).tobytes()) == checksum, key
    weights = json.loads(metadata["ferry.model"])["graph"]["weights"]
    assert set(weights.values()) <= set(checksums)

    data = path.read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    assert crc32c(data[:48] + b"0" * 8 + data[56:end]) == data[48:56].decode()
    print(f"{path.name}: safetensors read {len(checksums)} tensors; checksums hold")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    for path in parser.parse_args().files:
        check(path)


if __name__ == "__main__":
    main()
