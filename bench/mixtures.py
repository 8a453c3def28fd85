"""Time whole Gaussian mixture fits beside scikit-learn's, each from its own k-means start.

Both sides read the same float32 rows, use the same number of threads and stop by their own
default rule. The log-likelihood is the mean over the training rows. With --quality, compare
the default fits' log-likelihoods over several seeds on the small real data sets instead.
"""

import argparse
import statistics
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import common
import numpy as np
from numpy.typing import NDArray
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

Rows = NDArray[np.floating]
PEER_NAMES = {"full": "full", "tied": "tied", "diagonal": "diag", "spherical": "spherical"}
# The standard deviation of the centres' coordinates, where a cluster's are about 1.
SPREADS = {"separated": 2.0, "overlapping": 0.45}
REAL = {"iris": 3, "wine": 3, "digits": 10, "faithful": 2}


@dataclass
class Fit:
    seconds: float
    iterations: int
    log_likelihood: float

    def cells(self) -> list[str]:
        return [f"{self.seconds:.2f}", str(self.iterations), f"{self.log_likelihood:.4f}"]


def blobs(rows: int, cols: int, clusters: int, spread: float) -> Rows:
    """Draw rows from equally likely Gaussians, each with its own width in each column."""
    rng = np.random.default_rng(0)
    centres = spread * rng.standard_normal((clusters, cols))
    widths = rng.uniform(0.8, 1.2, (clusters, cols))
    labels = rng.integers(clusters, size=rows)
    return np.asarray(centres[labels] + widths[labels] * rng.standard_normal((rows, cols)), dtype=np.float32)


def ours(x: Rows, clusters: int, covariance: str, seed: int, threads: int) -> Fit:
    with tempfile.TemporaryDirectory() as folder:
        rows, model = Path(folder, "rows.npy"), Path(folder, "model.gpufit")
        np.save(rows, x)
        flags = ["-k", clusters, "--covariance", covariance, "--seed", seed, "--threads", threads, "--device", "cpu"]
        result = common.gpufit("fit", "gmm", rows, *flags, "-o", model)
    return Fit(result["fit_seconds"], result["iterations"], result["objective"])


def peer(x: Rows, clusters: int, covariance: str, seed: int, threads: int) -> Fit:
    model = GaussianMixture(clusters, covariance_type=PEER_NAMES[covariance], random_state=seed)
    with threadpool_limits(threads), warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        model.fit(x)
        return Fit(time.perf_counter() - start, model.n_iter_, model.score(x))


def speed(args: argparse.Namespace) -> None:
    print(f"{args.rows} rows, {args.cols} columns, {args.k} clusters; {args.threads} threads of {common.machine()}")
    sides = [f"{side} {what}" for side in ("gpufit", "scikit-learn") for what in ("seconds", "iterations", "log-likelihood")]
    common.header(["Clusters", "Covariance", *sides, "Speed-up"])
    for name, spread in SPREADS.items():
        x = blobs(args.rows, args.cols, args.k, spread)
        for covariance in args.covariance:
            a, b = (fit(x, args.k, covariance, args.seed, args.threads) for fit in (ours, peer))
            common.row(name, covariance, *a.cells(), *b.cells(), f"{b.seconds / a.seconds:.1f}x")


def quality(args: argparse.Namespace) -> None:
    common.header(["Data", "Clusters", "Covariance", "gpufit median", "gpufit worst", "scikit-learn median"])
    for name, clusters in REAL.items():
        x = np.loadtxt(common.DATA / "numeric" / f"{name}.csv.gz", delimiter=",", skiprows=1)
        x = x if name == "faithful" else x[:, :-1]
        for covariance in PEER_NAMES:
            a, b = ([fit(x, clusters, covariance, seed, args.threads).log_likelihood for seed in range(7)] for fit in (ours, peer))
            common.row(name, clusters, covariance, *(f"{v:.4f}" for v in (statistics.median(a), min(a), statistics.median(b))))


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--cols", type=int, default=32)
    parser.add_argument("-k", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--covariance", nargs="+", choices=list(PEER_NAMES), default=["full", "diagonal"])
    parser.add_argument("--quality", action="store_true")
    args = parser.parse_args()
    (quality if args.quality else speed)(args)


if __name__ == "__main__":
    main()
