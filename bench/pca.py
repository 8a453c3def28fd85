"""Time whole PCA and LSA fits beside scikit-learn's randomised solver, at equal accuracy.

Both sides get the same float32 matrix and number of threads. The error of a set of components is
the share that they miss of the sum of squares which the exact ones capture, measured in float64.
scikit-learn runs at its defaults. gpufit runs the fewest iterations that leave no more error, or an
error under 1e-6, and then at its own defaults. Each time is the best of --repeats.
"""

import bisect
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import common
import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from threadpoolctl import threadpool_limits

Array = NDArray[np.floating]
# Below this, an error is float32's rounding.
EXACT = 1e-6


@dataclass
class Case:
    name: str
    model: str
    x: Any  # a NumPy array or a SciPy sparse matrix
    k: int


@dataclass
class Fit:
    seconds: float
    error: float
    iterations: int | None = None

    def cells(self) -> list[str]:
        steps = f", {self.iterations} iterations" if self.iterations else ""
        return [f"{self.seconds:.3f}{steps}", f"{self.error:.1e}"]


class Judge:
    """Measures components against the exact ones."""

    def __init__(self, case: Case) -> None:
        x = case.x.astype(np.float64)
        rows, cols = x.shape
        mean = np.asarray(x.mean(axis=0)).ravel() * (case.model == "pca")
        if scipy.sparse.issparse(x):
            self.scatter: Callable[[Array], Array] = lambda v: x.T @ (x @ v) - rows * np.multiply.outer(mean, mean @ v)
        else:
            gram = x.T @ x - rows * np.outer(mean, mean)
            self.scatter = lambda v: gram @ v
        with threadpool_limits(1):
            values = eigsh(LinearOperator((cols, cols), self.scatter, dtype=np.float64), case.k, tol=1e-6, return_eigenvectors=False)
        self.best = float(values.sum())

    def error(self, components: Array) -> float:
        basis = np.ascontiguousarray(components.T, dtype=np.float64)
        with threadpool_limits(1):  # so that no idle thread spins during the next timing
            captured = np.trace(np.linalg.inv(basis.T @ basis) @ basis.T @ self.scatter(basis))
        return max(1 - float(captured) / self.best, 0)


def decaying(rows: int, cols: int) -> Array:
    """Draw rows about a non-zero mean whose singular values fall as 1/√i, in random directions."""
    rng = np.random.default_rng(0)
    mixing = np.linalg.qr(rng.standard_normal((cols, cols)))[0] / np.sqrt(np.arange(1, cols + 1))[:, None]
    return np.asarray(rng.standard_normal((rows, cols), dtype=np.float32) @ mixing.astype(np.float32) + 0.1, dtype=np.float32)


def cases() -> Iterator[Case]:
    doc, word, count = np.loadtxt(common.DATA / "20ng" / "docword.train.txt.gz", skiprows=3, dtype=np.int32, unpack=True)
    text = TfidfTransformer().fit_transform(scipy.sparse.csr_matrix((count, (doc - 1, word - 1)))).astype(np.float32)
    yield Case("20 Newsgroups, TF-IDF", "lsa", text, 100)
    yield Case("20 Newsgroups, TF-IDF", "pca", text, 20)
    yield Case("dense 50,000 by 500", "pca", decaying(50_000, 500), 50)
    yield Case("dense 10,000 by 2,000", "pca", decaying(10_000, 2_000), 20)


def peer(case: Case, judge: Judge) -> Fit:
    if case.model == "lsa":
        model = TruncatedSVD(case.k, algorithm="randomized", random_state=0)
    else:  # Its randomised solver cannot centre a sparse matrix.
        model = PCA(case.k, svd_solver="arpack" if scipy.sparse.issparse(case.x) else "randomized", random_state=0)
    start = time.perf_counter()
    model.fit(case.x)
    return Fit(time.perf_counter() - start, judge.error(model.components_))


def ours(case: Case, judge: Judge, path: Path, *flags: object) -> Fit:
    model = path.with_name("model.gpufit")
    result = common.gpufit("fit", case.model, path, "-k", case.k, "--device", "cpu", *flags, "-o", model)
    with np.load(model) as members:
        return Fit(result["fit_seconds"], judge.error(members["components"]), result["iterations"])


def compare(case: Case, folder: Path, threads: int, repeats: int) -> None:
    judge, sparse = Judge(case), scipy.sparse.issparse(case.x)
    path = folder / ("x.npz" if sparse else "x.npy")
    if sparse:
        scipy.sparse.save_npz(path, case.x, compressed=False)
    else:
        np.save(path, case.x)

    def best(fits: Iterator[Fit]) -> Fit:
        return min(itertools.islice(fits, repeats), key=lambda fit: fit.seconds)

    def runs(*flags: object) -> Iterator[Fit]:
        while True:
            yield ours(case, judge, path, "--threads", threads, *flags)

    theirs, default = best(peer(case, judge) for _ in range(repeats)), best(runs())
    steps = bisect.bisect_left(range(20), True, lo=1, key=lambda n: next(runs("--iters", n)).error <= max(theirs.error, EXACT))
    equal = best(runs("--iters", steps))
    solver = " (ARPACK)" if sparse and case.model == "pca" else ""
    speedups = [f"{theirs.seconds / fit.seconds:.1f}x" for fit in (equal, default)]
    common.row(case.name, case.model + solver, case.k, *theirs.cells(), *equal.cells(), speedups[0], *default.cells(), speedups[1])


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    print(f"{args.threads} threads of {common.machine()}")
    sides = ["scikit-learn seconds", "Error", "gpufit at equal accuracy", "Error", "Speed-up", "gpufit by default", "Error", "Speed-up"]
    common.header(["Data", "Model", "K", *sides])
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(args.threads):
        for case in cases():
            compare(case, Path(folder), args.threads, args.repeats)


if __name__ == "__main__":
    main()
