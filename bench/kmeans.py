"""Times whole k-means fits beside scikit-learn and faiss, and prints Markdown tables.

Every tool sees all rows and runs one start of 20 iterations. gpufit pays for
greedy k-means++; the peers also run from random rows, their cheapest start. The
speed-up is over the quickest peer, whatever its quality. This script computes
each inertia from the centres, and gives it as a multiple of gpufit's.

"blobs" are K separated clusters, where bounds skip most rows. "noise" is one
Gaussian with no clusters, where they skip almost none.
"""

import gzip
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import faiss
import numpy as np
import scipy.sparse
from common import DATA, gpufit, header, machine, parser, row
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import normalized_mutual_info_score, pairwise_distances_argmin_min
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

Matrix = NDArray[np.float32]

ITERATIONS = 20
SHAPES = ((1_000_000, 32, 64), (200_000, 128, 1024), (4_000_000, 3, 16))
# Above this, scikit-learn's k-means++ alone takes minutes.
MAX_SEEDED = 100
SEEDS = 21


@dataclass
class Fit:
    """One tool's result."""

    seconds: float
    centres: Matrix


class Contest:
    """Runs each tool on the same number of threads, and keeps its best time."""

    def __init__(self, threads: int, repeats: int, folder: Path) -> None:
        self.threads, self.repeats, self.folder = threads, repeats, folder
        self.model = folder / "model.gpufit"

    def ours(self, path: Path, k: int, *flags: object) -> Fit:
        args = ("-k", k, "--iters", ITERATIONS, "--restarts", 1, "--threads", self.threads, "--device", "cpu", "-o", self.model)
        seconds = min(gpufit("fit", "kmeans", path, *args, *flags)["fit_seconds"] for _ in range(self.repeats))
        return Fit(seconds, np.load(self.model)["components"])

    def peer(self, fit: Callable[[], Matrix]) -> Fit:
        def once() -> Fit:
            start = time.perf_counter()
            centres = fit()
            return Fit(time.perf_counter() - start, centres)

        with threadpool_limits(self.threads):
            return min((once() for _ in range(self.repeats)), key=lambda f: f.seconds)

    def sklearn(self, x: object, k: int, start: str) -> Fit:
        return self.peer(lambda: KMeans(k, init=start, n_init=1, max_iter=ITERATIONS, tol=0, random_state=0).fit(x).cluster_centers_)

    def faiss(self, x: Matrix, k: int) -> Fit:
        def fit() -> Matrix:
            model = faiss.Kmeans(x.shape[1], k, niter=ITERATIONS, max_points_per_centroid=len(x))
            model.train(x)
            return np.asarray(model.centroids)

        return self.peer(fit)


def generate(kind: str, rows: int, cols: int, k: int) -> Matrix:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, cols), dtype=np.float32)
    if kind == "blobs":
        x += rng.uniform(-10, 10, (k, cols)).astype(np.float32)[rng.integers(k, size=rows)]
    return x


def inertia(x: Matrix, centres: Matrix) -> float:
    return float(np.square(pairwise_distances_argmin_min(x, centres)[1], dtype=np.float64).sum())


def race_dense(contest: Contest, kind: str, shape: tuple[int, int, int]) -> None:
    x, k, path = generate(kind, *shape), shape[2], contest.folder / "points.npy"
    np.save(path, x)
    ours = contest.ours(path, k)
    peers = [contest.sklearn(x, k, "k-means++") if k <= MAX_SEEDED else None, contest.sklearn(x, k, "random"), contest.faiss(x, k)]
    base = inertia(x, ours.centres)
    cells = [f"{p.seconds:.2f} s, {inertia(x, p.centres) / base:.3f}" if p else "not run" for p in peers]
    row(shape, kind, f"{ours.seconds:.2f} s", *cells, f"{min(p.seconds for p in peers if p) / ours.seconds:.1f}x")


def race_text(contest: Contest) -> None:
    path = DATA / "20ng" / "docword.train.txt.gz"
    docs, words, counts = np.loadtxt(path, skiprows=3, dtype=np.int32, unpack=True)
    x = TfidfTransformer().fit_transform(scipy.sparse.csr_matrix((counts.astype(np.float32), (docs - 1, words - 1))))
    labels = gzip.decompress((path.parent / "labels.train.txt.gz").read_bytes()).decode().split()

    def cell(fit: Fit) -> str:
        cosines = x @ normalize(fit.centres[:, : x.shape[1]]).T
        return f"{fit.seconds:.2f} s, {cosines.max(1).mean():.4f}, {normalized_mutual_info_score(labels, cosines.argmax(1)):.3f}"

    print("\n20 Newsgroups under TF-IDF: seconds, mean cosine with the centre, NMI. faiss takes no sparse input.")
    header(["K", "gpufit", "scikit-learn, k-means++", "scikit-learn, random", "speed-up"])
    for k in (20, 100):
        ours = contest.ours(path, k, "--weighting", "tfidf")
        peers = [contest.sklearn(x, k, start) for start in ("k-means++", "random")]
        row(k, cell(ours), *map(cell, peers), f"{min(p.seconds for p in peers) / ours.seconds:.1f}x")


def compare_defaults(contest: Contest) -> None:
    print(f"\nInertia at default settings over {SEEDS} seeds, as a multiple of scikit-learn's median.")
    header(["data", "K", "scikit-learn's median", "gpufit's median", "gpufit's worst"])
    for name, k, cols in (("iris", 3, 4), ("wine", 3, 13), ("digits", 10, 64), ("faithful", 2, 2)):
        path = DATA / "numeric" / f"{name}.csv.gz"
        x = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(cols))
        theirs = statistics.median(KMeans(k, random_state=seed).fit(x).inertia_ for seed in range(SEEDS))
        ours = [gpufit("fit", "kmeans", path, "-k", k, "--seed", seed, "-o", contest.model)["objective"] / theirs for seed in range(SEEDS)]
        row(name, k, f"{theirs:.7g}", f"{statistics.median(ours):.4f}", f"{max(ours):.4f}")


def main() -> None:
    p = parser(__doc__)
    p.add_argument("--repeats", type=int, default=1, help="runs of each fit, of which the quickest counts")
    args = p.parse_args()
    print(f"{machine()}; {args.threads} threads. Seconds, and inertia as a multiple of gpufit's.")
    with tempfile.TemporaryDirectory() as folder:
        contest = Contest(args.threads, args.repeats, Path(folder))
        header(["(N, d, K)", "data", "gpufit", "scikit-learn, k-means++", "scikit-learn, random", "faiss", "speed-up"])
        for shape in SHAPES:
            for kind in ("blobs", "noise"):
                race_dense(contest, kind, shape)
        if not DATA.exists():
            print(f"\nText and real data are unmeasured: {DATA} is absent.")
            return
        race_text(contest)
        compare_defaults(contest)


if __name__ == "__main__":
    main()
