"""Time hierarchical clustering against SciPy and scikit-learn, and compare the trees.

Needs numpy, scipy and scikit-learn. Times leave out reading the input. SciPy's linkage uses one thread.
"""

import gzip
import json
import multiprocessing
import tempfile
import time
from pathlib import Path

import common
import numpy as np
from numpy.typing import NDArray
from scipy import io, sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.cluster import BisectingKMeans
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import normalized_mutual_info_score
from threadpoolctl import threadpool_limits

LINKAGES = ["ward", "average", "complete", "single"]
Matrix = NDArray[np.float64]


class Fitter:
    """Runs gpufit in a scratch folder."""

    def __init__(self, folder: Path, threads: int) -> None:
        self.folder, self.threads = folder, threads

    def save(self, points: Matrix) -> Path:
        """Write points as gpufit holds them."""
        path = self.folder / "points.npy"
        np.save(path, points.astype(np.float32))
        return path

    def fit(self, path: Path, method: str, *flags: object) -> tuple[float, float, Matrix]:
        """Return the seconds, the inertia and the exported linkage matrix."""
        model = self.folder / "model"
        result = common.gpufit(
            "fit", "hierarchical", path, "--method", method, "--device", "cpu", "--threads", self.threads, "-o", model, *flags
        )
        common.gpufit("export", model, "--to", "scipy", "-o", self.folder / "tree")
        z = np.load(self.folder / "tree" / "linkage.npy")
        hierarchy.is_valid_linkage(z, throw=True)
        return result["fit_seconds"], result["objective"], z


def blobs(rows: int, cols: int, clusters: int) -> Matrix:
    """Return overlapping Gaussian blobs, with values that float32 holds."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(clusters, cols))[rng.integers(clusters, size=rows)] + rng.normal(size=(rows, cols))
    return points.astype(np.float32).astype(np.float64)


def heights_by_cluster(z: Matrix) -> dict[int, float]:
    """Name each merge by a sum of its leaves' random keys."""
    keys: list[int] = np.random.default_rng(0).integers(2**62, size=len(z) + 1).tolist()
    for left, right in z[:, :2].astype(int).tolist():
        keys.append(keys[left] + keys[right])
    return dict(zip(keys[len(z) + 1 :], z[:, 2].tolist(), strict=True))


def agreement(ours: Matrix, theirs: Matrix) -> tuple[str, str]:
    """Return how many of SciPy's clusters we have, and the worst error of their heights."""
    got, want = heights_by_cluster(ours), heights_by_cluster(theirs)
    floor = float(np.median(theirs[:, 2]))
    errors = [abs(got[key] - height) / max(height, floor) for key, height in want.items() if key in got]
    return f"{len(errors):,} of {len(want):,}", f"{max(errors):.0e}"


def timed_linkage(points: Matrix, method: str) -> tuple[float, Matrix]:
    """Return SciPy's seconds and its tree."""
    start = time.perf_counter()
    z = hierarchy.linkage(points, method)
    return time.perf_counter() - start, z


