"""Time whole clusterings of histograms beside POT and NumPy, with their quality.

Run it with a Python that has POT (conda-forge's pot). Each side makes one k-means++ start and 20
iterations. Quality is the mean exact cost, by POT, from a row to its nearest centre; lower is
better. Times and costs are means over --seeds.

POT has no clustering, so its side is Lloyd's loop around its batched Sinkhorn costs and its debiased
barycentres, at gpufit's regularisation. On a line it has no exact barycentre, so its time is that of
the exact distances alone, stopped at a cap. The other peer there is k-means on 256 quantiles in NumPy,
which is quick but not exact. A peer that reaches --cap is stopped: its time is then a bound, and its cost
is that of its centres so far.
"""

import itertools
import json
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import common

PARSER = common.parser(__doc__)
PARSER.add_argument("--seeds", type=int, default=2)
PARSER.add_argument("--cap", type=float, default=10, help="seconds after which a peer's iterations stop")
ARGS = PARSER.parse_args()
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = str(ARGS.threads)

import numpy as np
import ot
from numpy.typing import NDArray

Array = NDArray[np.floating]
K, ITERATIONS, JUDGED_ROWS, CAP_SECONDS = 10, 20, 2000, 3
DIGITS = common.DATA / "numeric" / "digits.csv.gz"


@dataclass
class Case:
    name: str
    amounts: Array
    # A line's positions, or None for the grid of the digits.
    positions: Array | None = None

    def masses(self) -> Array:
        return np.asarray(self.amounts / self.amounts.sum(axis=1, keepdims=True))


def grid_cost() -> Array:
    return np.asarray(ot.dist(np.indices((8, 8)).reshape(2, -1).T.astype(float)))


def cases() -> Iterator[Case]:
    yield Case("digits, 1,797 by 8x8", np.loadtxt(DIGITS, delimiter=",", skiprows=1)[:, :-1])
    _, movie, rating = np.loadtxt(common.DATA / "movielens" / "ratings.csv.gz", delimiter=",", skiprows=1, unpack=True)
    row = np.unique(movie, return_inverse=True)[1]
    counts = np.zeros((row.max() + 1, 10))
    np.add.at(counts, (row, (2 * rating).astype(int) - 1), 1)
    yield Case(f"MovieLens, {len(counts):,} films by 10 ratings", counts, np.arange(1, 11) / 2)
    rng, x = np.random.default_rng(0), np.arange(64.0)
    middle, width = rng.uniform(12, 52, (50_000, 1)), rng.uniform(2, 12, (50_000, 1))
    yield Case("generated, 50,000 by 64", rng.poisson(30 * np.exp(-(((x - middle) / width) ** 2) / 2)).astype(float), x)


def lloyd(rows: Array, costs: Callable[[Array], Array], barycentre: Callable[[Array], Array], seed: int) -> Array:
    """Cluster rows, where costs gives rows by centres."""
    rng, deadline = np.random.default_rng(seed), time.perf_counter() + ARGS.cap
    centres = rows[rng.integers(len(rows), size=K)]
    table = np.full((len(rows), K), np.inf)
    for k in range(K):
        if k > 0:
            nearest = np.maximum(table.min(axis=1), 0)
            centres[k] = rows[rng.choice(len(rows), p=nearest / nearest.sum())]
        table[:, k] = costs(centres[k : k + 1])[:, 0]
    for _ in range(ITERATIONS):
        if time.perf_counter() > deadline:
            break
        labels = table.argmin(axis=1)
        for k in np.unique(labels):
            centres[k] = barycentre(rows[labels == k])
        table = costs(centres)
    return centres


def peer_on_grid(case: Case, epsilon: float, seed: int) -> Array:
    rows, cost = case.masses(), grid_cost()
    columns = np.ascontiguousarray(rows.T)

    def costs(centres: Array) -> Array:
        return np.stack([ot.sinkhorn2(c + 1e-12, columns, cost, epsilon, numItermax=20, stopThr=1e-2) for c in centres], axis=1)

    def barycentre(members: Array) -> Array:
        centre = ot.bregman.barycenter_debiased(members.T, cost, epsilon, numItermax=100, stopThr=1e-3, warn=False)
        return np.asarray(centre / centre.sum())

    return lloyd(rows, costs, barycentre, seed)


