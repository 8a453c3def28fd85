"""Time gpufit's readers beside SciPy, pandas and CountVectorizer.

Each time runs from a file in the page cache to the data in memory, without
the start of either process, and is the best of several. The matrices and tables
are generated and the text is 20 Newsgroups. Both sides must agree on the rows
and on the sum of the values; for text, whose tokenisers differ, within 15%.
"""

import csv
import gzip
import json
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv
import scipy.io
import scipy.sparse
from common import DATA, binary, header, machine, parser, row, run_json
from sklearn.feature_extraction.text import CountVectorizer
from threadpoolctl import threadpool_limits

Peers = dict[str, Callable[[Path], Any]]
Case = tuple[str, Path, Peers]


def matrices(folder: Path) -> Iterator[Case]:
    """Write sparse matrices as SciPy does."""
    rng = np.random.default_rng(0)
    reals = scipy.sparse.random_array(
        (50_000, 20_000), density=0.005, format="csr", rng=rng
    )
    counts = reals.copy()
    counts.data = rng.geometric(0.6, counts.nnz)
    peers: Peers = {
        "scipy.io.mmread": scipy.io.mmread,
        "mmread, then tocsr": lambda path: scipy.io.mmread(path).tocsr(),
    }
    for name, matrix in [
        ("counts by row", counts),
        ("counts by column", counts.tocsc()),
        ("reals by row", reals),
    ]:
        scipy.io.mmwrite(folder / "matrix.mtx", matrix)
        yield f"Matrix Market, 5 M {name}", folder / "matrix.mtx", peers
    scipy.sparse.save_npz(folder / "matrix.npz", counts[:20_000])
    yield (
        "SciPy .npz, 2 M counts",
        folder / "matrix.npz",
        {"load_npz": scipy.sparse.load_npz},
    )


def tables(folder: Path) -> Iterator[Case]:
    """Write numeric tables as pyarrow does, whose CSV is quicker to make than pandas' and reads the same."""
    values = np.random.default_rng(0).normal(3, 1, (100_000, 32))
    peers: Peers = {
        "pandas.read_csv": pd.read_csv,
        "read_csv with pyarrow": lambda path: pd.read_csv(path, engine="pyarrow"),
    }
    for name, cells in [("4 decimals", values.round(4)), ("17 digits", values)]:
        frame = pd.DataFrame(cells).add_prefix("x")
        pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame), folder / "table.csv")
        yield f"CSV, 100,000 × 32, {name}", folder / "table.csv", peers
    frame.to_parquet(folder / "table.parquet")
    yield (
        "Parquet, 100,000 × 32",
        folder / "table.parquet",
        {"pandas.read_parquet": pd.read_parquet},
    )


def texts(folder: Path) -> Iterator[Case]:
    """Write the newsgroups' training posts in three forms."""

    def counting(documents: Callable[[Path], Any]) -> Peers:
        return {
            "CountVectorizer": lambda path: CountVectorizer(
                stop_words="english",
                min_df=5,
                max_df=0.95,
                token_pattern=r"\b[^\W\d]{2,}\b",
            ).fit_transform(documents(path))
        }

    lines = gzip.decompress((DATA / "20ng" / "train.jsonl.gz").read_bytes())
    posts = [json.loads(line) for line in lines.splitlines()]
    (folder / "posts.jsonl").write_bytes(lines)
    yield (
        "Text, JSON Lines",
        folder / "posts.jsonl",
        counting(
            lambda path: (
                json.loads(line)["text"] for line in path.read_bytes().splitlines()
            )
        ),
    )
    pd.DataFrame(posts).to_csv(folder / "posts.csv", index=False, quoting=csv.QUOTE_ALL)
    yield (
        "Text, CSV",
        folder / "posts.csv",
        counting(lambda path: pd.read_csv(path, keep_default_na=False)["text"]),
    )
    for post in posts:
        file = folder / "posts" / post["id"]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(post["text"], encoding="utf-8")
    yield (
        "Text, a file a post",
        folder / "posts",
        counting(
            lambda path: (file.read_text(encoding="utf-8") for file in path.glob("*/*"))
        ),
    )


def best_time(
    load: Callable[[Path], Any], path: Path, repeats: int
) -> tuple[float, Any]:
    """Return the shortest time that load takes, and its result."""
    best = math.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = load(path)
        best = min(best, time.perf_counter() - start)
    return best, result


def compare(case: Case, command: list[object], repeats: int) -> None:
    """Print a row for each peer that reads the case's file."""
    name, path, peers = case
    ours = min(
        (run_json(*command, path) for _ in range(repeats)),
        key=lambda run: run["seconds"],
    )
    megabytes = (
        sum(file.stat().st_size for file in [path, *path.glob("*/*")] if file.is_file())
        / 1e6
    )
    for peer, load in peers.items():
        seconds, result = best_time(load, path, repeats)
        tolerance = 0.15 if peer == "CountVectorizer" else 1e-6
        if result.shape[0] != ours["rows"] or not math.isclose(
            np.sum(result.sum()), ours["sum"], rel_tol=tolerance
        ):
            raise RuntimeError(
                f"{name}: {peer} read {result.shape[0]} rows that sum to {np.sum(result.sum())}, and gpufit {ours}"
            )
        row(
            name,
            f"{megabytes:.0f}",
            f"{ours['seconds']:.3f}",
            peer,
            f"{seconds:.3f}",
            f"{seconds / ours['seconds']:.1f}x",
        )


def main() -> None:
    """Print the table."""
    groups = {"matrices": matrices, "tables": tables, "texts": texts}
    flags = parser(__doc__)
    flags.add_argument("--repeats", type=int, default=3)
    flags.add_argument("--only", choices=groups)
    args = flags.parse_args()
    readtime = binary("./bench/readtime")
    os.environ["GOMAXPROCS"] = str(args.threads)
    pyarrow.set_cpu_count(args.threads)
    print(
        f"{machine()}; {args.threads} threads; SciPy {scipy.__version__}, pandas {pd.__version__}"
    )
    header(["Input", "MB", "gpufit, s", "Peer", "Peer, s", "Speed-up"])
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(args.threads):
        for group in [args.only] if args.only else groups:
            for case in groups[group](Path(folder)):
                compare(case, [readtime, "-threads", args.threads], args.repeats)


if __name__ == "__main__":
    main()
