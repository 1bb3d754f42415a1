"""Export seeded PyTorch networks to ONNX, with PyTorch's own answers."""

import argparse
from collections.abc import Callable
from pathlib import Path

import onnx
import torch
import torch_cnns
from case_files import write_case
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from torchvision import models

Recipe = tuple[Callable[[], nn.Module], tuple[int, ...]]


def mlp() -> nn.Module:
    return nn.Sequential(
        nn.Linear(100, 256),
        nn.ReLU(),
        nn.Linear(256, 256),
        nn.ReLU(),
        nn.Linear(256, 10),
        nn.Softmax(dim=1),
    )


def lenet() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 20, 5),
        nn.Tanh(),
        nn.MaxPool2d(2),
        nn.Conv2d(20, 50, 5),
        nn.Tanh(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(800, 500),
        nn.Tanh(),
        nn.Linear(500, 10),
        nn.Softmax(dim=1),
    )


def tiny_resnet() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 8, 7, stride=2, padding=3, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(3, stride=2, padding=1),
        models.resnet.BasicBlock(8, 8),
        models.mobilenetv2.InvertedResidual(8, 8, stride=1, expand_ratio=3),
        models.mobilenetv2.InvertedResidual(8, 12, stride=2, expand_ratio=3),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(12, 5),
    )


def encoder() -> nn.Module:
    # Built one by one, since nn.TransformerEncoder would copy one layer's weights.
    return nn.Sequential(
        *(
            nn.TransformerEncoderLayer(384, 12, 1536, 0, "gelu", batch_first=True)
            for _ in range(6)
        )
    )


def odd_widths() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(5, 37, 3),
        nn.ReLU(),
        nn.Conv2d(37, 51, 3, stride=2),
        nn.ReLU(),
        nn.Conv2d(51, 75, 3),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(75, 333),
        nn.ReLU(),
        nn.Linear(333, 7),
    )


