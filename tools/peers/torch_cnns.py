"""More kinds of convolutional network, which torch_models.py exports."""

import torch
from torch import nn
from torchvision import models


def block(given: int, made: int, size: int = 1, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(given, made, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(made),
        nn.SiLU(),
    )


class SplitStage(nn.Module):  # type: ignore[misc]
    """Half of the channels go through a residual block, and all are joined."""

    def __init__(self, given: int, made: int) -> None:
        super().__init__()
        half = made // 2
        self.enter = block(given, made)
        self.inner = nn.Sequential(block(half, half, 3), block(half, half, 3))
        self.leave = block(3 * half, made)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        kept, used = self.enter(x).chunk(2, 1)
        return self.leave(torch.cat([kept, used, used + self.inner(used)], 1))


class Detector(nn.Module):  # type: ignore[misc]
    """As the small YOLO networks are built."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = block(3, 16, 3, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(
                block(width, 2 * width, 3, 2), SplitStage(2 * width, 2 * width)
            )
            for width in (16, 32, 64, 128)
        )
        self.pool = nn.MaxPool2d(5, 1, 2)
        self.narrow = block(256, 128)
        self.widen = block(512, 256)
        self.stretch = nn.Upsample(scale_factor=2)
        self.necks = nn.ModuleList([SplitStage(384, 128), SplitStage(192, 64)])
        self.heads = nn.ModuleList(
            nn.Sequential(block(width, 64, 3), nn.Conv2d(64, 85, 1))
            for width in (256, 128, 64)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        maps = [self.stem(x)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        pooled = [self.narrow(maps.pop())]
        for _ in range(3):
            pooled.append(self.pool(pooled[-1]))
        found = [self.widen(torch.cat(pooled, 1))]
        for neck in self.necks:
            found.append(neck(torch.cat([self.stretch(found[-1]), maps.pop()], 1)))
        boxes = [head(x).flatten(2) for head, x in zip(self.heads, found, strict=True)]
        return torch.cat(boxes, 2).sigmoid()


class DeepLab(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.network = models.segmentation.deeplabv3_mobilenet_v3_large(
            weights_backbone=None
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.network(x)["out"]


def local_response() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 96, 11, 4),
        nn.ReLU(),
        nn.LocalResponseNorm(5),
        nn.MaxPool2d(3, 2),
        nn.Conv2d(96, 256, 5, padding=2, groups=2),
        nn.ReLU(),
        nn.MaxPool2d(3, 2),
        nn.Flatten(),
        nn.Linear(256 * 12 * 12, 10),
    )


def vgg() -> nn.Module:
    """VGG-11 without its 400 MB dense layer."""
    features = models.vgg.make_layers(models.vgg.cfgs["A"], batch_norm=True)
    return nn.Sequential(features, nn.Flatten(), nn.Linear(512 * 7 * 7, 10))


def googlenet() -> nn.Module:
    return models.googlenet(aux_logits=False, init_weights=False)


def signals() -> nn.Module:
    layers: list[nn.Module] = [nn.Conv1d(12, 32, 15, 2, 7), nn.ReLU(), nn.MaxPool1d(2)]
    for given, made, dilation in [
        (32, 64, 1),
        (64, 64, 2),
        (64, 128, 4),
        (128, 128, 8),
    ]:
        layers += [nn.Conv1d(given, made, 5, 1, 2 * dilation, dilation), nn.ReLU()]
    layers += [nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(128, 5)]
    return nn.Sequential(*layers)


def volumes() -> nn.Module:
    return nn.Sequential(
        nn.Conv3d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool3d(2),
        nn.Conv3d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.Conv3d(32, 32, 3, padding=1, groups=32),
        nn.AvgPool3d(2),
        nn.Conv3d(32, 64, 3, padding=1),
        nn.ReLU(),
        nn.ConvTranspose3d(64, 16, 2, stride=2),
        nn.ReLU(),
        nn.Upsample(scale_factor=2, mode="trilinear"),
        nn.Conv3d(16, 2, 1),
    )


def generator() -> nn.Module:
    """Transposed convolutions: overlapping, grouped and depthwise."""
    return nn.Sequential(
        nn.ConvTranspose2d(100, 256, 4),
        nn.BatchNorm2d(256),
        nn.ReLU(),
        nn.ConvTranspose2d(256, 128, 4, 2, 1),
        nn.BatchNorm2d(128),
        nn.ReLU(),
        nn.ConvTranspose2d(128, 64, 4, 2, 1, groups=4),
        nn.ReLU(),
        nn.ConvTranspose2d(64, 64, 4, 2, 1, groups=64),
        nn.ConvTranspose2d(64, 3, 4, 2, 1),
        nn.Tanh(),
    )
