"""spectral beside scikit-learn's SpectralClustering: quality and time on real and generated data.

Needs NumPy, SciPy and scikit-learn. Each of scikit-learn's solvers runs in a process of its own,
under a time cap. Times leave out reading and saving, and are the best of a few runs where one is short.
"""

import gzip
import json
import multiprocessing
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from common import DATA, gpufit, header, machine, parser, row
from numpy.typing import NDArray
from scipy import sparse
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_blobs, make_moons
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score
from threadpoolctl import threadpool_limits

Array = NDArray[Any]
SOLVERS = ["arpack", "lobpcg"] + (["amg"] if find_spec("pyamg") else [])
# A solver whose NMI is this close to the better solver's counts as its equal.
EQUAL = 0.01
# Runs are repeated, up to three times, while they have taken less than this many seconds.
SHORT = 1.0


@dataclass
class Case:
    name: str
    path: Path
    # values are what scikit-learn is given, and truth the label of each of their rows, or -1.
    values: Any
    truth: Array
    # ids name those rows in gpufit's output, where it has its own order.
    ids: list[str] | None = None
    graph: bool = False

    @property
    def k(self) -> int:
        return len(np.unique(self.truth[self.truth >= 0]))

    def nmi(self, labels: Array) -> float:
        known = self.truth >= 0
        return float(normalized_mutual_info_score(self.truth[known], labels[known]))


def points(name: str, folder: Path, values: Array, truth: Array) -> Case:
    values = values.astype(np.float32)
    np.save(folder / "points.npy", values)
    return Case(name, folder / "points.npy", values, truth)


def graph(name: str, path: Path, pairs: Array, truth: Array) -> Case:
    nodes, ends = np.unique(pairs, return_inverse=True)
    ends = ends.reshape(pairs.shape).astype(np.int32)
    ends = ends[ends[:, 0] != ends[:, 1]]
    links = sparse.coo_matrix((np.ones(len(ends)), (ends[:, 0], ends[:, 1])), shape=(len(nodes), len(nodes))).tocsr()
    return Case(name, path, ((links + links.T) > 0).astype(float), truth[nodes], [str(node) for node in nodes], graph=True)


def digits(folder: Path) -> Case:
    table = np.loadtxt(DATA / "numeric" / "digits.csv.gz", delimiter=",", skiprows=1)
    return points("digits, 1,797 × 64", folder, table[:, :-1], table[:, -1].astype(int))


def cora() -> tuple[list[str], Array]:
    with gzip.open(DATA / "cora" / "docs.jsonl.gz", "rt") as lines:
        docs = [json.loads(line) for line in lines]
    return [doc["text"] for doc in docs], np.array([int(doc["label"] or -1) for doc in docs])


def cora_links(_: Path) -> Case:
    path = DATA / "cora" / "edges.tsv.gz"
    return graph("Cora's citations, 2,211 nodes", path, np.loadtxt(path, dtype=int), cora()[1])


def cora_text(_: Path) -> Case:
    texts, truth = cora()
    values = TfidfVectorizer(stop_words="english", min_df=2).fit_transform(texts)
    return Case("Cora's abstracts, TF-IDF", DATA / "cora" / "docs.jsonl.gz", values, truth)


def blobs(folder: Path) -> Case:
    values, truth = make_blobs(50_000, 32, centers=10, cluster_std=6, random_state=0)
    return points("10 touching blobs, 50,000 × 32", folder, values, truth)


def moons(folder: Path) -> Case:
    values, truth = make_moons(50_000, noise=0.075, random_state=0)
    return points("2 touching moons, 50,000 × 2", folder, values, truth)


def planted(folder: Path) -> Case:
    nodes, parts, rng = 50_000, 10, np.random.default_rng(0)
    first = np.repeat(np.arange(nodes), 8)
    within = first % parts + parts * rng.integers(nodes // parts, size=len(first))
    pairs = np.column_stack([first, np.where(rng.random(len(first)) < 0.4, rng.integers(nodes, size=len(first)), within)])
    np.savetxt(folder / "edges.tsv", pairs, fmt="%d", delimiter="\t")
    return graph("10 planted parts, 50,000 nodes", folder / "edges.tsv", pairs, np.arange(nodes) % parts)


CASES: dict[str, Callable[[Path], Case]] = {f.__name__: f for f in (digits, cora_links, cora_text, blobs, moons, planted)}


def ours(case: Case, folder: Path, threads: int) -> tuple[float, float]:
    flags, times = ["--threads", threads, "--device", "cpu"], list[float]()
    while len(times) < 3 and sum(times) < SHORT:
        times.append(gpufit("fit", "spectral", case.path, "-k", case.k, "-o", folder / "model", *flags)["fit_seconds"])
    gpufit("predict", folder / "model", case.path, "-o", folder / "labels.csv", *flags)
    table = np.loadtxt(folder / "labels.csv", delimiter=",", skiprows=1, usecols=(0, 1), dtype=str)
    if case.ids is not None and list(table[:, 0]) != case.ids:
        raise RuntimeError("the nodes came out in another order")
    return min(times), case.nmi(table[:, 1])


def run_peer(case: Case, solver: str, threads: int, pipe: Connection) -> None:
    warnings.simplefilter("ignore")
    affinity = "precomputed" if case.graph else "nearest_neighbors"
    model = SpectralClustering(case.k, affinity=affinity, eigen_solver=solver, random_state=0, n_jobs=threads)
    times: list[float] = []
    with threadpool_limits(threads):
        while len(times) < 3 and sum(times) < SHORT:
            start = time.perf_counter()
            model.fit(case.values)
            times.append(time.perf_counter() - start)
    pipe.send((min(times), case.nmi(model.labels_)))


def peer(case: Case, solver: str, threads: int, cap: float) -> tuple[float, float] | None:
    """Return a solver's seconds and NMI, or None where it outlasts the cap."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=run_peer, args=(case, solver, threads, sender))
    process.start()
    sender.close()
    result: tuple[float, float] | None = receiver.recv() if receiver.poll(cap) else None
    process.kill()
    process.join()
    return result


def compare(case: Case, folder: Path, threads: int, cap: float) -> None:
    seconds, nmi = ours(case, folder, threads)
    results = [peer(case, solver, threads, cap) for solver in SOLVERS]
    finished = [r for r in results if r is not None]
    bar = min(nmi, max((quality for _, quality in finished), default=0)) - EQUAL
    equal = [taken for taken, quality in finished if quality >= bar]
    cells = [f"over {cap:g} s" if r is None else f"{r[0]:.3f} s, {r[1]:.3f}" for r in results]
    row(case.name, f"{seconds:.3f} s, {nmi:.3f}", *cells, f"{min(equal) / seconds:.1f}×" if equal else f"over {cap / seconds:.1f}×")


def main() -> None:
    p = parser(__doc__)
    p.add_argument("--cases", default=",".join(CASES))
    p.add_argument("--cap", type=float, default=10, help="seconds allowed to each of scikit-learn's solvers")
    args = p.parse_args()
    print(machine())
    print("\nSeconds and NMI at default settings. The speed-up is over the faster solver of equal quality.")
    print("The targets: scikit-learn's NMI, and twice its speed.")
    header(["Data", "gpufit", *(f"scikit-learn, {solver}" for solver in SOLVERS), "Speed-up"])
    with tempfile.TemporaryDirectory() as folder:
        for name in args.cases.split(","):
            compare(CASES[name](Path(folder)), Path(folder), args.threads, args.cap)


if __name__ == "__main__":
    main()
