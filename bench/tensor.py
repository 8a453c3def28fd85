"""Time whole CP and Tucker fits beside TensorLy at equal fit, and check what the fits recover.

Both sides get the same float32 tensor and number of threads. TensorLy runs at its defaults, but for
the case's cap on iterations and its randomised SVD, which makes its start far faster. Where the
rank exceeds a mode's size that start takes many seconds, so it gets a random one. gpufit runs the
fewest iterations, from a rising series, that leave at most 1.002 times TensorLy's relative squared
error over the known cells. Both errors are measured here in float64, from the factors. TensorLy
must be importable, for instance through PYTHONPATH.
"""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import common
import numpy as np
import pandas as pd
import tensorly
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from tensorly.decomposition import parafac, tucker
from threadpoolctl import threadpool_limits

Array = NDArray[Any]
SLACK = 1.002
SERIES = (4, 6, 8, 10, 12, 16, 24, 32, 48, 64, 96, 128, 256)


@dataclass
class Case:
    name: str
    x: Array
    method: str
    ranks: list[int]
    cap: int = 100


class Runner:
    """Runs gpufit on files in a folder."""

    def __init__(self, folder: Path, threads: int) -> None:
        self.folder, self.threads, self.model = folder, threads, folder / "model"

    def run(self, *args: object) -> dict[str, Any]:
        return common.gpufit(*args, "--device", "cpu", "--threads", self.threads)

    def save(self, name: str, x: Array) -> Path:
        np.save(self.folder / f"{name}.npy", x.astype(np.float32))
        return self.folder / f"{name}.npy"

    def fit(self, *args: object) -> dict[str, Any]:
        return self.run("fit", "tensor", *args, "-o", self.model)

    def predict(self, *args: object) -> Array:
        self.run("predict", self.model, *args, "-o", self.folder / "out.npy")
        return np.asarray(np.load(self.folder / "out.npy"), dtype=np.float64)

    def fitted(self, case: Case, path: Path) -> Array:
        """Rebuild the fitted tensor from the model file and the predicted scores."""
        with np.load(self.model) as m:
            factors = [self.predict(path) / np.maximum(m["sizes"], 1e-30)] + [
                m[f"factor_0_{i}"] for i in range(case.x.ndim - 1)
            ]
            core = m["core_0"] * np.sqrt(
                np.nanmean(np.square(case.x, dtype=np.float64))
            )
        if case.method == "cp":
            return np.asarray(tensorly.cp_to_tensor((core[0], factors)))
        return np.asarray(
            tensorly.tucker_to_tensor((core.T.reshape(case.ranks), factors))
        )


def plant(rng: np.random.Generator, factors: list[Array], noise: float) -> Array:
    """Return the CP tensor of some factors, with noise of that fraction of its root mean square."""
    x = tensorly.cp_to_tensor((None, factors))
    return np.asarray(
        x + noise * x.std() * rng.standard_normal(x.shape), dtype=np.float32
    )


def hide(rng: np.random.Generator, x: Array, share: float) -> Array:
    return np.where(rng.random(x.shape) < share, np.float32("nan"), x)


def digits() -> Array:
    return np.asarray(
        pd.read_csv(common.DATA / "numeric" / "digits.csv.gz").iloc[:, :64],
        dtype=np.float32,
    ).reshape(-1, 8, 8)


def cases(rng: np.random.Generator) -> list[Case]:
    def planted(k: int, *shape: int) -> Array:
        return plant(rng, [rng.standard_normal((n, k)) + 0.5 for n in shape], 0.3)

    cube = planted(16, 200, 200, 200)
    return [
        Case("digits", digits(), "cp", [16]),
        Case("planted", cube, "cp", [16], 30),
        Case("planted", planted(10, 100, 40, 40, 30), "cp", [10], 30),
        Case(
            "planted, half missing",
            hide(rng, planted(10, 100, 100, 100), 0.5),
            "cp",
            [10],
        ),
        Case("digits", digits(), "tucker", [16, 6, 6]),
        Case("planted", cube, "tucker", [16, 16, 16], 30),
        Case("planted, above the fitted rank", cube, "tucker", [12, 12, 12], 30),
    ]