def peer_on_line(case: Case, x: Array, seed: int) -> Array:
    levels = 256
    ends = np.rint(case.masses().cumsum(axis=1) * levels).astype(int)
    rows = np.repeat(np.tile(x.astype(np.float32), len(ends)), np.diff(ends, axis=1, prepend=0).ravel()).reshape(-1, levels)
    squares = np.einsum("ij,ij->i", rows, rows)[:, None]

    def nearest_bins(quantiles: Array) -> NDArray[np.intp]:
        return np.searchsorted((x[1:] + x[:-1]) / 2, quantiles)

    centres = lloyd(rows, lambda c: squares - 2 * (rows @ c.T) + (c * c).sum(axis=1), lambda m: x[nearest_bins(m.mean(axis=0))], seed)
    return np.stack([np.bincount(nearest_bins(c), minlength=len(x)) / levels for c in centres])


def line_costs(positions: Array, rows: Array, centre: Array) -> list[float]:
    x, centres = (np.broadcast_to(v[:, None], rows.T.shape) for v in (positions, centre))
    return list(ot.wasserstein_1d(x, x, rows.T, centres, p=2, require_sort=False))


def time_line_costs(case: Case, positions: Array) -> float:
    """Return a lower bound on the seconds that POT's distances take in a fit."""
    rows, start = case.masses(), time.perf_counter()
    for centre, first in itertools.product(range(K * ITERATIONS), range(0, len(rows), JUDGED_ROWS)):
        line_costs(positions, rows[first : first + JUDGED_ROWS], rows[centre])
        if time.perf_counter() - start > CAP_SECONDS:
            break
    return time.perf_counter() - start


def exact_cost(case: Case, centres: Array) -> float:
    """Return the mean exact cost from some of the rows to their nearest centres."""
    centres = centres.astype(float)
    centres /= centres.sum(axis=1, keepdims=True)
    rows = case.masses()
    if case.positions is None:
        cost = grid_cost()
        table = [[ot.emd2(row, c, cost) for row in rows[::4]] for c in centres]
    else:
        table = [line_costs(case.positions, rows[:: max(len(rows) // JUDGED_ROWS, 1)], c) for c in centres]
    return float(np.min(table, axis=0).mean())


def compare(case: Case, folder: Path, seed: int) -> list[float]:
    """Return gpufit's seconds and cost, then the peer's."""
    rows, places, model = folder / "rows.npy", folder / "places.npy", folder / "model"
    np.save(rows, case.amounts.astype(np.float32))
    ground: list[object] = ["--grid", "8x8"]
    if case.positions is not None:
        np.save(places, case.positions)
        ground = ["--coordinates", places]
    settings = ["-k", K, "--iters", ITERATIONS, "--restarts", 1, "--seed", seed, "--threads", ARGS.threads]
    fit = common.gpufit("fit", "wasserstein", rows, *ground, *settings, "-o", model)
    with np.load(model) as saved:
        ours, epsilon = saved["components"], json.loads(saved["ground.json"])["epsilon"]
    start = time.perf_counter()
    theirs = peer_on_grid(case, epsilon, seed) if case.positions is None else peer_on_line(case, case.positions, seed)
    seconds = time.perf_counter() - start
    return [fit["fit_seconds"], exact_cost(case, ours), seconds, exact_cost(case, theirs)]


def main() -> None:
    warnings.simplefilter("ignore", RuntimeWarning)  # POT divides by the empty bins.
    print(f"{common.machine()}, {ARGS.threads} threads, POT {ot.__version__}, K = {K}")
    with tempfile.TemporaryDirectory() as folder:
        common.header(["Histograms", "gpufit, s", "Its cost", "Peer", "Peer, s", "Its cost", "Speed-up (target: 2x POT)"])
        for case in cases():
            runs = np.array([compare(case, Path(folder), seed) for seed in range(ARGS.seeds)])
            ours, cost, theirs, their_cost = runs.mean(axis=0)
            over = "over " if runs[:, 2].max() > ARGS.cap else ""
            peer = "POT" if case.positions is None else "NumPy"
            common.row(case.name, f"{ours:.3f}", f"{cost:.4f}", peer, f"{over}{theirs:.3f}", f"{their_cost:.4f}", f"{over}{theirs / ours:.1f}x")
            if case.positions is not None:
                least = time_line_costs(case, case.positions)
                common.row(case.name, f"{ours:.3f}", f"{cost:.4f}", "POT", f"over {least:.1f}", "", f"over {least / ours:.0f}x")
        common.header(["Digits, at the defaults", "Seconds", "NMI"])
        model = Path(folder) / "model"
        for flags in ("wasserstein --grid 8x8", "wasserstein --grid 8x8 --power 1", "kmeans"):
            fit = common.gpufit("fit", *flags.split(), DIGITS, "-k", K, "--threads", ARGS.threads, "-o", model)
            common.row(f"`{flags}`", f"{fit['fit_seconds']:.2f}", f"{common.gpufit('eval', model, DIGITS)['nmi']:.3f}")


if __name__ == "__main__":
    main()
