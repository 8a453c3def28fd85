"""Time whole NMF fits beside scikit-learn's, on the same float32 matrix and number of threads.

KL: both run the same number of multiplicative updates from a random start.

Frobenius: each of scikit-learn's solvers runs with its defaults, and gpufit for the fewest
iterations that reach that solver's final loss. The two start from their own NNDSVD and can end in
different local minima. The last columns show where gpufit's own default fit ends.
"""

import json
import tempfile
import time
import warnings
import zipfile
from pathlib import Path
from typing import Any

import common
import numpy as np
from scipy import sparse
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfTransformer
from threadpoolctl import threadpool_limits

KL_ITERATIONS = 40


def newsgroups() -> Any:
    doc, word, count = np.loadtxt(common.DATA / "20ng" / "docword.train.txt.gz", skiprows=3, dtype=np.int32).T
    return sparse.csr_matrix((count.astype(np.float32), (doc - 1, word - 1)))


def planted(rows: int, cols: int, rank: int) -> Any:
    """Draw Poisson counts around a product of gamma factors."""
    rng = np.random.default_rng(0)
    return rng.poisson(rng.gamma(0.5, 1, (rows, rank)) @ rng.gamma(0.5, 1, (rank, cols))).astype(np.float32)


class Case:
    """A matrix and a rank, with the matrix saved for gpufit."""

    def __init__(self, name: str, x: Any, rank: int, folder: Path, threads: int) -> None:
        self.name, self.x, self.rank, self.threads = f"{name}, K = {rank}", x, rank, threads
        self.model = folder / "model.gpufit"
        self.input = folder / ("x.npz" if sparse.issparse(x) else "x.npy")
        if sparse.issparse(x):
            sparse.save_npz(self.input, x, compressed=False)
        else:
            np.save(self.input, x)

    def ours(self, *flags: object) -> dict[str, Any]:
        return common.gpufit("fit", "nmf", self.input, "-k", self.rank, "-o", self.model, "--device", "cpu", "--threads", self.threads, *flags)

    def theirs(self, **settings: object) -> tuple[float, int, float]:
        """Return the seconds, the iterations and the loss."""
        with threadpool_limits(self.threads):
            start = time.perf_counter()
            model = NMF(self.rank, random_state=0, **settings).fit(self.x)
            return time.perf_counter() - start, model.n_iter_, float(model.reconstruction_err_) ** 2 / 2

    def curve(self) -> list[dict[str, Any]]:
        """Return the last fit's objective at every tenth iteration."""
        with zipfile.ZipFile(self.model) as file:
            return list(json.loads(file.read("summary.json"))["curve"]["points"])

    def shortest(self, curve: list[dict[str, Any]], loss: float) -> dict[str, Any] | None:
        """Return the shortest fit that reaches a loss."""
        high = next((int(point["iteration"]) for point in curve if point["objective"] <= loss), None)
        if high is None:
            return None
        low = max(high - 10, 0)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self.ours("--iters", middle)["objective"] <= loss else (middle, high)
        return self.ours("--iters", high)


def kl(case: Case) -> None:
    common.header(["KL", "iterations", "scikit-learn, s", "loss", "gpufit, s", "loss", "ratio"])
    seconds, iterations, loss = case.theirs(solver="mu", beta_loss="kullback-leibler", init="random", max_iter=KL_ITERATIONS, tol=0)
    fit = case.ours("--loss", "kl", "--init", "random", "--iters", iterations)
    ours = fit["fit_seconds"]
    common.row(case.name, iterations, f"{seconds:.2f}", f"{loss:.6g}", f"{ours:.2f}", f"{fit['objective']:.6g}", f"{seconds / ours:.1f}x")


def frobenius(case: Case, solvers: tuple[str, ...] = ("cd", "mu")) -> None:
    default = case.ours()
    curve = case.curve()
    for solver in solvers:
        seconds, iterations, loss = case.theirs(solver=solver)
        fit = case.shortest(curve, loss)
        ours = [f"{fit['fit_seconds']:.2f}", fit["iterations"], f"{seconds / fit['fit_seconds']:.1f}x"] if fit else ["not reached", "-", "-"]
        common.row(case.name, solver, f"{seconds:.2f}", iterations, f"{loss:.6g}", *ours, f"{default['fit_seconds']:.2f}", f"{default['objective']:.6g}")


def main() -> None:
    threads = common.parser(__doc__).parse_args().threads
    warnings.simplefilter("ignore")
    print(f"{common.machine()}; {threads} threads")
    counts = newsgroups()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        kl(Case("20 Newsgroups", counts, 50, folder, threads))
        common.header(["Frobenius", "solver", "scikit-learn, s", "iterations", "loss", "gpufit to that loss, s", "iterations", "ratio", "default fit, s", "loss"])
        # On counts, mu takes several times as long as cd, to a higher loss.
        frobenius(Case("20 Newsgroups", counts, 50, folder, threads), ("cd",))
        frobenius(Case("20 Newsgroups, TF-IDF", TfidfTransformer().fit_transform(counts), 50, folder, threads))
        frobenius(Case("dense 10,000 by 1,000", planted(10_000, 1000, 30), 30, folder, threads))


if __name__ == "__main__":
    main()
