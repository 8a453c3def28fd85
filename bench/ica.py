"""Time whole FastICA fits beside scikit-learn's, and compare the sources that they find.

Both sides get the same float32 mixtures of planted sources, the same number of threads and their
default tolerance, which gpufit applies more strictly. scikit-learn runs with its default whitening solver, svd,
and with the faster eigh. Each time is the median over --seeds random starts. The Amari index is 0 where
the planted sources are recovered exactly. Agreement is the least correlation between one of gpufit's
sources and its match among scikit-learn's. Deflation depends on its start, so it agrees less.
"""

import statistics
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import common
import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

Array = NDArray[np.floating]


@dataclass
class Case:
    rows: int
    cols: int
    k: int
    method: str = "symmetric"
    contrast: str = "logcosh"


@dataclass
class Fit:
    seconds: float
    iterations: int
    unmixing: Array


CASES = [
    Case(1_000_000, 4, 4),
    Case(200_000, 16, 16),
    Case(200_000, 16, 16, contrast="exp"),
    Case(200_000, 16, 16, contrast="cube"),
    Case(200_000, 16, 16, method="deflation"),
    Case(100_000, 64, 64),
    Case(20_000, 500, 20),
]


def planted(case: Case) -> tuple[Array, Array]:
    """Return mixtures of Laplace and uniform sources, and the mixing. Spare columns add noise."""
    rng = np.random.default_rng(0)
    sources = rng.laplace(scale=0.5**0.5, size=(case.rows, case.k))
    sources[:, 1::2] = rng.uniform(-(3**0.5), 3**0.5, size=(case.rows, case.k // 2))
    # Singular values from 1 to 10 are within reach of every solver in float32.
    axes, turn = (np.linalg.qr(rng.standard_normal((n, case.k)))[0] for n in (case.cols, case.k))
    mixing = axes * np.linspace(1, 10, case.k) @ turn
    x = (sources @ mixing.T + 1).astype(np.float32)
    if case.cols > case.k:
        x += 0.1 * rng.standard_normal(x.shape, dtype=np.float32)
    return x, mixing


def amari(unmixing: Array, mixing: Array) -> float:
    p = np.abs(unmixing @ mixing)
    return float(sum((p.sum(axis) / p.max(axis) - 1).sum() for axis in (0, 1)) / (2 * len(p) * (len(p) - 1)))


def agreement(x: Array, ours: Array, theirs: Array) -> float:
    head = x[:20_000]
    return float(np.abs(np.corrcoef(ours @ head.T, theirs @ head.T)[: len(ours), len(ours) :]).max(axis=1).min())


def fit_gpufit(case: Case, path: Path, seed: int, threads: int) -> Fit:
    model = path.with_suffix(".gpufit")
    flags = ["-k", case.k, "--method", case.method, "--contrast", case.contrast, "--seed", seed, "--threads", threads]
    result = common.gpufit("fit", "ica", path, "-o", model, "--device", "cpu", *flags)
    with np.load(model) as members:
        return Fit(result["fit_seconds"], result["iterations"], members["unmixing"])


def fit_sklearn(case: Case, x: Array, solver: str, seed: int, threads: int) -> Fit:
    algorithm = "parallel" if case.method == "symmetric" else case.method
    ica = FastICA(case.k, algorithm=algorithm, fun=case.contrast, whiten_solver=solver, random_state=seed)
    with threadpool_limits(threads):
        start = time.perf_counter()
        ica.fit(x)
        return Fit(time.perf_counter() - start, ica.n_iter_, ica.components_)


def median(fits: list[Fit]) -> Fit:
    middle = statistics.median_low(fit.seconds for fit in fits)
    return next(fit for fit in fits if fit.seconds == middle)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(f"{common.machine()}, {args.threads} threads. The target is a speed-up of 2.")
    sides = ["gpufit s", "scikit-learn s", "With eigh s", "Amari index, gpufit", "scikit-learn"]
    common.header(["Rows × columns, k", "Method", *sides, "Agreement", "Speed-up", "Over eigh"])
    seeds = range(args.seeds)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "mixtures.npy"
        for case in CASES:
            with threadpool_limits(1):  # so that no idle thread spins during the next timing
                x, mixing = planted(case)
            np.save(path, x)
            ours = median([fit_gpufit(case, path, seed, args.threads) for seed in seeds])
            theirs, tuned = (median([fit_sklearn(case, x, solver, seed, args.threads) for seed in seeds]) for solver in ("svd", "eigh"))
            cells = [f"{fit.seconds:.3f}, {fit.iterations} iterations" for fit in (ours, theirs, tuned)]
            cells += [f"{amari(fit.unmixing, mixing):.4f}" for fit in (ours, theirs)]
            shape = f"{case.rows:,} × {case.cols}, {case.k}"
            alike = agreement(x, ours.unmixing, theirs.unmixing)
            common.row(shape, f"{case.method}, {case.contrast}", *cells, f"{alike:.5f}", *(f"{fit.seconds / ours.seconds:.1f}" for fit in (theirs, tuned)))


if __name__ == "__main__":
    main()
