"""Checks hdp, nplda and --bursty on real and generated text, and times hdp beside tomotopy.

Quality: held-out perplexity at K = 100, with each fit's seconds.

Speed: tomotopy's HDP starts from 100 topics and runs 200 sweeps, or as many as
fit in --cap seconds. gpufit's runs the fewest sweeps, on a ladder, that reach its
held-out perplexity. `gpufit eval` scores both. tomotopy gets the better of its own
document prior and a symmetric one, and is unmeasured where it is not installed.
"""

import importlib.util
import tempfile
import time
from pathlib import Path

import lda_peers as peers
import numpy as np
from common import gpufit, header, machine, parser, row
from corpora import CORPORA, Corpus

TOPICS = 100
LADDER = (10, 15, 20, 30, 40, 60, 80, 120, 200, 300)
MODELS = (("lda", "--fixed-priors"), ("hdp",), ("nplda",), ("nplda", "--bursty"))


class Split:
    """One corpus on disk, to fit and score."""

    def __init__(self, corpus: Corpus, threads: int, folder: Path) -> None:
        self.corpus, self.threads, self.folder = corpus, threads, folder
        self.flags = ("--threads", threads, "--device", "cpu")
        self.model = folder / "ours.gpufit"
        self.train = corpus.write(corpus.train, folder / "docword.train.txt")
        self.test = corpus.write(corpus.test, folder / "docword.test.txt")

    def fit(self, model: str, *flags: object) -> float:
        return float(gpufit("fit", model, self.train, "-o", self.model, *flags, *self.flags)["fit_seconds"])

    def perplexity(self, model: Path) -> float:
        return float(gpufit("eval", model, self.test, *self.flags)["perplexity"])

    def quality(self, sweeps: int) -> list[str]:
        fits = [(self.fit(*model, "-k", TOPICS, "--iters", sweeps), self.perplexity(self.model)) for model in MODELS]
        lda, hdp, nplda, bursty = (perplexity for _, perplexity in fits)
        verdict = "yes" if bursty < nplda < lda and hdp <= lda else "NO"
        return [*(f"{perplexity:.0f} ({seconds:.1f} s)" for seconds, perplexity in fits), verdict, f"{fits[3][0] / fits[2][0] - 1:+.0%}"]

    def tomotopy(self, cap: float) -> tuple[float, float, str]:
        """Return the seconds and the perplexity of tomotopy's HDP, and what it did."""
        model = importlib.import_module("tomotopy").HDPModel(initial_k=TOPICS, alpha=peers.ALPHA, eta=peers.BETA, seed=1)
        for doc in self.corpus.train:
            model.add_doc([str(w) for w in doc])
        start = time.perf_counter()
        while model.global_step < peers.SWEEPS and time.perf_counter() - start < cap:
            model.train(10, workers=self.threads, callback_interval=0)
        seconds = time.perf_counter() - start
        counts, docs = np.zeros((self.corpus.words, model.k)), np.zeros(model.k)
        ids = np.array([int(w) for w in model.vocabs])
        for doc in model.docs:
            np.add.at(counts, (ids[doc.words], doc.topics), 1)
            docs[np.unique(doc.topics)] += 1
        live = docs > 0
        fit = peers.PeerFit(seconds, counts[:, live])
        self.fit("lda", "-k", int(live.sum()), "--iters", 1, *peers.PRIORS)  # a model of the right shape, to hold its topics
        priors = (np.full(live.sum(), peers.ALPHA), np.maximum(model.alpha * docs[live] / docs.sum(), 2e-6))
        peer = self.folder / "peer.gpufit"
        best = min(self.perplexity(fit.save(self.model, peer, more={"alpha.npy": alpha.astype(np.float32)})) for alpha in priors)
        return seconds, best, f"{model.global_step} sweeps, {live.sum()} topics"

    def race(self, cap: float) -> list[str]:
        if importlib.util.find_spec("tomotopy") is None:
            return ["unmeasured", "", ""]
        seconds, goal, did = self.tomotopy(cap)
        theirs = f"{seconds:.1f} s, {goal:.0f} ({did})"
        for sweeps in LADDER:
            ours = self.fit("hdp", "--iters", sweeps)
            if (reached := self.perplexity(self.model)) <= goal:
                return [theirs, f"{ours:.2f} s, {reached:.0f} ({sweeps} sweeps)", f"{seconds / ours:.1f}"]
        return [theirs, "not reached", ""]


def planted(topics: int, threads: int, folder: Path) -> list[int]:
    """Return how many topics hdp and nplda use, by default, on text drawn from LDA with that many."""
    rng, words = np.random.default_rng(topics), 1000
    phi, mixtures = rng.dirichlet(np.full(words, 0.05), topics), rng.dirichlet(np.full(topics, 2 / topics), 1000)
    docs = [rng.choice(words, 80, p=mixture @ phi).tolist() for mixture in mixtures]
    split = Split(Corpus(words, docs, docs[:1]), threads, folder)
    found = []
    for model in ("hdp", "nplda"):
        split.fit(model)
        found.append(len(gpufit("show", split.model)["components"]))
    return found


def main() -> None:
    p = parser(__doc__)
    p.add_argument("--corpora", nargs="*", choices=CORPORA, default=["ap", "kos", "20ng"])
    p.add_argument("--iters", type=int, default=300, help="sweeps of the fits whose quality is compared")
    p.add_argument("--cap", type=float, default=15, help="seconds after which tomotopy is stopped")
    p.add_argument("--planted", nargs="*", type=int, default=[5, 20, 40])
    args = p.parse_args()
    print(f"{machine()}; {args.threads} threads. Held-out perplexity at K = {TOPICS} after {args.iters} sweeps.")
    header(["Corpus", "lda, fixed priors", "hdp", "nplda", "nplda --bursty", "In the expected order", "Time for --bursty (aim +25%)"])
    races = []
    with tempfile.TemporaryDirectory() as folder:
        for name in args.corpora:
            split = Split(CORPORA[name](), args.threads, Path(folder))
            row(name, *split.quality(args.iters))
            races.append((name, *split.race(args.cap)))
        header(["Corpus", "tomotopy's HDP", "gpufit's hdp", "Times (aim 3)"])
        for race in races:
            row(*race)
        header(["Planted topics", "hdp finds", "nplda finds"])
        for topics in args.planted:
            row(topics, *planted(topics, args.threads, Path(folder)))


if __name__ == "__main__":
    main()
