"""MetaLDA: quality on the web snippets, coverage of planted effects, and time against tomotopy's DMR."""

import gzip
import importlib
import importlib.util
import json
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import DATA, gpufit, header, machine, parser, row
from corpora import Corpus, Docs, lines, uci
from lda_peers import PeerFit
from numpy.typing import NDArray

Floats = NDArray[np.float64]
SNIPPETS = DATA / "websnippets"
AS_TOKENISED = (
    "--stopwords",
    "none",
    "--min-df",
    1,
    "--max-df",
    1,
    "--min-length",
    1,
    "--keep-numbers",
)
TOPICS = 100


def quality(folder: Path, threads: int) -> None:
    """Compare with LDA on the snippets. NPMI is taken on the training documents, which are four times as many."""
    features = ("--word-features", SNIPPETS / "binary_embeddings.txt.gz")
    train, test, model = (
        SNIPPETS / "train.jsonl.gz",
        SNIPPETS / "test.jsonl.gz",
        folder / "snippets",
    )
    header(
        [
            "Web snippets, K = 100, 1,000 sweeps",
            "Perplexity",
            "NPMI, held out",
            "NPMI, training",
            "Seconds",
        ]
    )
    for name, *call in (
        ("`lda --fixed-priors`", "lda", "--fixed-priors"),
        ("`lda`", "lda"),
        ("`metalda`, labels", "metalda"),
        ("`metalda`, word features", "metalda", "--covariates", "none", *features),
        ("`metalda`, both (target: beats `lda` on each)", "metalda", *features),
    ):
        fit = gpufit(
            "fit",
            *call,
            train,
            *AS_TOKENISED,
            "-k",
            TOPICS,
            "--threads",
            threads,
            "-o",
            model,
        )
        held, seen = gpufit("eval", model, test), gpufit("eval", model, train)
        row(
            name,
            f"{held['perplexity']:.0f}",
            f"{held['npmi']:.3f}",
            f"{seen['npmi']:.3f}",
            f"{fit['fit_seconds']:.2f}",
        )


@dataclass
class Planted:
    """Five topics whose priors depend on a group of three and on an age."""

    words: Floats
    terms: Floats
    groups: NDArray[np.int64]
    ages: Floats

    def shares(self, groups: NDArray[np.int64] | int, ages: Floats | float) -> Floats:
        alpha = self.alpha(groups, ages)
        mean: Floats = (alpha / alpha.sum(axis=1, keepdims=True)).mean(axis=0)
        return mean

    def alpha(self, groups: NDArray[np.int64] | int, ages: Floats | float) -> Floats:
        alpha: Floats = 0.3 * np.exp(
            self.terms[groups]
            + np.outer(np.broadcast_to(ages, self.ages.shape) - 50, self.terms[3]) / 25
        )
        return alpha


def plant(seed: int, docs: int, length: int, folder: Path) -> Planted:
    """Write a corpus and its covariates, and return what is true of them."""
    rng = np.random.default_rng(seed)
    p = Planted(
        rng.dirichlet(np.full(200, 0.05), 5),
        rng.normal(0, 0.5, (4, 5)),
        rng.integers(0, 3, docs),
        rng.normal(50, 12, docs).round(1),
    )
    counts = [
        rng.multinomial(length, rng.dirichlet(alpha) @ p.words)
        for alpha in p.alpha(p.groups, p.ages)
    ]
    np.save(folder / "planted.npy", np.array(counts, dtype=np.float32))
    (folder / "planted.csv").write_text(
        "group,age\n"
        + "".join(f"g{g},{age}\n" for g, age in zip(p.groups, p.ages, strict=True))
    )
    return p


def coverage(folder: Path, threads: int, corpora: int) -> None:
    """Count the 95% intervals that hold the true effect."""
    header(
        [
            f"Planted effects, {corpora} corpora a row",
            "Method",
            "Intervals",
            "Covered (target: about 95%)",
            "Correlation with the truth",
        ]
    )
    for docs, length, method in (
        (500, 100, "mean"),
        (1000, 15, "mean"),
        (1000, 15, "exact"),
    ):
        hits, pairs = [], []
        for seed in range(corpora):
            p, model = plant(seed, docs, length, folder), folder / "planted"
            covariates = (
                "--metadata",
                folder / "planted.csv",
                "--covariates",
                "group=g0,age",
            )
            gpufit(
                "fit",
                "metalda",
                folder / "planted.npy",
                *covariates,
                "-k",
                5,
                "--method",
                method,
                "--seed",
                seed,
                "--threads",
                threads,
                "-o",
                model,
            )
            with np.load(model) as arrays:
                found = (np.sqrt(p.words) @ np.sqrt(arrays["components"]).T).argmax(
                    axis=1
                )
            topics = gpufit("show", model)["components"]
            for k, at in enumerate(found):
                for e in topics[at]["effects"]:
                    ends = (e["value"], e["reference"])
                    after, before = (
                        p.shares(p.groups, float(v))
                        if e["covariate"] == "age"
                        else p.shares(int(v[1]), p.ages)
                        for v in ends
                    )
                    hits.append(e["low"] <= after[k] - before[k] <= e["high"])
                    pairs.append((e["change"], after[k] - before[k]))
        row(
            f"{docs} documents of {length} words",
            method,
            len(hits),
            f"{np.mean(hits):.1%}",
            f"{np.corrcoef(np.array(pairs).T)[0, 1]:.3f}",
        )


