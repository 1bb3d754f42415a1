"""Write a small image, and then what torchvision's resizes and crops make of it."""

import sys
from pathlib import Path

import torch
from case_files import write_arrays
from torchvision.transforms.functional import center_crop, resize


def main() -> None:
    photo = torch.randint(256, (3, 17, 26), generator=torch.manual_seed(1)) / 255
    images = [
        photo,
        resize(photo, [5, 9]),
        center_crop(resize(photo, 8), 8),
        center_crop(resize(photo, 12), [7, 9]),
        resize(photo, [23, 11]),
    ]
    path = Path(sys.argv[1]) / "resized-photo.arrays"
    write_arrays(path, [image.numpy() for image in images])


if __name__ == "__main__":
    main()
