"""Times gpufit's LDA beside MALLET and tomotopy, and prints Markdown tables.

Training: each peer runs 200 sweeps. gpufit runs the fewest sweeps, on a ladder,
that come within 1% of that peer's held-out perplexity. `gpufit eval` scores all.
The ratio in brackets is from one fit with --no-warm-up.

Inference: each peer runs its default 100 sweeps on half of each held-out
document. gpufit, given that peer's topics, runs the fewest sweeps that predict
the other half at least as well. This script scores both.

A peer that is not installed is reported as unmeasured.
"""

import bisect
import functools
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import lda_peers as peers
import numpy as np
from common import gpufit, header, machine, parser, row
from corpora import CORPORA, Corpus, Docs
from numpy.typing import NDArray

TRAIN_LADDER = (10, 20, 30, 40, 50, 60, 70, 80, 90, 100, 120, 140, 160, 180, 200, 240, 300, 400, 600)
INFER_LADDER = (3, 5, 8, 10, 15, 20, 25, 30, 40, 50, 70, 100, 150)
REPEATS = 3
UNMEASURED = ("unmeasured", "", "")


class Attempt(NamedTuple):
    sweeps: int
    seconds: float
    perplexity: float


class Contest:
    """One corpus and number of topics."""

    def __init__(self, corpus: Corpus, topics: int, threads: int, folder: Path) -> None:
        self.topics, self.folder = topics, folder
        self.flags = ("--threads", threads, "--device", "cpu")
        self.model = folder / "ours.gpufit"
        rng = np.random.default_rng(1)
        shuffled: Docs = [rng.permutation(doc).tolist() for doc in corpus.test]
        self.observed = [sorted(doc[len(doc) // 2 :]) for doc in shuffled]
        self.scored = [doc[: len(doc) // 2] for doc in shuffled]
        self.train = corpus.write(corpus.train, folder / "docword.train.txt")
        self.test = corpus.write(corpus.test, folder / "docword.test.txt")
        self.new = corpus.write(self.observed, folder / "docword.new.txt")
        self.attempt = functools.cache(self._attempt)
        self.fit(1)  # a model of the right shape, to hold the peers' topics

    def fit(self, sweeps: int, *flags: str) -> float:
        args = ("-k", self.topics, "--iters", sweeps, "--seed", 1, "-o", self.model, *flags)
        return float(gpufit("fit", "lda", self.train, *args, *peers.PRIORS, *self.flags)["fit_seconds"])

    def perplexity(self, model: Path) -> float:
        return float(gpufit("eval", model, self.test, *self.flags)["perplexity"])

    def _attempt(self, sweeps: int, *flags: str) -> Attempt:
        return Attempt(sweeps, self.fit(sweeps, *flags), self.perplexity(self.model))

    def reach(self, goal: float, *flags: str) -> Attempt | None:
        """Bisect the ladder for a short fit within 1% of the goal."""
        rung = bisect.bisect_left(TRAIN_LADDER, True, key=lambda n: self.attempt(n, *flags).perplexity <= 1.01 * goal)
        return self.attempt(TRAIN_LADDER[rung], *flags) if rung < len(TRAIN_LADDER) else None

    def npmi(self, model: Path) -> float:
        return float(gpufit("eval", model, self.train, *self.flags)["npmi"])

    def race_training(self, peer: peers.PeerFit) -> tuple[str, str, str]:
        model = peer.save(self.model, self.folder / "peer.gpufit")
        goal = self.perplexity(model)
        theirs = f"{peer.seconds:.1f} s, {goal:.0f}, {self.npmi(model):.2f}"
        cold, warm = self.reach(goal, "--no-warm-up"), self.reach(goal)
        if warm is None:
            return theirs, "not reached", ""
        seconds = statistics.median([warm.seconds, *(self.fit(warm.sweeps) for _ in range(REPEATS - 1))])
        ours = f"{seconds:.2f} s, {warm.perplexity:.0f}, {self.npmi(self.model):.2f} ({warm.sweeps})"
        without = f"{peer.seconds / cold.seconds:.1f}" if cold else "not reached"
        return theirs, ours, f"{peer.seconds / seconds:.1f} ({without})"

    def completion(self, mixtures: NDArray[np.float64], phi: NDArray[np.float64]) -> float:
        logs = [np.log(phi[doc] @ mixture) for doc, mixture in zip(self.scored, mixtures, strict=True)]
        return float(np.exp(-np.concatenate(logs).mean()))

    def race_inference(self, peer: peers.PeerFit) -> tuple[str, str, str]:
        if peer.mixtures is None:
            return UNMEASURED
        model, out, phi = peer.save(self.model, self.folder / "peer.gpufit"), self.folder / "mixtures.npy", peer.phi()
        goal = self.completion(peer.mixtures, phi)
        theirs = f"{peer.infer_seconds:.2f} s, {goal:.0f}"

        def predict(sweeps: int) -> float:
            return float(gpufit("predict", model, self.new, "--iters", sweeps, "-o", out, *self.flags)["predict_seconds"])

        for sweeps in INFER_LADDER:
            predict(sweeps)
            if (reached := self.completion(np.load(out), phi)) <= goal:
                seconds = statistics.median(predict(sweeps) for _ in range(REPEATS))
                return theirs, f"{seconds:.3f} s, {reached:.0f} ({sweeps})", f"{peer.infer_seconds / seconds:.1f}"
        return theirs, "not reached", ""


def main() -> None:
    p = parser(__doc__)
    p.add_argument("--corpora", nargs="+", choices=CORPORA, default=["20ng", "nips", "ap", "snippets"])
    p.add_argument("--topics", nargs="+", type=int, default=[20, 100, 1000])
    p.add_argument("--infer", nargs="*", choices=CORPORA, default=["nips", "ap", "snippets"], help="corpora to time inference on")
    args = p.parse_args()
    print(f"{machine()}; {args.threads} threads. Cells are seconds, perplexity, NPMI (gpufit's sweeps).")
    names = ["Corpus", "K", "MALLET", "gpufit", "Times", "tomotopy", "gpufit", "Times"]
    header(names)
    inference = []
    for name in args.corpora:
        corpus = CORPORA[name]()
        for topics in args.topics:
            with tempfile.TemporaryDirectory() as folder:
                contest = Contest(corpus, topics, args.threads, Path(folder))
                new = contest.observed if name in args.infer else None
                # tomotopy copies its whole table for each new document, which at large K takes it minutes.
                fits = [
                    peers.mallet(corpus, topics, args.threads, new),
                    peers.tomotopy(corpus, topics, args.threads, new if topics <= 100 else None),
                ]
                mallets = [fit for fit in (fits[0], peers.mallet(corpus, topics, 1)) if fit]
                fastest = [min(mallets, key=lambda fit: fit.seconds, default=None), fits[1]]
                row(name, topics, *(cell for fit in fastest for cell in (contest.race_training(fit) if fit else UNMEASURED)))
                if new:
                    cells = (cell for fit in fits for cell in (contest.race_inference(fit) if fit else UNMEASURED))
                    inference.append((name, topics, *cells))
    if inference:
        header(names)
        for result in inference:
            row(*result)


if __name__ == "__main__":
    main()
