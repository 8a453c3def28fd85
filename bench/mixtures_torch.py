"""Times an EM iteration of a Gaussian mixture in plain PyTorch and in gpufit, on one GPU.

The GPU kit runs this file alone, so it imports nothing from its folder. Both sides
work to float32 accuracy, and both times include the update of the parameters.
"""

import argparse
import json
import math
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

# Rows, columns, clusters, covariance, and the spread of the centres: at 0.45 the clusters overlap.
CASES = (
    (200_000, 32, 32, "full", 2.0),
    (200_000, 32, 32, "full", 0.45),
    (200_000, 32, 32, "diagonal", 2.0),
    (200_000, 32, 32, "diagonal", 0.45),
    (500_000, 128, 1024, "diagonal", 2.0),
)
REHEARSAL = ((3000, 8, 4, "full", 2.0), (3000, 8, 4, "diagonal", 2.0))
ITERATIONS = 20
FLOOR = 1e-6

Parameters = tuple[torch.Tensor, torch.Tensor, torch.Tensor]  # weights, means, covariances


def full_step(x: torch.Tensor, parameters: Parameters) -> Parameters:
    weights, means, covariances = parameters
    identity = torch.eye(x.shape[1], device=x.device)
    factors = torch.linalg.solve_triangular(torch.linalg.cholesky(covariances), identity, upper=False)
    centred = x - means[:, None]
    bias = weights.log() + factors.diagonal(dim1=1, dim2=2).log().sum(1)
    r = (bias[:, None] - (centred @ factors.mT).square().sum(2) / 2).softmax(0)
    sizes = r.sum(1) + 1e-10
    shift = r @ x / sizes[:, None] - means
    scatter = (centred * r[:, :, None]).mT @ centred / sizes[:, None, None]
    return sizes / len(x), means + shift, scatter - shift[:, :, None] * shift[:, None] + FLOOR * identity


def diagonal_step(x: torch.Tensor, parameters: Parameters) -> Parameters:
    weights, means, variances = parameters
    squares = x.square()
    bias = weights.log() - (variances.log() + means.square() / variances).sum(1) / 2
    r = torch.addmm(torch.addmm(bias, x, (means / variances).T), squares, (1 / variances).T, alpha=-0.5).softmax(1)
    sizes = r.sum(0)[:, None] + 1e-10
    means = r.T @ x / sizes
    return sizes[:, 0] / len(x), means, (r.T @ squares / sizes - means.square()).clamp(min=0) + FLOOR


def time_torch(x: torch.Tensor, centres: torch.Tensor, covariance: str) -> float:
    """Return the seconds that an iteration takes, after the first."""
    k, cols = centres.shape
    step: Callable[[torch.Tensor, Parameters], Parameters] = full_step if covariance == "full" else diagonal_step
    unit = torch.eye(cols).repeat(k, 1, 1) if covariance == "full" else torch.ones(k, cols)
    parameters = step(x, (torch.full((k,), 1 / k, device=x.device), centres, unit.to(x.device)))
    parameters[0].sum().item()  # waits for the device
    start = time.perf_counter()
    for _ in range(ITERATIONS - 1):
        parameters = step(x, parameters)
    if not math.isclose(parameters[0].sum().item(), 1, rel_tol=1e-3):
        raise RuntimeError("PyTorch's fit diverged")
    return (time.perf_counter() - start) / (ITERATIONS - 1)


def time_gpufit(binary: str, path: Path, rows: int, flags: list[str]) -> float:
    command = [binary, "bench", "gmm", str(path), "--iters", str(ITERATIONS), "--restarts", "1", "--json", *flags]
    return rows / float(json.loads(subprocess.check_output(command))["runs"][-1]["rows_per_second"])


def main() -> None:
    p = argparse.ArgumentParser(description=__doc__)
    p.add_argument("gpufit", help="a binary with GPU support")
    p.add_argument("--rehearse", action="store_true", help="run small sizes on the CPU, to try the script")
    args = p.parse_args()
    device, flags = ("cpu", ["--device", "cpu"]) if args.rehearse else ("cuda", ["--gpu-only"])
    print("| (N, d, K) | covariance | spread | gpufit, ms | PyTorch, ms | speed-up |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for rows, cols, k, covariance, spread in REHEARSAL if args.rehearse else CASES:
            rng, path = np.random.default_rng(0), Path(folder, "points.npy")
            centres = spread * rng.standard_normal((k, cols), dtype=np.float32)
            x = centres[rng.integers(k, size=rows)] + rng.standard_normal((rows, cols), dtype=np.float32)
            np.save(path, x)
            ours = time_gpufit(args.gpufit, path, rows, ["-k", str(k), "--covariance", covariance, *flags])
            theirs = time_torch(torch.from_numpy(x).to(device), torch.from_numpy(centres).to(device), covariance)
            print(f"| {(rows, cols, k)} | {covariance} | {spread} | {1e3 * ours:.3f} | {1e3 * theirs:.3f} | {theirs / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