def speed(fitter: Fitter, rows: int, cap: float) -> None:
    """Time each linkage on blobs, and two on a chain that merges one pair a round."""
    chain = (1.001 ** np.arange(rows // 2)[:, None]).astype(np.float32).astype(np.float64)
    common.header(["Input", "Linkage", "SciPy, s", "gpufit, s", "Speed-up (target 2×)", "Same merges", "Height error"])
    for name, points, methods in [
        (f"blobs, {rows:,} × 32", blobs(rows, 32, 16), LINKAGES),
        (f"chain, {len(chain):,} × 1", chain, ["ward", "average"]),
    ]:
        path = fitter.save(points)
        for method in methods:
            seconds, _, ours = fitter.fit(path, method)
            with multiprocessing.get_context("fork").Pool(1) as pool:
                try:
                    peer, theirs = pool.apply_async(timed_linkage, (points, method)).get(cap)
                except multiprocessing.TimeoutError:
                    common.row(name, method, f"over {cap:g}", f"{seconds:.2f}", f"over {cap / seconds:.1f}×", "not compared", "")
                    continue
            common.row(name, method, f"{peer:.2f}", f"{seconds:.2f}", f"{peer / seconds:.1f}×", *agreement(ours, theirs))


def real_data(fitter: Fitter) -> None:
    """Compare trees of real data. The digits are whole numbers, so many of their distances tie."""
    common.header(["Input", "Linkage", "Same merges", "Height error", "NMI, SciPy", "NMI, gpufit"])

    def compare(name: str, method: str, ours: Matrix, theirs: Matrix, labels: list[str]) -> None:
        cuts = [hierarchy.fcluster(z, len(set(labels)), "maxclust") for z in (theirs, ours)]
        common.row(name, method, *agreement(ours, theirs), *(f"{normalized_mutual_info_score(labels, cut):.3f}" for cut in cuts))

    for name in ["wine", "digits"]:
        table = np.loadtxt(common.DATA / "numeric" / f"{name}.csv.gz", delimiter=",", skiprows=1, dtype=np.float32).astype(np.float64)
        for method in LINKAGES:
            ours = fitter.fit(fitter.save(table[:, :-1]), method)[2]
            compare(name, method, ours, hierarchy.linkage(table[:, :-1], method), [str(v) for v in table[:, -1]])

    with gzip.open(common.DATA / "20ng" / "test.jsonl.gz", "rt", encoding="utf-8") as lines:
        posts = [json.loads(line) for line in lines][::4]
    counts = CountVectorizer(min_df=3, stop_words="english").fit_transform(post["text"] for post in posts)
    worded = counts.getnnz(axis=1) > 0  # SciPy has no cosine distance for the others
    counts, posts = counts[worded], [post for post, kept in zip(posts, worded, strict=True) if kept]
    io.mmwrite(fitter.folder / "posts.mtx", sparse.coo_matrix(counts))
    rows = TfidfTransformer().fit_transform(counts)
    cosine = squareform(np.maximum(1 - (rows @ rows.T).toarray(), 0), checks=False)
    for method in LINKAGES:
        theirs = hierarchy.linkage(np.sqrt(2 * cosine) if method == "ward" else cosine, method)
        ours = fitter.fit(fitter.folder / "posts.mtx", method, "--weighting", "tfidf")[2]
        compare(f"{len(posts):,} posts, TF-IDF", method, ours, theirs, [post["label"] for post in posts])


def bisecting(fitter: Fitter, rows: int) -> None:
    """Time bisecting k-means."""
    points = blobs(rows, 32, 64).astype(np.float32)
    with threadpool_limits(fitter.threads):
        start = time.perf_counter()
        inertia = BisectingKMeans(64, random_state=0).fit(points).inertia_
        peer = time.perf_counter() - start
    seconds, ours, _ = fitter.fit(fitter.save(points.astype(np.float64)), "bisect", "-k", 64)
    common.header(["Bisecting k-means, K = 64", "scikit-learn, s", "gpufit, s", "Speed-up", "Inertia, gpufit / scikit-learn"])
    common.row(f"blobs, {rows:,} × 32", f"{peer:.2f}", f"{seconds:.2f}", f"{peer / seconds:.1f}×", f"{ours / inertia:.3f}")


def main() -> None:
    """Print the tables."""
    parser = common.parser(__doc__)
    parser.add_argument("--rows", type=int, default=20_000, help="rows to merge; the chain has half as many, and bisecting 25 times")
    parser.add_argument("--cap", type=float, default=14, help="seconds after which one of SciPy's linkages is stopped")
    args = parser.parse_args()
    print(f"{common.machine()}; {args.threads} threads")
    with tempfile.TemporaryDirectory() as folder:
        fitter = Fitter(Path(folder), args.threads)
        speed(fitter, args.rows, args.cap)
        real_data(fitter)
        bisecting(fitter, 25 * args.rows)


if __name__ == "__main__":
    main()
