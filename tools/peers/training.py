"""Export small networks, with what PyTorch makes of them in a few steps.

NAME.input has the examples and their outcomes. NAME.expected has the answers
before training, and then after each optimiser. training.R trains the same way.
"""

import argparse
import copy
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from case_files import write_case
from torch import Tensor, nn
from torch.nn import functional
from torch_models import drop_stack_traces
from torchvision import models

# tests/testthat/helper-training-cases.R has the same settings.
ROWS, BATCH, EPOCHS = 12, 5, 2
OPTIMIZERS: dict[str, Callable[[nn.Module], torch.optim.Optimizer]] = {
    "adamw": lambda net: torch.optim.AdamW(net.parameters(), 0.003),
    "sgd": lambda net: torch.optim.SGD(net.parameters(), 0.05, 0.9, weight_decay=0.01),
}


class Wired(nn.Module):  # type: ignore[misc]
    """Some layers, and a function that is given them and the input."""

    def __init__(self, run: Callable[..., Tensor], *layers: nn.Module) -> None:
        super().__init__()
        self.run, self.layers = run, nn.ModuleList(layers)

    def forward(self, x: Tensor) -> Tensor:
        return self.run(x, *self.layers)


def mlp() -> nn.Module:
    steps = [nn.ReLU(), nn.GELU("tanh"), nn.SiLU(), nn.PReLU(8), nn.ELU(), nn.Mish()]
    layers = [layer for step in steps for layer in (step, nn.Linear(8, 8))]
    return nn.Sequential(nn.Linear(6, 8), nn.LayerNorm(8), *layers, nn.Linear(8, 3))


def cnn() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, stride=2, padding=1, bias=False),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.Conv2d(4, 6, 3, padding=2, dilation=2, groups=2),
        nn.LeakyReLU(),
        nn.ConvTranspose2d(6, 4, 3, stride=2, output_padding=1, bias=False),
        nn.BatchNorm2d(4, momentum=0.3),
        nn.Hardswish(),
        nn.MaxPool2d(3, 2, 1),
        nn.AvgPool2d(2),
        nn.Flatten(),
        nn.Linear(16, 3),
    )


def resnet() -> nn.Module:
    block = models.mobilenetv2.InvertedResidual(8, 8, stride=1, expand_ratio=2)
    # Without a shift, the next batch norm would undo this one's scale.
    nn.init.normal_(block.conv[0][1].bias, 0, 0.5)
    return nn.Sequential(
        nn.Conv2d(2, 8, 3, padding=1),
        models.resnet.BasicBlock(8, 8),
        block,
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(8, 3),
    )


def unet() -> nn.Module:
    def run(x: Tensor, *stages: nn.Module) -> Tensor:
        large = stages[0](x)
        medium = stages[1](functional.max_pool2d(large, 2))
        small = stages[2](functional.avg_pool2d(medium, 2))
        x = torch.cat([stages[3](small), medium], 1)
        wide = [
            functional.interpolate(x, scale_factor=2, mode=mode)
            for mode in ("nearest", "bilinear", "bicubic")
        ]
        return stages[4](torch.cat([*wide, large], 1))

    return Wired(
        run,
        nn.Sequential(nn.Conv2d(2, 4, 3, 1, 1, padding_mode="reflect"), nn.ReLU()),
        nn.Sequential(nn.Conv2d(4, 4, 3, 1, 1), nn.GroupNorm(2, 4), nn.ReLU()),
        nn.Sequential(nn.Conv2d(4, 8, 3, 1, 1), nn.Tanh()),
        nn.ConvTranspose2d(8, 3, 2, stride=2),
        nn.Conv2d(25, 3, 1),
    )


def encoder() -> nn.Module:
    def run(x: Tensor, words: nn.Module, block: nn.Module, head: nn.Module) -> Tensor:
        states = block(words(x))
        return head(functional.normalize(states.mean(1)) + states[:, 0])

    block = nn.TransformerEncoderLayer(8, 2, 12, 0, "gelu", batch_first=True)
    # The newer exporter drops a bias of zeros, which then cannot train.
    nn.init.normal_(block.self_attn.out_proj.bias, 0, 0.1)
    return Wired(run, nn.Embedding(11, 8), block, nn.Linear(8, 3))


def embedding() -> nn.Module:
    """Its table is also the matrix of its last layer."""
    words, head = nn.Embedding(11, 4), nn.Linear(4, 11)
    head.weight = words.weight
    return Wired(lambda x, a, b, c: c(b(a(x)).amax(1)), words, nn.Linear(4, 4), head)


