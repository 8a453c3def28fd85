"""Sub-topics: held-out perplexity and time on the web snippets, beside LDA with learned priors."""

import statistics
import tempfile
from pathlib import Path

from common import gpufit, header, machine, parser, row
from metalda import AS_TOKENISED, SNIPPETS

FEATURES = ("--word-features", SNIPPETS / "binary_embeddings.txt.gz")
# Each has a name, whether it gets every seed, and its arguments. LDA comes first.
FITS = (
    ("`lda`", True, ("lda",)),
    (
        "`subtopics`, word features (target: below `lda`)",
        True,
        ("subtopics", *FEATURES),
    ),
    ("`subtopics`, embeddings from the corpus", False, ("subtopics",)),
)


def main() -> None:
    p = parser(__doc__)
    p.add_argument("-k", type=int, default=100)
    p.add_argument("--iters", type=int, default=1000)
    p.add_argument("--seeds", type=int, default=3)
    args = p.parse_args()
    print(f"{machine()}; {args.threads} threads")
    header(
        [
            f"Web snippets, K = {args.k}, {args.iters:,} sweeps",
            "Perplexity, by seed",
            "NPMI, held out",
            "NMI with the labels",
            "Seconds",
            "Times LDA's",
        ]
    )
    plain = 0.0
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model"
        settings = (
            *AS_TOKENISED,
            "-k",
            args.k,
            "--iters",
            args.iters,
            "--threads",
            args.threads,
            "-o",
            model,
        )
        for name, repeated, call in FITS:
            times, scores = [], []
            for seed in range(args.seeds if repeated else 1):
                times.append(
                    gpufit(
                        "fit",
                        *call,
                        SNIPPETS / "train.jsonl.gz",
                        *settings,
                        "--seed",
                        seed,
                    )["fit_seconds"]
                )
                scores.append(gpufit("eval", model, SNIPPETS / "test.jsonl.gz"))
            seconds = statistics.median(times)
            plain = plain or seconds
            means = (
                f"{statistics.mean(s[score] for s in scores):.3f}"
                for score in ("npmi", "nmi")
            )
            row(
                name,
                ", ".join(f"{s['perplexity']:.0f}" for s in scores),
                *means,
                f"{seconds:.1f}",
                f"{seconds / plain:.1f}",
            )


if __name__ == "__main__":
    main()
