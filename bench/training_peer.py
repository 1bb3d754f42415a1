"""Serves bench/training.R: trains one of the benchmark's networks in PyTorch.

With --export it only writes the networks, with their batch norms unfolded. Otherwise
it prints its version, and then the seconds of an epoch for each line on standard input.
"""

import argparse
import sys
import time
from pathlib import Path

import torch
from torch import nn


def export(name: str, folder: Path) -> None:
    from torch_models import RECIPES, settle

    build, shape = RECIPES[name]
    torch.manual_seed(1)
    network = build()
    with torch.no_grad():
        settle(network, shape)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 0.1
    torch.onnx.export(
        network,
        (torch.randn(2, *shape),),
        folder / f"{name}-unfolded.onnx",
        input_names=["input"],
        dynamic_axes={"input": {0: "n"}},
        do_constant_folding=False,
        dynamo=False,
    )
    torch.save((network, shape), folder / f"{name}-unfolded.pt")


def serve(args: argparse.Namespace) -> None:
    """Imports no more than training needs, since its memory is measured."""
    torch.set_num_threads(args.threads)
    path = args.folder / f"{args.names[0]}-unfolded.pt"
    network, shape = torch.load(path, weights_only=False)
    # The loss takes logits, as ferry's does.
    if isinstance(network, nn.Sequential) and isinstance(network[-1], nn.Softmax):
        network = network[:-1]
    x = torch.randn(args.rows, *shape)
    y = torch.randint(args.classes, (args.rows,))
    if args.channels_last:
        network = network.to(memory_format=torch.channels_last)
        x = x.contiguous(memory_format=torch.channels_last)
    network.train()
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)

    def train(order: torch.Tensor) -> None:
        for rows in order.split(args.batch):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(x[rows]), y[rows]).backward()
            optimizer.step()

    # Its first step makes the optimiser's state and chooses kernels.
    train(torch.arange(args.batch))
    print(f"PyTorch {torch.__version__}", flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        train(torch.randperm(args.rows))
        print(time.perf_counter() - start, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--export", action="store_true")
    for count in ["rows", "batch", "classes", "threads"]:
        parser.add_argument(f"--{count}", type=int)
    parser.add_argument("--channels-last", action="store_true")
    args = parser.parse_args()
    if args.export:
        for name in args.names:
            export(name, args.folder)
    else:
        serve(args)


if __name__ == "__main__":
    main()