def labelled(name: str) -> tuple[Corpus, list[str], list[str]]:
    """Return a corpus whose words all occur in training, with the labels of both its parts."""
    parts: list[list[tuple[list[int], str]]] = []
    spellings: dict[str, int] = {}
    for part in ("train", "test"):
        if name == "20ng":
            labels = [line.strip() for line in lines(f"20ng/labels.{part}.txt.gz")]
            parts.append(
                list(zip(uci(f"20ng/docword.{part}.txt.gz"), labels, strict=True))
            )
        else:
            with gzip.open(SNIPPETS / f"{part}.jsonl.gz") as f:
                parts.append(
                    [
                        (
                            [
                                spellings.setdefault(w, len(spellings))
                                for w in r["text"].split()
                            ],
                            r["label"],
                        )
                        for r in map(json.loads, f)
                    ]
                )
    ids = {w: i for i, w in enumerate(sorted({w for doc, _ in parts[0] for w in doc}))}
    train, test = (
        [
            (kept, label)
            for doc, label in part
            if (kept := [ids[w] for w in doc if w in ids])
        ]
        for part in parts
    )
    return (
        Corpus(len(ids), [doc for doc, _ in train], [doc for doc, _ in test]),
        [label for _, label in train],
        [label for _, label in test],
    )


def dmr(
    docs: Docs, labels: list[str], threads: int, sweeps: int, like: Path, path: Path
) -> float:
    """Fit tomotopy's DMR with its defaults, put its counts and priors in a copy of a gpufit model, and return its seconds."""
    model = importlib.import_module("tomotopy").DMRModel(k=TOPICS, seed=1)
    for doc, label in zip(docs, labels, strict=True):
        model.add_doc([str(w) for w in doc], metadata=label)
    start = time.perf_counter()
    model.train(sweeps, workers=threads, callback_interval=0)
    seconds = time.perf_counter() - start
    ids = np.array([int(w) for w in model.vocabs])
    counts = np.zeros((len(ids), TOPICS))
    for doc in model.docs:
        np.add.at(counts, (ids[doc.words], doc.topics), 1)
    alpha = [np.ones(TOPICS)] + [
        model.get_topic_prior(label) for label in sorted(set(labels))
    ]
    PeerFit(seconds, counts).save(
        like,
        path,
        beta=model.eta,
        more={"coefficients.npy": np.log(alpha).astype(np.float32)},
    )
    return seconds


def speed(folder: Path, threads: int, name: str, sweeps: int) -> None:
    """Find the fewest sweeps that reach DMR's held-out perplexity, by one scorer."""
    corpus, *labels = labelled(name)
    inputs = []
    for part, docs, names in zip(
        ("train", "test"), (corpus.train, corpus.test), labels, strict=True
    ):
        (folder / f"{part}.labels").write_text("\n".join(names) + "\n")
        inputs.append(
            (
                corpus.write(docs, folder / f"docword.{part}.txt"),
                "--label",
                folder / f"{part}.labels",
            )
        )
    model = folder / "ours"
    fit = (
        "fit",
        "metalda",
        *inputs[0],
        "-k",
        TOPICS,
        "--threads",
        threads,
        "-o",
        model,
    )
    gpufit(*fit, "--iters", 1)
    theirs = dmr(corpus.train, labels[0], threads, sweeps, model, folder / "theirs")
    target = gpufit("eval", folder / "theirs", *inputs[1])["perplexity"]
    for ours in (20, 30, 45, 70, 100, 150, 250, 400):
        seconds = gpufit(*fit, "--iters", ours)["fit_seconds"]
        perplexity = gpufit("eval", model, *inputs[1])["perplexity"]
        if perplexity <= target:
            break
    verdict = f"{theirs / seconds:.1f}x" if perplexity <= target else "not reached"
    row(
        name,
        f"{sweeps} sweeps, {theirs:.1f} s",
        f"{target:.0f}",
        f"{ours} sweeps, {seconds:.2f} s",
        f"{perplexity:.0f}",
        verdict,
    )


def main() -> None:
    p = parser(__doc__)
    p.add_argument("--only", choices=["quality", "coverage", "speed"])
    p.add_argument(
        "--corpora",
        type=int,
        default=10,
        help="planted corpora for each row of coverage",
    )
    p.add_argument("--sweeps", type=int, default=100, help="of tomotopy")
    args = p.parse_args()
    print(f"{machine()}; {args.threads} threads")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.only in (None, "quality"):
            quality(folder, args.threads)
        if args.only in (None, "coverage"):
            coverage(folder, args.threads, args.corpora)
        if args.only in (None, "speed") and importlib.util.find_spec("tomotopy"):
            header(
                [
                    "Labels as the covariate, K = 100",
                    "tomotopy DMR",
                    "Perplexity",
                    "gpufit",
                    "Perplexity",
                    "Speed-up (target: 3x)",
                ]
            )
            for corpus in ("snippets", "20ng"):
                speed(folder, args.threads, corpus, args.sweeps)


if __name__ == "__main__":
    main()