def recurrent(layer: nn.RNNBase) -> nn.Module:
    head = nn.Linear(layer.hidden_size * (1 + layer.bidirectional), 3)
    return Wired(lambda x, a, b: b(a(x)[0][:, -2]), layer, head)


def tokens() -> Tensor:
    return torch.randint(11, (ROWS, 5))


def numbers(*shape: int) -> Callable[[], Tensor]:
    return lambda: torch.randn(ROWS, *shape)


# Each with its examples, and whether it classifies.
NETWORKS: dict[str, tuple[Callable[[], nn.Module], Callable[[], Tensor], bool]] = {
    "mlp": (mlp, numbers(6), False),
    "cnn": (cnn, numbers(2, 7, 7), True),
    "resnet": (resnet, numbers(2, 6, 5), True),
    "unet": (unet, numbers(2, 8, 12), True),
    "encoder": (encoder, tokens, True),
    "embedding": (embedding, tokens, True),
    "lstm": (
        lambda: recurrent(nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True)),
        numbers(5, 3),
        True,
    ),
    "gru": (lambda: recurrent(nn.GRU(3, 5, 2, batch_first=True)), numbers(5, 3), False),
    "rnn": (
        lambda: recurrent(nn.RNN(3, 5, nonlinearity="relu", batch_first=True)),
        numbers(5, 3),
        False,
    ),
}


def train(network: nn.Module, optimizer: str, x: Tensor, y: Tensor) -> nn.Module:
    trained = copy.deepcopy(network).train()
    stepper = OPTIMIZERS[optimizer](trained)
    loss = functional.mse_loss if y.is_floating_point() else functional.cross_entropy
    for _ in range(EPOCHS):
        for rows, outcomes in zip(x.split(BATCH), y.split(BATCH), strict=True):
            stepper.zero_grad()
            loss(trained(rows), outcomes).backward()
            stepper.step()
    return trained.eval()


def save_weights(path: Path, network: nn.Module) -> None:
    """NaN marks a weight with no true gradient, such as the bias of attention's keys.

    Adam enlarges its rounding errors to whole steps.
    """
    weights = {name: x.numpy().copy() for name, x in network.state_dict().items()}
    for name, parameter in network.named_parameters():
        size = parameter.grad.abs().numpy()
        if "in_proj_bias" in name or size.max() < 1e-6:
            weights[name][size < 1e-6] = np.nan
    np.savez(path, **weights)


def export(network: nn.Module, x: Tensor, path: Path, exporter: str) -> None:
    """Both exporters would otherwise fold batch norm into the layer before it."""
    has_norm = any(isinstance(layer, nn.BatchNorm2d) for layer in network.modules())
    dynamo = exporter == "dynamo"
    torch.onnx.export(
        network,
        (x,),
        path,
        input_names=["input"],
        output_names=["output"],
        dynamo=dynamo,
        dynamic_shapes=({0: "batch"},) if dynamo else None,
        dynamic_axes=None if dynamo else {"input": {0: "n"}, "output": {0: "n"}},
        do_constant_folding=exporter == "folded" and not has_norm,
        optimize=not has_norm,
        external_data=False,
        verbose=False,
    )
    if dynamo:
        drop_stack_traces(path)


def write(name: str, folder: Path, exporters: list[str], has_weights: bool) -> None:
    build, examples, classifies = NETWORKS[name]
    torch.manual_seed(1)
    network, x = build().eval(), examples()
    before = network(x).detach()
    y = torch.randn(before.shape)
    if classifies:
        y = y.argmax(1) if y.ndim > 2 else torch.arange(ROWS) % y.shape[1]
    trained = {one: train(network, one, x, y) for one in OPTIMIZERS}
    answers = [before, *(one(x).detach() for one in trained.values())]
    for exporter in exporters:
        stem = f"{name}-{exporter}"
        export(network, x[:BATCH], folder / f"{stem}.onnx", exporter)
        write_case(folder, stem, [x.numpy(), y.numpy()], [a.numpy() for a in answers])
        for optimizer in OPTIMIZERS if has_weights else ():
            save_weights(folder / f"{stem}.{optimizer}.npz", trained[optimizer])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(NETWORKS))
    parser.add_argument("--fixtures", action="store_true", help="write as little")
    args = parser.parse_args()
    # Its fused attention cannot be exported.
    torch.backends.mha.set_fastpath_enabled(False)
    args.folder.mkdir(parents=True, exist_ok=True)
    exporters = ["folded"] if args.fixtures else ["folded", "unfolded", "dynamo"]
    for name in args.names:
        write(name, args.folder, exporters, not args.fixtures)


if __name__ == "__main__":
    main()
