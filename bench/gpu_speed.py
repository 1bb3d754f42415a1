"""Times ferry's worker and eager PyTorch on a GPU, alternately.

Both go from rows in ordinary host memory to results there. ferry's are doubles in
R's layout, and cross its channel. PyTorch's are float32 in its own.

Against ferry's "single", PyTorch keeps its defaults, with which convolutions use
TF32. Against "tf32" its products do too, and against "half" its network is float16.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn
from torch_models import RECIPES, settle

# A model's rows in one call, or in one of STEPS batches.
WORKLOADS = {
    "predict": [
        ("resnet50", 64),
        ("mlp", 1_000_000),
        ("encoder", 64),
        ("resnet18", 1),
        ("resnet18", 64),
        ("mobilenet-v2", 64),
        ("lenet", 10_000),
        ("lstm", 256),
        ("unet", 16),
    ],
    "train": [("resnet18", 32), ("mlp", 256), ("lenet", 128), ("resnet50", 32)],
}
PRECISIONS = {"predict": ["single", "tf32", "half"], "train": ["single", "tf32"]}
STEPS = 8

Work = Callable[[], object]


def export(name: str, path: Path) -> nn.Module:
    """Batch norms stay layers of their own, so that both sides train them."""
    build, shape = RECIPES[name]
    torch.manual_seed(1)
    network = build()
    with torch.no_grad():
        settle(network, shape)
    # Its fused attention cannot be exported.
    torch.backends.mha.set_fastpath_enabled(False)
    torch.onnx.export(
        network,
        (torch.randn(2, *shape),),
        path,
        input_names=["input"],
        output_names=["output"],
        dynamo=False,
        do_constant_folding=not any(
            isinstance(layer, nn.BatchNorm2d) for layer in network.modules()
        ),
        dynamic_axes={"input": {0: "n"}, "output": {0: "n"}},
    )
    torch.backends.mha.set_fastpath_enabled(True)
    return network


def predicting(
    network: nn.Module, given: torch.Tensor, device: str, half: bool
) -> Work:
    dtype = torch.float16 if half else torch.float32
    network.eval().to(device, dtype)

    def work() -> object:
        with torch.inference_mode():
            return network(given.to(device).to(dtype)).float().cpu()

    return work


def training(network: nn.Module, given: torch.Tensor, batch: int, device: str) -> Work:
    # The loss takes in a final softmax, as ferry's does.
    if isinstance(network, nn.Sequential) and isinstance(network[-1], nn.Softmax):
        network = network[:-1]
    network.train().to(device)
    optimizer = torch.optim.AdamW(network.parameters(), lr=1e-4)
    classes = torch.arange(len(given)) % 2

    def work() -> object:
        total = torch.zeros((), device=device)
        for x, y in zip(given.split(batch), classes.split(batch), strict=True):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(network(x.to(device)), y.to(device))
            loss.backward()
            optimizer.step()
            total += loss.detach()
        return total.item()

    return work


def time_both(command: list[str], work: Work, rounds: int) -> list[float] | None:
    """Median seconds for ferry and PyTorch, after as many rounds of warm-up.

    None if ferry's timer failed, and said why.
    """
    ours, theirs = [], []
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as timer:
        assert timer.stdin is not None and timer.stdout is not None
        for _ in range(2 * rounds):
            try:
                timer.stdin.write(b"\n")
                ours.append(float(timer.stdout.readline()))
            except (BrokenPipeError, ValueError):
                return None
            start = time.perf_counter()
            work()
            theirs.append(time.perf_counter() - start)
    return [statistics.median(times[rounds:]) for times in (ours, theirs)]


def time_workload(
    args: argparse.Namespace, name: str, rows: int, precision: str, folder: Path
) -> list[float] | None:
    device, rounds, steps = ("cpu", 1, 1) if args.rehearse else ("cuda", 7, STEPS)
    path = folder / f"{name}.onnx"
    network = export(name, path)
    torch.set_float32_matmul_precision("high" if precision == "tf32" else "highest")
    sizes = [rows] if args.task == "predict" else [steps * rows, rows]
    given = torch.rand(sizes[0], *RECIPES[name][1])
    if args.task == "predict":
        work = predicting(network, given, device, precision == "half")
    else:
        work = training(network, given, rows, device)
    command = [args.timer, args.worker, str(path), precision, *map(str, sizes)]
    return time_both(command, work, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=list(WORKLOADS))
    parser.add_argument("timer", help="the ferry-gpu-timer program")
    parser.add_argument("worker", help="the ferry-worker program")
    parser.add_argument("--rehearse", action="store_true", help="without a GPU")
    args = parser.parse_args()

    workloads = WORKLOADS[args.task]
    if args.rehearse:
        # The emulator is slow, so it gets the smaller networks and two rows.
        smaller = ("mlp", "lenet", "resnet18", "lstm")
        workloads = [(name, 2) for name in dict(workloads) if name in smaller]
    where = "no GPU: a rehearsal" if args.rehearse else torch.cuda.get_device_name()
    unit = "a call" if args.task == "predict" else f"{STEPS} steps"
    print(f"PyTorch {torch.__version__} on {where}. Median ms for {unit}.")
    print("Model            Rows Precision     ferry   PyTorch  Speed")
    all_ran = True
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in workloads:
            for precision in PRECISIONS[args.task]:
                figures = "   failed"
                if times := time_workload(args, name, rows, precision, Path(folder)):
                    ours, theirs = (1000 * seconds for seconds in times)
                    figures = f"{ours:9.2f} {theirs:9.2f} {theirs / ours:6.2f}"
                all_ran = all_ran and times is not None
                print(f"{name:13} {rows:7} {precision:9} {figures}", flush=True)
    sys.exit(0 if all_ran else 1)


if __name__ == "__main__":
    main()
