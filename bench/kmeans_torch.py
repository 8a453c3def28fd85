"""Times a k-means iteration in plain PyTorch and in gpufit, on one GPU, and prints a Markdown table.

The GPU kit runs this file alone, so it imports nothing from its folder. The data
is one Gaussian with no clusters, which gives gpufit the most near ties to settle.
PyTorch runs in float32, and again with TF32 products, whose labels are inexact.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

SHAPES = ((1_000_000, 64, 64), (500_000, 128, 1024), (250_000, 256, 4096))
ITERATIONS = 20
SCORES = 1 << 28  # distances held at once


def iterate(x: torch.Tensor, centres: torch.Tensor) -> torch.Tensor:
    squares = centres.square().sum(1)
    labels = torch.cat([torch.addmm(squares, part, centres.T, alpha=-2).argmin(1) for part in x.split(SCORES // len(centres))])
    sums = torch.zeros_like(centres).index_add_(0, labels, x)
    return sums / torch.bincount(labels, minlength=len(centres)).clamp(min=1)[:, None]


def time_torch(x: torch.Tensor, k: int, tf32: bool) -> float:
    """Return the seconds that an iteration takes, after the first."""
    torch.backends.cuda.matmul.allow_tf32 = tf32
    centres = iterate(x, x[:k])
    centres.sum().item()  # waits for the device
    start = time.perf_counter()
    for _ in range(ITERATIONS - 1):
        centres = iterate(x, centres)
    centres.sum().item()
    return (time.perf_counter() - start) / (ITERATIONS - 1)


def time_gpufit(binary: str, path: Path, rows: int, k: int, on_cpu: bool) -> float:
    device = ["--device", "cpu"] if on_cpu else ["--gpu-only"]
    command = [binary, "bench", "kmeans", str(path), "-k", str(k), "--iters", str(ITERATIONS), "--restarts", "1", "--json", *device]
    return rows / float(json.loads(subprocess.check_output(command))["runs"][-1]["rows_per_second"])


def main() -> None:
    p = argparse.ArgumentParser(description=__doc__)
    p.add_argument("gpufit", help="a binary with GPU support")
    p.add_argument("--rehearse", action="store_true", help="run small sizes on the CPU, to try the script")
    args = p.parse_args()
    print("| (N, d, K) | gpufit, ms | PyTorch, ms | speed-up | with TF32, ms | speed-up |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for rows, cols, k in ((5000, 16, 8),) if args.rehearse else SHAPES:
            x, path = np.random.default_rng(0).standard_normal((rows, cols), dtype=np.float32), Path(folder, "points.npy")
            np.save(path, x)
            ours = time_gpufit(args.gpufit, path, rows, k, args.rehearse)
            theirs = [time_torch(torch.from_numpy(x).to("cpu" if args.rehearse else "cuda"), k, tf32) for tf32 in (False, True)]
            cells = " | ".join(f"{1e3 * seconds:.3f} | {seconds / ours:.1f}x" for seconds in theirs)
            print(f"| {(rows, cols, k)} | {1e3 * ours:.3f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
