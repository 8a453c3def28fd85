"""rtm on Cora's held-out links beside the similarity of LDA mixtures, and its cost at two sizes.

Needs NumPy.
"""

import json
import resource
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from common import DATA, gpufit, header, machine, parser, row
from corpora import lines
from numpy.typing import NDArray

DOCS = DATA / "cora" / "docs.jsonl.gz"
Array = NDArray[Any]


def cora_links() -> Array:
    """Return each link once. A document's id is its row."""
    pairs = np.sort(np.array([line.split() for line in lines("cora/edges.tsv.gz")], dtype=int))
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)


def save(path: Path, links: Array) -> Path:
    np.savetxt(path, links, fmt="%d", delimiter="\t")
    return path


def mask(docs: int, links: Array) -> Array:
    """Mark the links, in both directions, and each document with itself."""
    marked = np.eye(docs, dtype=bool)
    marked[links[:, 0], links[:, 1]] = marked[links[:, 1], links[:, 0]] = True
    return marked


def judge(scores: Array, known: Array, held: Array) -> tuple[str, str]:
    """Return the held-out links' AUC against all unlinked pairs, and the share that are in their first document's top 10."""
    ours = scores[held[:, 0], held[:, 1]]
    unlinked = np.sort(scores[np.triu(~mask(len(scores), np.vstack([known, held])))])
    wins = np.searchsorted(unlinked, ours, "left") + np.searchsorted(unlinked, ours, "right")
    better = (scores[held[:, 0]] > ours[:, None]) & ~mask(len(scores), known)[held[:, 0]]
    return f"{wins.mean() / 2 / len(unlinked):.3f}", f"{(better.sum(axis=1) < 10).mean():.3f}"


def quality(folder: Path, flags: list[object], seeds: int) -> None:
    model = folder / "model"
    gpufit("fit", "lda", DOCS, "-o", model, *flags)
    gpufit("predict", model, DOCS, "-o", folder / "mixtures.npy", *flags)
    lda = np.load(folder / "mixtures.npy")
    similarities = {"product": lda, "cosine": lda / np.linalg.norm(lda, axis=1, keepdims=True), "Hellinger": np.sqrt(lda)}
    print("\nCora at default settings, with a fifth of the links held out. The target: rtm's AUC is the highest.")
    header(["Split", "Score", "AUC", "In the top 10", "AUC from `eval`"])
    for seed in range(seeds):
        links = np.random.default_rng(seed).permutation(cora_links())
        held, known = np.split(links, [len(links) // 5])
        gpufit("fit", "rtm", DOCS, "--links", save(folder / "known.tsv", known), "-o", model, *flags)
        own = gpufit("eval", model, DOCS, "--links", save(folder / "held.tsv", held), *flags)["auc"]
        with np.load(model) as saved:
            roots, weights = np.sqrt(saved["document_mixtures"]), saved["link_weights"][:-1].astype(np.float32)
        row(seed, "rtm", *judge(roots * weights @ roots.T, known, held), f"{own:.3f}")
        for name, vectors in similarities.items():
            row(seed, f"LDA, {name}", *judge(vectors @ vectors.T, known, held), "")


def growth(folder: Path, flags: list[object], sweeps: int) -> None:
    texts, links = [json.loads(line)["text"] for line in lines("cora/docs.jsonl.gz")], cora_links()
    print(f"\nCopies of Cora, {sweeps} sweeps. The target: time follows the links, not the pairs.")
    header(["Documents", "Links", "Pairs", "Processor seconds", "Microseconds a link and sweep"])
    for copies in (1, 6):
        docs = folder / "docs.jsonl"
        docs.write_text("".join(json.dumps({"id": i, "text": text}) + "\n" for i, text in enumerate(texts * copies)))
        edges = save(folder / "links.tsv", np.vstack([links + c * len(texts) for c in range(copies)]))
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        rows = gpufit("fit", "rtm", docs, "--links", edges, "--iters", sweeps, "-o", folder / "model", *flags)["rows"]
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds, count = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, copies * len(links)
        row(f"{rows:,}", f"{count:,}", f"{rows * (rows - 1) // 2:,}", f"{seconds:.2f}", f"{1e6 * seconds / count / sweeps:.1f}")


def main() -> None:
    p = parser(__doc__)
    p.add_argument("--splits", type=int, default=2)
    args = p.parse_args()
    flags: list[object] = ["--threads", args.threads, "--device", "cpu"]
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        quality(Path(folder), flags, args.splits)
        growth(Path(folder), flags, 20)


if __name__ == "__main__":
    main()
