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
ALPHA = 0.3  # of the mixtures that score both programs
LADDER = (5, 10, 20, 40, 80, 160, 500)
Floats = NDArray[np.float64]


def quality(task: Task, sizes: list[int]) -> None:
    header(["State of the Union passages, K", "`lda` perplexity", "`dtm` perplexity", "`lda`, s", "`dtm`, s", "Target"])
    for topics in sizes:
        results = [(task.fit(model, topics, *TIME), task.scores()["perplexity"]) for model in ("lda", "dtm")]
        row(topics, *(f"{perplexity:.0f}" for _, perplexity in results), *(f"{seconds:.1f}" for seconds, _ in results), "below LDA's")


class Race:
    """Document completion by decade, with the same tokens and the same scorer for both programs."""

    def __init__(self, task: Task, topics: int) -> None:
        self.task, self.topics = task, topics
        task.fit("dtm", topics, *TIME, "--period", "decade", "--iters", 1)
        self.train, test = task.tokens("train"), task.tokens("test")
        self.first = min(r["label"] for r in task.train) // 10
        self.periods = max(r["label"] for r in task.train) // 10 - self.first + 1
        shuffle = random.Random(0)
        self.test = [(self.period(r["label"]), shuffle.sample(doc, len(doc))) for r, doc in zip(task.test, test, strict=True) if len(doc) > 1]

    def period(self, year: int) -> int:
        return int(min(max(year // 10 - self.first, 0), self.periods - 1))

    def perplexity(self, phi: Floats, words: list[str]) -> float:
        """Score topics x periods x words on half of each document, with a mixture found by EM on the other half."""
        ids, logs = {word: i for i, word in enumerate(words)}, []
        for period, doc in self.test:
            weights = phi[:, period, [ids[w] for w in doc]].astype(np.float64)
            observed, mixture = weights[:, ::2], np.full(self.topics, 1 / self.topics)
            for _ in range(20):
                mixture = ALPHA + mixture * (observed @ (1 / (mixture @ observed)))
                mixture /= mixture.sum()
            logs.append(np.log(mixture @ weights[:, 1::2]))
        return float(np.exp(-np.concatenate(logs).mean()))

    def ours(self, sweeps: int) -> tuple[float, float]:
        task, out = self.task, self.task.folder / f"arrays{sweeps}"
        seconds = task.fit("dtm", self.topics, *TIME, "--period", "decade", "--iters", sweeps)
        task.run("export", task.folder / "model", "--to", "npy", "-o", out)
        return seconds, self.perplexity(np.load(out / "components_by_time.npy"), json.loads((out / "columns.json").read_text()))

    def tomotopy(self, budget: float) -> tuple[float, int, float]:
        """Return its seconds, sweeps and perplexity at its default settings."""
        model = importlib.import_module("tomotopy").DTModel(k=self.topics, t=self.periods, seed=1)
        for record, doc in zip(self.task.train, self.train, strict=True):
            if doc:
                model.add_doc(doc, timepoint=self.period(record["label"]))
        start = time.perf_counter()
        while time.perf_counter() - start < budget:
            model.train(10, workers=self.task.threads, callback_interval=0)
        seconds = time.perf_counter() - start
        phi = np.array([[model.get_topic_word_dist(k, timepoint=t) for t in range(self.periods)] for k in range(self.topics)])
        return seconds, model.global_step, self.perplexity(phi, list(model.used_vocabs))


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
    p.add_argument("--peer-seconds", type=float, default=45)
    args = p.parse_args()
    print(f"{machine()}, {args.threads} threads")
    with tempfile.TemporaryDirectory() as folder:
        task = Task(*passages(), Path(folder) / "passages", args.threads)
        quality(task, args.sizes)
        speed(task, 20, args.peer_seconds)


if __name__ == "__main__":
    main()