def error(x: Array, fitted: Array) -> float:
    return float(
        np.nansum(np.square(x - fitted, dtype=np.float64))
        / np.nansum(np.square(x, dtype=np.float64))
    )


def peer(case: Case) -> tuple[float, float]:
    known = ~np.isnan(case.x)
    x, mask = np.nan_to_num(case.x), None if known.all() else known.astype(np.float32)
    options = {
        "mask": mask,
        "n_iter_max": case.cap,
        "random_state": 0,
        "svd": "randomized_svd",
    }
    if case.method == "cp" and case.ranks[0] > min(x.shape):
        options["init"] = "random"
    start = time.perf_counter()
    found = (
        parafac(x, case.ranks[0], **options)
        if case.method == "cp"
        else tucker(x, case.ranks, **options)
    )
    seconds = time.perf_counter() - start
    return seconds, error(case.x, found.to_tensor())


def speed(runner: Runner, rng: np.random.Generator) -> None:
    common.header(
        [
            "Tensor",
            "Method",
            "TensorLy s",
            "its error",
            "gpufit s",
            "its error",
            "iterations",
            "Speed-up (target 2x)",
        ]
    )
    for case in cases(rng):
        with threadpool_limits(runner.threads):
            seconds, theirs = peer(case)
        path = runner.save("x", case.x)
        ranks = (
            ["--ranks", ",".join(map(str, case.ranks[1:]))]
            if case.method == "tucker"
            else []
        )
        ours = np.inf
        for iterations in SERIES:
            fit = runner.fit(
                path,
                "--method",
                case.method,
                "-k",
                case.ranks[0],
                *ranks,
                "--iters",
                iterations,
            )
            before, ours = ours, error(case.x, runner.fitted(case, path))
            if (
                ours <= SLACK * theirs or abs(before - ours) < 2e-5 * ours
            ):  # or it has settled in another optimum
                break
        gain = (
            f"{seconds / fit['fit_seconds']:.1f}x"
            if ours <= SLACK * theirs
            else "no equal fit"
        )
        title = f"{case.name}, {' × '.join(map(str, case.x.shape))}"
        common.row(
            title,
            f"{case.method} {case.ranks}",
            f"{seconds:.3f}",
            f"{theirs:.5f}",
            f"{fit['fit_seconds']:.3f}",
            f"{ours:.5f}",
            iterations,
            gain,
        )


def match(want: list[Array], got: list[Array]) -> tuple[Array, float]:
    """Return each wanted component's partner, and the factor match score."""
    unit = [
        [f / np.maximum(np.linalg.norm(f, axis=0), 1e-30) for f in fs]
        for fs in (want, got)
    ]
    cosines = np.abs(np.prod([a.T @ b for a, b in zip(*unit, strict=True)], axis=0))
    rows, partners = linear_sum_assignment(-cosines)
    return partners, float(cosines[rows, partners].mean())


def recovery(runner: Runner, rng: np.random.Generator) -> None:
    for missing in (0, 0.9):
        factors = [rng.standard_normal((n, 8)) for n in (80, 50, 40)]
        path = runner.save("x", hide(rng, plant(rng, factors, 0.3), missing))
        runner.fit(path, "-k", 8)
        with np.load(runner.model) as m:
            _, score = match(
                factors, [runner.predict(path), m["factor_0_0"], m["factor_0_1"]]
            )
        common.row(
            f"Factor match score, 80 × 50 × 40 of rank 8, {missing:.0%} missing",
            f"{score:.3f}",
            "over 0.98",
        )
    sharing, right, trials = (
        np.array([[1, 1, 1, 0, 0], [1, 1, 0, 1, 0], [1, 0, 0, 0, 1]]),
        0,
        10,
    )
    for _ in range(trials):
        scores = rng.standard_normal((200, 5))
        views = [
            f"v{v}={runner.save(f'v{v}', plant(rng, [scores * sharing[v]] + [rng.standard_normal((n, 5)) for n in shape], 0.5))}"
            for v, shape in enumerate([(10, 8), (30,), (6, 9)])
        ]
        runner.fit(*views, "--method", "bayes", "-k", 8)
        partners, _ = match([scores], [runner.predict(*views)])
        with np.load(runner.model) as m:
            found = np.array([m[f"core_{v}"][0] > 0 for v in range(3)])
        right += bool(
            (found[:, partners] == sharing).all() and found.sum() == sharing.sum()
        )
    common.row(
        "Exact sharing of 5 components among two tensors and a matrix, from -k 8",
        f"{right} of {trials}",
        "9 or more",
    )


