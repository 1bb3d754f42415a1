"""Times ferry's engine and eager PyTorch on a GPU, alternately, both in float32.

Each goes from rows in ordinary host memory to results there. R and the worker's
channel are left out, since a GPU machine may have no R.
"""

import argparse
import statistics
import subprocess
import time
from pathlib import Path

import torch
from torch_models import RECIPES

WORKLOADS = [
    ("mlp", 100_000),
    ("lenet", 1_000),
    ("resnet18", 1),
    ("resnet18", 16),
    ("resnet50", 16),
    ("mobilenet-v2", 16),
    ("encoder", 8),
]


def time_both(
    command: list[str], name: str, rows: int, device: str, rounds: int
) -> tuple[float, float]:
    """Median seconds for ferry and for PyTorch, after as many rounds of warm-up."""
    build, shape = RECIPES[name]
    network = build().eval().to(device)
    given = torch.rand(rows, *shape)
    ours, theirs = [], []
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as timer:
        assert timer.stdin is not None and timer.stdout is not None
        for _ in range(2 * rounds):
            print(file=timer.stdin, flush=True)
            ours.append(float(timer.stdout.readline()))
            start = time.perf_counter()
            with torch.inference_mode():
                network(given.to(device)).cpu()
            theirs.append(time.perf_counter() - start)
    return statistics.median(ours[rounds:]), statistics.median(theirs[rounds:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timer", help="the ferry-gpu-timer program")
    parser.add_argument("plugin")
    parser.add_argument("folder", type=Path, help="of the exported models")
    parser.add_argument("--rehearse", action="store_true", help="without a GPU")
    args = parser.parse_args()

    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    device, rounds = ("cpu", 1) if args.rehearse else ("cuda", 20)
    where = "no GPU: a rehearsal" if args.rehearse else torch.cuda.get_device_name()
    print(f"PyTorch {torch.__version__} on {where}. Median ms of {rounds} rounds.")
    print(f"{'Model':13} {'Rows':>7} {'ferry':>9} {'PyTorch':>9} {'Speed':>6}")
    for name, wanted in WORKLOADS:
        rows = 1 if args.rehearse else wanted
        model = str(args.folder / f"{name}.onnx")
        command = [args.timer, args.plugin, model, str(rows)]
        ours, theirs = time_both(command, name, rows, device, rounds)
        times = f"{1000 * ours:9.2f} {1000 * theirs:9.2f} {theirs / ours:6.2f}"
        print(f"{name:13} {rows:7} {times}", flush=True)


if __name__ == "__main__":
    main()
