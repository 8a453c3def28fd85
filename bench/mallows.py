"""Time mallows on generated rankings, and score it there and on MovieLens.

No library of the other drivers fits Mallows models, so the speeds stand alone. NumPy
recomputes the held-out log-likelihood from the model file, as a check.
"""

import csv
import json
import math
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from common import DATA, gpufit, header, machine, parser, row

HELD_OUT = 500
# Rankings, items, places and clusters.
SHAPES = [
    (100_000, 10, 10, 1),
    (100_000, 10, 10, 5),
    (100_000, 20, 20, 5),
    (100_000, 50, 50, 1),
    (100_000, 50, 50, 5),
    (100_000, 50, 10, 5),
    (20_000, 1000, 5, 5),
]


def log_likelihood(model: Path, rankings: Path) -> float:
    """Return the mean log probability of a table of orders, from the definition."""
    arrays = np.load(model)
    with zipfile.ZipFile(model) as archive:
        items = {name: i for i, name in enumerate(json.loads(archive.read("vocab.json")))}
    with rankings.open(newline="") as f:
        orders = [[items[name] for name in cells[1:] if name in items] for cells in list(csv.reader(f))[1:]]
    scores = np.tile(np.log(arrays["weights"]), (len(orders), 1))
    for k, (positions, thetas) in enumerate(zip(arrays["components"], arrays["dispersions"][:, 0], strict=True)):
        normalisers = [np.log(np.exp(-theta * np.arange(len(items) - j)).sum()) for j, theta in enumerate(thetas)]
        for r, order in enumerate(orders):
            left = np.argsort(positions).tolist()
            for item, theta, normaliser in zip(order, thetas, normalisers, strict=False):
                scores[r, k] -= theta * left.index(item) + normaliser
                left.remove(item)
    return float(np.logaddexp.reduce(scores, axis=1).mean())


def generated(work: Path, common: list[object], scale: float) -> None:
    """Print the time and quality of a fit to each shape of planted mixture."""
    header(["Rankings", "Items", "Places", "k", "Read (s)", "Fit (s)", "Iterations", "Held-out NMI", "Held-out log-likelihood", "By NumPy"])
    everything, training, held, model = (work / name for name in ("all.csv", "training.csv", "held.csv", "model"))
    for usual, items, places, k in SHAPES:
        rows = round(scale * usual)
        gpufit("bench", "mallows", "-k", k, "--rows", rows + HELD_OUT, "--items", items, "--places", places, "--write", everything)
        lines = everything.read_text().splitlines(keepends=True)
        training.write_text("".join(lines[:-HELD_OUT]))
        held.write_text("".join(lines[:1] + lines[-HELD_OUT:]))
        fit = gpufit("fit", "mallows", training, "-k", k, "-o", model, *common)
        scores = gpufit("eval", model, held, *common)
        seconds = (f"{fit[name]:.2f}" for name in ("load_seconds", "fit_seconds"))
        nmi = f"{scores['nmi']:.3f}" if k > 1 else "-"
        row(f"{rows:,}", items, places, k, *seconds, fit["iterations"], nmi, f"{scores['log_likelihood']:.4f}", f"{log_likelihood(model, held):.4f}")


def movielens(work: Path, common: list[object]) -> None:
    """Print the held-out log-likelihood of users' top tens, beside that of chance."""
    ratings = DATA / "movielens" / "ratings.csv.gz"
    header(["MovieLens top tens among", "k", "Held-out log-likelihood", "Chance, for ten places"])
    for items, sizes in ((100, "1,2,4"), (9066, "1,2")):
        found = gpufit("select", "mallows", ratings, "--max-items", items, "-k", sizes, "--seeds", 1, "-o", work / str(items), *common)
        chance = -sum(math.log(items - j) for j in range(10))
        for fit in found["fits"]:
            row(f"{items:,} films", fit["k"], f"{fit['log_likelihood']:.2f}", f"{chance:.2f}")


def main() -> None:
    """Print the tables."""
    p = parser(__doc__)
    p.add_argument("--scale", type=float, default=1, help="multiplies the numbers of generated rankings")
    args = p.parse_args()
    common: list[object] = ["--threads", args.threads, "--device", "cpu"]
    print(f"{machine()}, {args.threads} threads")
    with tempfile.TemporaryDirectory() as folder:
        generated(Path(folder), common, args.scale)
        movielens(Path(folder), common)


if __name__ == "__main__":
    main()
