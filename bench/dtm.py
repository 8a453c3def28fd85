"""Held-out perplexity and speed of dtm on the State of the Union, beside LDA and tomotopy's DTModel.

tomotopy is timed where it can be imported.
"""

import importlib
import importlib.util
import json
import random
import tempfile
import time
from pathlib import Path

import numpy as np
from common import header, machine, parser, row
from numpy.typing import NDArray
from supervised import Task, passages

TIME = ("--time", "label")
LADDER = (5, 10, 20, 40, 80, 160, 500)
Floats = NDArray[np.float64]


def quality(task: Task, sizes: list[int]) -> None:
    header(["State of the Union passages, K", "`lda` perplexity", "`dtm` perplexity", "`lda`, s", "`dtm`, s", "Target"])
    for topics in sizes:
        results = [(task.fit(model, topics, *TIME), task.scores()["perplexity"]) for model in ("lda", "dtm")]
        row(topics, *(f"{perplexity:.0f}" for _, perplexity in results), *(f"{seconds:.1f}" for seconds, _ in results), "below LDA's")


class Race:
    """Document completion by decade, on the same tokens for both programs."""

    def __init__(self, task: Task, topics: int) -> None:
        self.task, self.topics = task, topics
        task.fit("dtm", topics, *TIME, "--period", "decade", "--iters", 1)
        self.train, test = task.tokens("train"), task.tokens("test")
        self.first = min(r["label"] for r in task.train) // 10
        self.periods = max(r["label"] for r in task.train) // 10 - self.first + 1
        shuffle = random.Random(0)
        docs = [(r["label"], shuffle.sample(words, len(words))) for r, words in zip(task.test, test, strict=True) if len(words) > 1]
        self.years = [year for year, _ in docs]
        self.observed, self.scored = [words[::2] for _, words in docs], [words[1::2] for _, words in docs]
        halves = ({"label": year, "text": " ".join(words)} for year, words in zip(self.years, self.observed, strict=True))
        task.path("observed").write_text("".join(json.dumps(r) + "\n" for r in halves))

    def period(self, year: int) -> int:
        return int(min(max(year // 10 - self.first, 0), self.periods - 1))

    def weights(self, phi: Floats, words: list[str], docs: list[list[str]]) -> list[Floats]:
        """Return each document's topics x tokens probabilities, given phi as topics x periods x words."""
        ids = {word: i for i, word in enumerate(words)}
        return [phi[:, self.period(year), [ids[w] for w in doc]] for year, doc in zip(self.years, docs, strict=True)]

    def perplexity(self, phi: Floats, words: list[str], mixtures: Floats) -> float:
        logs = [np.log(mixture @ w) for mixture, w in zip(mixtures, self.weights(phi, words, self.scored), strict=True)]
        return float(np.exp(-np.concatenate(logs).mean()))

    def ours(self, sweeps: int) -> tuple[float, float]:
        task, out = self.task, self.task.folder / f"arrays{sweeps}"
        seconds = task.fit("dtm", self.topics, *TIME, "--period", "decade", "--iters", sweeps)
        task.run("export", task.folder / "model", task.path("observed"), "--to", "npy", "-o", out)
        words = json.loads((out / "columns.json").read_text())
        return seconds, self.perplexity(np.load(out / "components_by_time.npy"), words, np.load(out / "rows.npy"))

    def tomotopy(self, budget: float) -> tuple[float, int, float]:
        """Return its seconds, sweeps and perplexity: the better under its own inference and under EM on its topics."""
        model = importlib.import_module("tomotopy").DTModel(k=self.topics, t=self.periods, seed=1)
        for record, doc in zip(self.task.train, self.train, strict=True):
            if doc:
                model.add_doc(doc, timepoint=self.period(record["label"]))
        start = time.perf_counter()
        while time.perf_counter() - start < budget:
            model.train(20, workers=self.task.threads, callback_interval=0)
        seconds, words = time.perf_counter() - start, list(model.used_vocabs)
        phi = np.array([[model.get_topic_word_dist(k, timepoint=t) for t in range(self.periods)] for k in range(self.topics)], dtype=np.float64)
        docs = [model.make_doc(doc, timepoint=self.period(year)) for year, doc in zip(self.years, self.observed, strict=True)]
        own = np.array(model.infer(docs, iterations=50, workers=self.task.threads)[0])
        folded = np.array([fold_in(w) for w in self.weights(phi, words, self.observed)])
        return seconds, model.global_step, float(np.nanmin([self.perplexity(phi, words, m) for m in (own, folded)]))


def fold_in(weights: Floats, alpha: float = 0.5) -> Floats:
    """Return a document's mixture by EM, from its topics x tokens probabilities."""
    mixture = np.full(len(weights), 1 / len(weights))
    for _ in range(30):
        mixture = alpha + mixture * (weights @ (1 / (mixture @ weights)))
        mixture /= mixture.sum()
    return mixture


def speed(task: Task, topics: int, budget: float) -> None:
    header([f"By decade, K = {topics}", "Sweeps", "Seconds", "Perplexity", "Target"])
    if importlib.util.find_spec("tomotopy") is None:
        row("tomotopy", "", "unmeasured", "", "3x")
        return
    race = Race(task, topics)
    peer, steps, goal = race.tomotopy(budget)
    ratio = "not reached"
    for sweeps in LADDER:
        seconds, perplexity = race.ours(sweeps)
        if perplexity <= goal:
            ratio = f"{peer / seconds:.1f}x"
            break
    row("`dtm`", sweeps, f"{seconds:.2f}", f"{perplexity:.0f}", "")
    row(f"tomotopy, stopped after {budget:g} s", steps, f"{peer:.2f}", f"{goal:.0f}", f"3x to the same perplexity: {ratio}")


def main() -> None:
    p = parser(__doc__)
    p.add_argument("--sizes", type=int, nargs="*", default=[20, 50], help="numbers of topics to compare with LDA")
    p.add_argument("--peer-seconds", type=float, default=30)
    args = p.parse_args()
    print(f"{machine()}, {args.threads} threads")
    with tempfile.TemporaryDirectory() as folder:
        task = Task(*passages(), Path(folder) / "passages", args.threads)
        quality(task, args.sizes)
        speed(task, 20, args.peer_seconds)


if __name__ == "__main__":
    main()