class UNet(nn.Module):  # type: ignore[misc]
    """Goes up once by a transposed convolution, and once by interpolation."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(given, made, 3, padding=1),
                nn.ReLU(),
                nn.Conv2d(made, made, 3, padding=1),
                nn.ReLU(),
            )
            for given, made in [(3, 32), (32, 64), (64, 128), (128, 64), (96, 32)]
        )
        self.down = nn.MaxPool2d(2)
        self.spread = nn.ConvTranspose2d(128, 64, 2, stride=2)
        self.stretch = nn.Upsample(scale_factor=2, mode="bilinear")
        self.head = nn.Conv2d(32, 2, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        large = self.stages[0](x)
        medium = self.stages[1](self.down(large))
        x = self.stages[2](self.down(medium))
        x = self.stages[3](torch.cat([self.spread(x), medium], 1))
        return self.head(self.stages[4](torch.cat([self.stretch(x), large], 1)))


class NarrowUNet(nn.Module):  # type: ignore[misc]
    """Has odd widths under 32, and goes up by interpolation alone."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(nn.Conv2d(given, made, 3, padding=1), nn.ReLU())
            for given, made in [(3, 11), (11, 19), (19, 29), (48, 19), (30, 11)]
        )
        self.down = nn.MaxPool2d(2)
        self.up = nn.Upsample(scale_factor=2, mode="bilinear")
        self.head = nn.Conv2d(11, 3, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        large = self.stages[0](x)
        medium = self.stages[1](self.down(large))
        x = self.stages[2](self.down(medium))
        x = self.stages[3](torch.cat([self.up(x), medium], 1))
        return self.head(self.stages[4](torch.cat([self.up(x), large], 1)))


class Lstm(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.LSTM(64, 256, 2, batch_first=True)
        self.head = nn.Linear(256, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.layers(x)[0][:, -1])


PHOTO = (3, 224, 224)
RECIPES: dict[str, Recipe] = {
    "mlp": (mlp, (100,)),
    "lenet": (lenet, (1, 28, 28)),
    "tiny-resnet": (tiny_resnet, (3, 19, 23)),
    "resnet18": (models.resnet18, PHOTO),
    "resnet50": (models.resnet50, PHOTO),
    "resnext50": (models.resnext50_32x4d, PHOTO),
    "mobilenet-v2": (models.mobilenet_v2, PHOTO),
    "encoder": (encoder, (128, 384)),
    "mobilenet-v3": (models.mobilenet_v3_small, PHOTO),
}
USUAL = list(RECIPES)
RECIPES |= {
    "densenet121": (models.densenet121, PHOTO),
    "efficientnet-b0": (models.efficientnet_b0, PHOTO),
    "convnext-tiny": (lambda: models.convnext_tiny(layer_scale=0.5), PHOTO),
    "shufflenet-v2": (models.shufflenet_v2_x1_0, PHOTO),
    "unet": (UNet, (3, 128, 128)),
    "narrow-unet": (NarrowUNet, (3, 48, 48)),
    "lstm": (Lstm, (100, 64)),
    "odd-widths": (odd_widths, (5, 45, 51)),
    "vgg11": (torch_cnns.vgg, PHOTO),
    "googlenet": (torch_cnns.googlenet, PHOTO),
    "regnet-y": (models.regnet_y_400mf, PHOTO),
    "squeezenet": (models.squeezenet1_1, PHOTO),
    "deeplab": (torch_cnns.DeepLab, PHOTO),
    "detector": (torch_cnns.Detector, (3, 320, 320)),
    "local-response": (torch_cnns.local_response, PHOTO),
    "signals": (torch_cnns.signals, (12, 1000)),
    "volumes": (torch_cnns.volumes, (1, 32, 32, 32)),
    "generator": (torch_cnns.generator, (100, 1, 1)),
}


def settle(network: nn.Module, shape: tuple[int, ...]) -> None:
    """Gives batch norms real statistics and uneven gains.

    Left as initialised, they do nothing and the signal fades with depth, so
    that any engine would match on the last bias alone.
    """
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
            nn.init.uniform_(layer.weight, 0.5, 1.5)
            nn.init.normal_(layer.bias, 0, 0.2)
    network.train()(torch.randn(8, *shape))
    network.eval()


def drop_stack_traces(path: Path) -> None:
    """The exporter notes the source path of each node, which no fixture needs."""
    model = onnx.load(path, load_external_data=False)
    for node in model.graph.node:
        del node.metadata_props[:]
    path.write_bytes(model.SerializeToString())


def count_flops(network: nn.Module, shape: tuple[int, ...]) -> int:
    """In one example's products. The counter cannot see into fused kernels."""
    with (
        torch.backends.mkldnn.flags(enabled=False),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        network(torch.randn(1, *shape))
    return int(counter.get_total_flops())


def export(name: str, folder: Path, dynamo: bool, flops: bool) -> None:
    build, shape = RECIPES[name]
    torch.manual_seed(1)
    network = build()
    given = torch.randn(3, *shape)
    with torch.no_grad():
        settle(network, shape)
        answer = network(given)
    stem = f"{name}-dynamo" if dynamo else name
    torch.onnx.export(
        network,
        (given,),
        folder / f"{stem}.onnx",
        input_names=["input"],
        output_names=["output"],
        dynamo=dynamo,
        dynamic_shapes=({0: "batch"},) if dynamo else None,
        dynamic_axes=None if dynamo else {"input": {0: "n"}, "output": {0: "n"}},
        verbose=False,
    )
    if dynamo:
        drop_stack_traces(folder / f"{stem}.onnx")
    write_case(folder, stem, [given.numpy()], [answer.numpy()])
    if flops:
        (folder / f"{stem}.flops").write_text(f"{count_flops(network, shape)}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=USUAL)
    parser.add_argument("--dynamo", action="store_true", help="the newer exporter")
    parser.add_argument("--flops", action="store_true", help="also count arithmetic")
    args = parser.parse_args()
    # Its fused attention cannot be exported.
    torch.backends.mha.set_fastpath_enabled(False)
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.names:
        export(name, args.folder, args.dynamo, args.flops)


if __name__ == "__main__":
    main()
