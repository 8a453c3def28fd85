"""Compares LDA's held-out perplexity with learned and with fixed priors, at default settings."""

import tempfile
from pathlib import Path

from common import gpufit, header, parser, row
from corpora import CORPORA


def main() -> None:
    p = parser(__doc__)
    p.add_argument("--corpora", nargs="+", choices=CORPORA, default=["20ng", "kos", "ap", "snippets"])
    p.add_argument("--topics", nargs="+", type=int, default=[20, 100])
    p.add_argument("--iters", type=int, default=1000)
    args = p.parse_args()
    header(["Corpus", "K", "Fixed", "Learned", "Change"])
    with tempfile.TemporaryDirectory() as name:
        model = Path(name) / "model.gpufit"
        for corpus_name in args.corpora:
            corpus = CORPORA[corpus_name]()
            train = corpus.write(corpus.train, Path(name) / "docword.train.txt")
            test = corpus.write(corpus.test, Path(name) / "docword.test.txt")
            for topics in args.topics:
                scores = []
                for flags in (["--fixed-priors"], []):
                    gpufit("fit", "lda", train, "-k", topics, "--iters", args.iters, "--threads", args.threads, "-o", model, *flags)
                    scores.append(gpufit("eval", model, test)["perplexity"])
                row(corpus_name, topics, f"{scores[0]:.0f}", f"{scores[1]:.0f}", f"{scores[1] / scores[0] - 1:+.1%}")


if __name__ == "__main__":
    main()
