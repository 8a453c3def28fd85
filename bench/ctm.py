"""Checks the correlated topic model's quality and speed, and prints Markdown tables.

Quality: held-out perplexity at K = 100 beside LDA with fixed priors, after as many sweeps.

Speed: whole fits of 20 Newsgroups. tomotopy is timed for a few sweeps only, after
its start, and is compared sweep for sweep with gpufit's whole fit. It is reported
as unmeasured where it cannot be imported.
"""

import importlib
import importlib.util
import tempfile
import time
from pathlib import Path
from typing import Any

from common import gpufit, header, machine, parser, row
from corpora import CORPORA, Corpus

PEER_TOPICS = 50
PEER_SECONDS = 8


def tomotopy_sweep(corpus: Corpus, threads: int) -> float | None:
    """Return the seconds a sweep in tomotopy's fastest pair of them: it draws the logits in every second one."""
    if importlib.util.find_spec("tomotopy") is None:
        return None
    model = importlib.import_module("tomotopy").CTModel(k=PEER_TOPICS, eta=0.01, seed=1)
    for doc in corpus.train:
        model.add_doc([str(w) for w in doc])
    model.train(0, workers=threads)
    sweeps: list[float] = []
    while 2 * sum(sweeps) < PEER_SECONDS:
        start = time.perf_counter()
        model.train(2, workers=threads)
        sweeps.append((time.perf_counter() - start) / 2)
    return min(sweeps)


def main() -> None:
    p = parser(__doc__)
    p.add_argument("--corpora", nargs="*", choices=CORPORA, default=["ap", "kos", "20ng"], help="corpora to score")
    p.add_argument("--timed", choices=CORPORA, default="20ng", help="corpus to time")
    p.add_argument("--iters", type=int, default=350)
    args = p.parse_args()
    flags = ("--threads", args.threads, "--device", "cpu")
    print(f"{machine()}; {args.threads} threads; {args.iters} sweeps.")
    with tempfile.TemporaryDirectory() as name:
        train, test, model = (Path(name) / file for file in ("docword.train.txt", "docword.test.txt", "model.gpufit"))

        def fit(kind: str, topics: int, *more: str) -> dict[str, Any]:
            return gpufit("fit", kind, train, "-k", topics, "--iters", args.iters, "-o", model, *flags, *more)

        def perplexity(kind: str, *more: str) -> float:
            fit(kind, 100, *more)
            return float(gpufit("eval", model, test, *flags)["perplexity"])

        header(["Corpus, K = 100", "LDA, fixed priors", "ctm", "Change", "Target"])
        for corpus_name in args.corpora:
            corpus = CORPORA[corpus_name]()
            corpus.write(corpus.train, train)
            corpus.write(corpus.test, test)
            plain, correlated = perplexity("lda", "--fixed-priors"), perplexity("ctm")
            row(corpus_name, f"{plain:.0f}", f"{correlated:.0f}", f"{correlated / plain - 1:+.1%}", "0% or less")

        corpus = CORPORA[args.timed]()
        corpus.write(corpus.train, train)
        header([args.timed, "gpufit", "tomotopy", "Times", "Target"])
        row("K = 200, the whole fit", f"{fit('ctm', 200)['fit_seconds']:.1f} s", "", "", "60 s")
        ours, theirs = fit("ctm", PEER_TOPICS)["fit_seconds"] / args.iters, tomotopy_sweep(corpus, args.threads)
        peer = (f"{theirs:.2f} s", f"{theirs / ours:.0f}") if theirs else ("unmeasured", "")
        row(f"K = {PEER_TOPICS}, a sweep", f"{ours:.3f} s", *peer, "10 times")


if __name__ == "__main__":
    main()
