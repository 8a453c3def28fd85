"""Generated inputs of many shapes, as the files that users would bring. No model was tuned on them."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Kind = Literal["text", "numbers", "amounts", "ratings", "rankings", "tensor"]


@dataclass(frozen=True)
class Workload:
    """Rows of one kind. width is a document's mean length, a user's ratings, or the columns."""

    kind: Kind
    name: str
    rows: int
    width: int
    k: int

    def times(self, factor: int) -> "Workload":
        return replace(self, name=f"{self.name} × {factor}", rows=self.rows * factor)

    def folder(self, root: Path) -> Path:
        """Return the folder of its files, which are written once."""
        folder = root / f"{self.kind}-{self.rows}-{self.width}-{self.k}"
        if not folder.exists():
            folder.mkdir()
            r = np.random.default_rng([self.rows, self.width])
            groups = r.integers(min(self.k, 50), size=self.rows)
            np.savetxt(folder / "labels.txt", groups, fmt="c%d")
            WRITERS[self.kind](self, r, groups, folder)
        return folder


def numeric(kind: Kind) -> list[Workload]:
    return [
        Workload(kind, "small", 500, 4, 5),
        Workload(kind, "usual", 10_000, 32, 20),
        Workload(kind, "narrow", 200_000, 2, 5),
        Workload(kind, "wide", 2_000, 1_000, 20),
        Workload(kind, "large K", 20_000, 16, 5_000),
    ]


WORKLOADS = [
    Workload("text", "small", 200, 50, 5),
    Workload("text", "usual", 2_000, 100, 30),
    Workload("text", "short", 25_000, 8, 50),
    Workload("text", "long", 100, 3_000, 10),
    Workload("text", "large K", 1_000, 100, 5_000),
    *numeric("numbers"),
    *numeric("amounts"),
    Workload("ratings", "small", 100, 20, 5),
    Workload("ratings", "usual", 2_000, 50, 20),
    Workload("rankings", "small", 500, 5, 2),
    Workload("rankings", "usual", 10_000, 20, 5),
    Workload("tensor", "small", 50, 10, 5),
    Workload("tensor", "usual", 500, 40, 10),
]


def write_table(path: Path, names: list[str], rows: Iterator[list[object]]) -> None:
    with path.open("w", newline="") as f:
        out = csv.writer(f)
        out.writerow(names)
        out.writerows(rows)


def write_text(w: Workload, r: np.random.Generator, groups: NDArray[np.int64], folder: Path) -> None:
    """Each document mixes its group's words, another group's and common ones. Links stay within groups."""
    size = int(12 * np.sqrt(w.rows * w.width))  # Heaps' law
    words = np.array(["q" + "".join(letters) for letters in r.choice(list("abcdefghiklmnoprstuvw"), (size, 6))])
    orders = np.array([r.permutation(size) for _ in range(groups.max() + 2)])
    zipf = np.cumsum(1 / (np.arange(size) + 5) ** 1.2)

    def document(group: int, length: int) -> str:
        sources = r.choice([group, int(r.integers(len(orders) - 1)), -1], length, p=[0.6, 0.2, 0.2])
        return " ".join(words[orders[sources, np.searchsorted(zipf, r.random(length) * zipf[-1])]])

    lengths = 1 + r.gamma(3, (w.width - 1) / 3, w.rows).astype(int)
    write_table(folder / "input.csv", ["id", "year", "title", "text"], (
        [f"d{d}", 2000 + d % 10, document(group, 3), document(group, lengths[d])] for d, group in enumerate(groups)
    ))
    order = np.argsort(groups, kind="stable")
    write_table(folder / "links.csv", ["source", "target"], ([f"d{a}", f"d{b}"] for a, b in pairwise(order)))


def write_numbers(w: Workload, r: np.random.Generator, groups: NDArray[np.int64], folder: Path) -> None:
    """Clusters with heavy tails, in columns of unequal spread."""
    centres = r.normal(size=(groups.max() + 1, w.width)) * max(1, 8 / np.sqrt(w.width))
    np.save(folder / "input.npy", ((centres[groups] + r.laplace(size=(w.rows, w.width)) / 2) * r.uniform(0.5, 2, w.width)).astype(np.float32))


def write_amounts(w: Workload, r: np.random.Generator, groups: NDArray[np.int64], folder: Path) -> None:
    rates = r.gamma(0.7, 40 / np.sqrt(w.width), (groups.max() + 1, w.width))
    np.save(folder / "input.npy", r.poisson(rates[groups] * r.gamma(5, 0.2, (w.rows, 1))).astype(np.float32))


def write_ratings(w: Workload, r: np.random.Generator, groups: NDArray[np.int64], folder: Path) -> None:
    tastes = r.normal(size=(groups.max() + 1, w.rows // 2))
    write_table(folder / "input.csv", ["user", "item", "rating"], (
        [f"u{user}", f"i{item}", np.clip(round(3 + tastes[group, item] + r.normal() / 2), 1, 5)]
        for user, group in enumerate(groups) for item in r.choice(w.rows // 2, w.width, replace=False)
    ))
    (folder / "labels.txt").unlink()


def write_rankings(w: Workload, r: np.random.Generator, groups: NDArray[np.int64], folder: Path) -> None:
    scores = 2 * r.normal(size=(groups.max() + 1, w.width))[groups] + r.gumbel(size=(w.rows, w.width))
    write_table(folder / "input.csv", [f"place{i + 1}" for i in range(w.width)], ([f"item{i}" for i in order] for order in np.argsort(-scores)))


def write_tensor(w: Workload, r: np.random.Generator, groups: NDArray[np.int64], folder: Path) -> None:
    factors = [r.normal(size=(n, w.k)) for n in (len(groups), w.width, w.width)]
    cells = np.einsum("ik,jk,lk->ijl", *factors, optimize=True)
    np.save(folder / "input.npy", (cells + r.normal(size=cells.shape)).astype(np.float32))
    (folder / "labels.txt").unlink()


WRITERS = {
    "text": write_text, "numbers": write_numbers, "amounts": write_amounts,
    "ratings": write_ratings, "rankings": write_rankings, "tensor": write_tensor,
}