def rmse(a: Any, b: Any) -> str:
    return f"{np.sqrt(np.mean(np.square(a - b))):.3f}"


def real(runner: Runner, rng: np.random.Generator) -> None:
    x = digits()
    gaps = hide(rng, x, 0.3)
    path, hidden = runner.save("x", gaps), np.isnan(gaps)
    for method in ("cp", "tucker", "bayes"):
        runner.fit(path, "--method", method, "-k", 16, "--iters", 100)
        means = np.broadcast_to(np.nanmean(gaps, axis=0), x.shape)
        common.row(
            f"Digits, RMSE of 30% hidden pixels, {method}",
            rmse(runner.predict(path, "--fill")[hidden], x[hidden]),
            f"under {rmse(means[hidden], x[hidden])}, the mean image's",
        )

    top, bottom = (
        f"{name}={runner.save(name, half)}"
        for name, half in (("top", x[:1500, :4]), ("bottom", x[:1500, 4:]))
    )
    runner.fit(top, bottom, "--method", "bayes", "-k", 20)
    filled = runner.predict(
        f"top={runner.save('new', x[1500:, :4])}", "--fill"
    ).reshape(-1, 8, 8)
    common.row(
        "Digits, RMSE of new bottom halves from their tops, bayes",
        rmse(filled[:, 4:], x[1500:, 4:]),
        f"under {rmse(x[:1500, 4:].mean(axis=0), x[1500:, 4:])}, the mean image's",
    )

    folder = common.DATA / "movielens"
    ratings = pd.read_csv(folder / "ratings.csv.gz").merge(
        pd.read_csv(folder / "movies.csv.gz")
    )
    ratings["genre"] = ratings["genres"].fillna("none").str.split("|").str[0]
    held, modes, table = (
        rng.random(len(ratings)) < 0.1,
        ["userId", "movieId", "genre"],
        runner.folder / "ratings.csv",
    )
    ratings[modes].assign(rating=ratings["rating"].mask(held)).to_csv(
        table, index=False
    )
    runner.fit(
        table,
        "--modes",
        ",".join(modes),
        "--absent",
        "missing",
        "--center",
        "--iters",
        100,
    )
    runner.run(
        "predict", runner.model, table, "--fill", "-o", runner.folder / "out.csv"
    )
    both = (
        pd.read_csv(runner.folder / "out.csv")
        .rename(columns={"id": "userId"})
        .merge(ratings)
    )
    common.row(
        "MovieLens, users × films × genres, RMSE of 10% hidden ratings, cp",
        rmse(both["value"], both["rating"]),
        f"under {rmse(ratings['rating'][~held].mean(), both['rating'])}, the mean's",
    )


def main() -> None:
    parts = {"speed": speed, "recovery": recovery, "real": real}
    parser = common.parser(__doc__)
    parser.add_argument("--only", choices=parts)
    args = parser.parse_args()
    print(
        f"{common.machine()}; {args.threads} threads; TensorLy {tensorly.__version__}"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, part in parts.items():
            if args.only not in (None, name):
                continue
            if name == "recovery" or args.only == "real":
                common.header(["Check", "Result", "Target"])
            part(Runner(Path(folder), args.threads), np.random.default_rng(0))


if __name__ == "__main__":
    main()
