"""Write small images in each EXIF orientation, and what Pillow makes of them."""

import sys
from pathlib import Path

import numpy as np
from case_files import write_arrays
from PIL import ExifTags, Image, ImageOps


def exif_for(orientation: int) -> bytes:
    exif = Image.Exif()
    exif.endian = "<" if orientation % 2 == 1 else ">"
    exif[ExifTags.Base.Make] = "A maker, whose entry comes first"
    exif[ExifTags.Base.Orientation] = orientation
    return bytes(exif.tobytes())


def upright(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return ImageOps.exif_transpose(image)


def main() -> None:
    folder = Path(sys.argv[1]) / "turned"
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(1)
    expected = []
    for orientation in range(1, 9):
        # Each is 4 high and 6 wide once it is upright.
        size = (4, 6) if orientation < 5 else (6, 4)
        exif = exif_for(orientation)
        photo = Image.fromarray(random.integers(256, size=(*size, 3), dtype=np.uint8))
        deep = Image.fromarray(random.integers(65536, size=size, dtype=np.uint16))
        paths = [folder / f"{orientation}{end}" for end in ("a.jpg", "b.png", "c.png")]
        photo.save(paths[0], exif=exif, subsampling=0, optimize=True)
        photo.save(paths[1], exif=exif)
        deep.save(paths[2], exif=exif)
        for path in paths[:2]:
            expected.append(np.asarray(upright(path)).transpose(2, 0, 1) / 255)
        expected.append(np.stack([np.asarray(upright(paths[2])) / 65535] * 3))
    write_arrays(folder.with_suffix(".arrays"), [np.stack(expected)])


if __name__ == "__main__":
    main()
