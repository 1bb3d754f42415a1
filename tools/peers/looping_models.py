"""Write PyTorch exports that hold loops, sequences and functions."""

import sys
from pathlib import Path

import torch
from case_files import write_case
from torch import Tensor, nn
from torch.jit._script import script  # no longer public, but older files came from it


class Stacked(nn.Module):  # type: ignore[misc]
    """A cell in a scripted loop, whose states are kept in a list."""

    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Linear(5, 6)
        self.recall = nn.Linear(6, 6)

    def forward(self, x: Tensor) -> Tensor:
        state = torch.zeros(x.size(0), 6)
        states = []
        for step in range(x.size(1)):
            state = torch.tanh(self.read(x[:, step]) + self.recall(state))
            states.append(state)
        return torch.stack(states, 1)


class Unbound(nn.Module):  # type: ignore[misc]
    """It takes its steps from a list, and treats every other one differently."""

    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Linear(5, 5)

    def forward(self, x: Tensor) -> Tensor:
        steps = x.unbind(1)
        total = steps[0]
        for step in range(len(steps)):
            if step % 2 == 0:
                total = total + self.read(steps[step])
            else:
                total = total * torch.sigmoid(steps[step])
        return total


class Growing(nn.Module):  # type: ignore[misc]
    """What it carries is wider after each step."""

    def forward(self, x: Tensor) -> Tensor:
        made = x[:, 0]
        for step in range(x.size(1)):
            made = torch.cat([made, made.mean(1, keepdim=True) + x[:, step]], 1)
        return made


class Halving(nn.Module):  # type: ignore[misc]
    """Its loop ends when the data say so."""

    def forward(self, x: Tensor) -> Tensor:
        x = x * 100
        while bool(x.abs().max() > 1):
            x = torch.where(x.abs() > 1, x / 2, x)
        return x


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(1)
    given = torch.randn(3, 40, 5).clamp(-2, 2)
    models: list[nn.Module] = [Stacked(), Unbound(), Growing(), Halving()]
    for model in models:
        name = f"scripted-{type(model).__name__.lower()}"
        torch.onnx.export(
            script(model.eval()),
            (given,),
            folder / f"{name}.onnx",
            input_names=["x"],
            dynamic_axes={"x": {0: "examples", 1: "steps"}},
            dynamo=False,
        )
        write_case(folder, name, [given.numpy()], [model(given).detach().numpy()])

    # Each module is one of the model's own functions, and they nest.
    blocks = [
        nn.Sequential(nn.Linear(5, 5), nn.LeakyReLU(slope), nn.LayerNorm(5))
        for slope in [0.1, 0.4]
    ]
    model = nn.Sequential(*blocks).eval()
    torch.onnx.export(
        model,
        (given,),
        folder / "functions.onnx",
        input_names=["x"],
        dynamic_axes={"x": {0: "examples"}},
        export_modules_as_functions=True,
        dynamo=False,
    )
    write_case(folder, "functions", [given.numpy()], [model(given).detach().numpy()])


if __name__ == "__main__":
    main()
