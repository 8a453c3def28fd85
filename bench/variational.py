"""Times variational LDA to the perplexity of gensim's and scikit-learn's.

Every tool has the same fixed priors, and `gpufit eval` scores each one's topics. gpufit
gets the fewest iterations, from a short list, that reach the peer's perplexity.
"""

import functools
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import gpufit, header, machine, parser, row
from corpora import CORPORA, Corpus
from gensim.matutils import Sparse2Corpus
from gensim.models import LdaModel, LdaMulticore
from lda_peers import ALPHA, BETA, PRIORS, PeerFit
from scipy.sparse import csr_matrix
from sklearn.decomposition import LatentDirichletAllocation
from threadpoolctl import threadpool_limits

METHODS = ("vb", "online", "cvb0")
LADDER = (1, 2, 3, 5, 8, 12, 20, 30)
SCORED_DOCS, SAMPLES, TARGET = 2000, 1024, 10


def matrix(corpus: Corpus) -> csr_matrix:
    rows = np.repeat(np.arange(len(corpus.train)), [len(doc) for doc in corpus.train])
    return csr_matrix((np.ones(len(rows)), (rows, np.concatenate(corpus.train))), shape=(len(corpus.train), corpus.words))


def with_gensim(counts: csr_matrix, topics: int, passes: int, threads: int) -> PeerFit:
    docs = list(Sparse2Corpus(counts, documents_columns=False))
    # The workers are processes, beside which OpenBLAS's own threads only spin.
    model = LdaModel if threads == 1 else functools.partial(LdaMulticore, workers=threads)
    start = time.perf_counter()
    with threadpool_limits(1):
        lda = model(docs, topics, passes=passes, alpha=[ALPHA] * topics, eta=BETA, eval_every=None, random_state=1)
    return PeerFit(time.perf_counter() - start, lda.state.sstats.T.astype(np.float64))


def with_sklearn(counts: csr_matrix, topics: int, passes: int, threads: int) -> PeerFit:
    lda = LatentDirichletAllocation(topics, doc_topic_prior=ALPHA, topic_word_prior=BETA, max_iter=passes, n_jobs=threads, random_state=1)
    LatentDirichletAllocation(2, max_iter=1, n_jobs=threads).fit(counts[: 4 * threads])  # starts the workers, off the clock
    start = time.perf_counter()
    with threadpool_limits(1):
        lda.fit(counts)
    return PeerFit(time.perf_counter() - start, np.maximum(lda.components_.T - BETA, 0))


PEERS: dict[str, Callable[[csr_matrix, int, int, int], PeerFit]] = {"gensim": with_gensim, "scikit-learn": with_sklearn}


@dataclass(frozen=True)
class Work:
    """A corpus on disk, and the size of its fits."""

    train: Path
    test: Path
    topics: int
    threads: int

    @property
    def model(self) -> Path:
        return self.train.with_name("model.gpufit")

    def score(self, model: Path) -> float:
        return float(gpufit("eval", model, self.test, "--format", "uci", "--threads", self.threads)["perplexity"])


@functools.cache
def fit(work: Work, method: str, *flags: object) -> tuple[float, float]:
    """Return the seconds and the perplexity of a fit."""
    where = (work.train, "--format", "uci", "-o", work.model, "--device", "cpu", "--threads", work.threads)
    return gpufit("fit", "lda", *where, "-k", work.topics, "--method", method, *flags)["fit_seconds"], work.score(work.model)


def race(work: Work, method: str, seconds: float, perplexity: float) -> str:
    for iterations in LADDER:
        took, reached = fit(work, method, *PRIORS, "--iters", iterations)
        if reached <= perplexity:
            return f"{took:.2f} s ({iterations}; {reached:.0f}), {seconds / took:.0f}x"
    return f"not reached: {reached:.0f} after {iterations}"


def compare(name: str, corpus: Corpus, work: Work, passes: int) -> None:
    fit(work, "cvb0", *PRIORS, "--iters", 1)  # leaves a model of this shape, to hold the peers' topics
    for peer, run in PEERS.items():
        theirs = run(matrix(corpus), work.topics, passes, work.threads)
        perplexity = work.score(theirs.save(work.model, work.model.with_name("peer.gpufit"), SAMPLES))
        row(name, peer, f"{theirs.seconds:.1f} s", f"{perplexity:.0f}", *(race(work, method, theirs.seconds, perplexity) for method in METHODS))


def main() -> None:
    p = parser(__doc__)
    p.add_argument("--corpora", nargs="+", default=["20ng", "ap"], choices=CORPORA)
    p.add_argument("--topics", type=int, default=100)
    p.add_argument("--passes", type=int, default=5, help="of each peer")
    p.add_argument("--no-defaults", action="store_true", help="leave out the table of default fits")
    args = p.parse_args()
    print(f"{machine()}; {args.threads} threads; K = {args.topics}; {args.passes} passes of each peer.")
    print(f"A cell has gpufit's time (iterations; perplexity) and its speed-up. The target is {TARGET}x the faster peer.")
    header(["Corpus", "Peer", "Its time", "Its perplexity", *METHODS])
    with tempfile.TemporaryDirectory() as folder:
        works = {}
        for name in args.corpora:
            corpus = CORPORA[name]()
            scored = corpus.test[:: 1 + len(corpus.test) // SCORED_DOCS]
            files = corpus.write(corpus.train, Path(folder, name)), corpus.write(scored, Path(folder, name + ".test"))
            works[name] = Work(*files, args.topics, args.threads)
            compare(name, corpus, works[name], args.passes)
        if not args.no_defaults:
            header(["Corpus", "Method, with its defaults", "Time", "Perplexity"])
            for name, work in works.items():
                for method in METHODS:
                    seconds, perplexity = fit(work, method)
                    row(name, method, f"{seconds:.2f} s", f"{perplexity:.0f}")


if __name__ == "__main__":
    main()
