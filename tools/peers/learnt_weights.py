"""Fresh networks whose exports hide which of their numbers are weights.

Each is exported by both of PyTorch's exporters, and then trained there. With a
strong penalty, the answers show any constant that was taken for a weight, any
weight that was missed, and any that were wrongly tied or untied.
learnt_weights.R trains the exports in the same way.

Usage: learnt_weights.py FOLDER [NAME...]
"""

import sys
from collections.abc import Callable
from pathlib import Path

import torch
from case_files import write_case
from torch import Tensor, nn
from torch.nn import functional

ROWS, BATCH, CLASSES, WIDTH = 12, 4, 5, 8


class Standardized(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.shift = nn.Buffer(torch.randn(3, 1, 1))
        self.scale = nn.Buffer(torch.rand(3, 1, 1) + 0.5)

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.shift) * self.scale


def norms() -> nn.Module:
    return nn.Sequential(
        Standardized(),
        *(nn.Conv2d(3, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.GELU()),
        *(nn.Conv2d(4, 4, 1), nn.GroupNorm(4, 4), nn.PReLU(4)),
        *(nn.Conv2d(4, 4, 3, bias=False), nn.InstanceNorm2d(4), nn.SiLU()),
        *(nn.Flatten(), nn.Linear(64, 6), nn.LayerNorm(6), nn.Linear(6, CLASSES)),
    )


def batch_norms() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.BatchNorm2d(4)),
        *(nn.Conv2d(4, 4, 3), nn.ReLU(), nn.BatchNorm2d(4)),
        *(nn.Tanh(), nn.Flatten(), nn.Linear(16, CLASSES)),
    )


class Patches(nn.Module):  # type: ignore[misc]
    """A class token, learnt positions, and blocks with layer scales."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Conv2d(3, WIDTH, 3, 3)
        self.token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.places = nn.Parameter(torch.randn(1, 5, WIDTH))
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2))
        self.mixers = nn.ModuleList(
            nn.MultiheadAttention(WIDTH, 2, batch_first=True) for _ in range(2)
        )
        # The newer exporter leaves out a bias of zeros here.
        for name, weight in self.mixers.named_parameters():
            if name.endswith("out_proj.bias"):
                nn.init.normal_(weight)
        self.scales = nn.ParameterList(torch.full((WIDTH,), 0.5) for _ in range(2))
        self.head = nn.Linear(WIDTH, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        x = self.project(x).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(x.shape[0], -1, -1), x], 1) + self.places
        for norm, mixer, scale in zip(
            self.norms, self.mixers, self.scales, strict=True
        ):
            y = norm(x)
            x = x + scale * mixer(y, y, y, need_weights=False)[0]
        scores: Tensor = self.head(x[:, 0])
        return scores


class Words(nn.Module):  # type: ignore[misc]
    """Waves for positions, a mask, a layer used twice, and a tied output."""

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(CLASSES, WIDTH)
        self.kinds = nn.Embedding(CLASSES, WIDTH, padding_idx=1)
        angles = torch.arange(20.0)[:, None] * 0.1 ** torch.arange(WIDTH // 2)
        self.waves = nn.Buffer(torch.stack([angles.sin(), angles.cos()], 2).flatten(1))
        self.mask = nn.Buffer(torch.full((6, 6), -50.0).triu(1))
        self.twice = nn.Linear(WIDTH, WIDTH)

    def forward(self, ids: Tensor) -> Tensor:
        x = self.table(ids) + self.kinds(ids) + self.waves[: ids.shape[1]]
        x = (x @ x.transpose(1, 2) / 8 + self.mask).softmax(-1) @ x
        x = self.twice(self.twice(x).tanh())
        return functional.linear(x, self.table.weight).mean(1)


class Recurrent(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.LSTM(3, 4, batch_first=True, bidirectional=True)
        self.second = nn.GRU(8, 4, batch_first=True)
        self.head = nn.Linear(4, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        scores: Tensor = self.head(self.second(self.first(x)[0])[0][:, -1])
        return scores


def images() -> Tensor:
    return torch.randn(ROWS, 3, 6, 6)


RECIPES: dict[str, tuple[Callable[[], nn.Module], Callable[[], Tensor]]] = {
    "norms": (norms, images),
    "batch-norms": (batch_norms, images),
    "patches": (Patches, images),
    "words": (Words, lambda: torch.randint(CLASSES, (ROWS, 6))),
    "recurrent": (Recurrent, lambda: torch.randn(ROWS, 5, 3)),
}


def train(network: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    optimizer = torch.optim.SGD(network.parameters(), 0.1, 0.5, weight_decay=0.5)
    network.train()
    for rows, classes in zip(x.split(BATCH), y.split(BATCH), strict=True):
        optimizer.zero_grad()
        torch.autograd.backward(functional.cross_entropy(network(rows), classes))
        optimizer.step()
    answer: Tensor = network.eval()(x).detach()
    return answer


def write(folder: Path, name: str) -> None:
    torch.manual_seed(1)
    build, draw = RECIPES[name]
    network, x, y = build().eval(), draw(), torch.randint(CLASSES, (ROWS,))
    for stem, dynamo in (name, False), (f"{name}-dynamo", True):
        torch.onnx.export(
            network,
            (x[:BATCH],),
            folder / f"{stem}.onnx",
            input_names=["input"],
            opset_version=None if dynamo else 14,
            dynamo=dynamo,
            dynamic_shapes=({0: "batch"},) if dynamo else None,
            dynamic_axes=None if dynamo else {"input": {0: "n"}},
            external_data=False,
            verbose=False,
        )
    answer = train(network, x, y)
    for stem in name, f"{name}-dynamo":
        write_case(folder, stem, [x.numpy(), y.numpy()], [answer.numpy()])


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for recipe in sys.argv[2:] or RECIPES:
        write(Path(sys.argv[1]), recipe)
