"""GloVe: neighbours on real text, its use to MetaLDA on short texts, and time against Stanford's programs.

The comparison runs where Stanford's vocab_count, cooccur, shuffle and glove are on PATH.
"""

import gzip
import json
import re
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import DATA, gpufit, header, machine, parser, row
from gensim.models import KeyedVectors
from gensim.test.utils import datapath
from metalda import AS_TOKENISED, SNIPPETS
from numpy.typing import NDArray
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

Floats = NDArray[np.float64]
NEWS, ADDRESSES = DATA / "20ng" / "train.jsonl.gz", DATA / "sotu" / "sotu.jsonl.gz"
STANFORD = ("vocab_count", "cooccur", "shuffle", "glove")
# gpufit's defaults, which both programs are given.
DIMENSIONS, WINDOW, X_MAX, POWER = 50, 10, 100, 0.75
TEXTS = (
    ("20 Newsgroups", NEWS, "nasa,hockey,god,scsi,gun,encryption"),
    ("State of the Union", ADDRESSES, "army,gold,tax,soviet,schools,war"),
)


def export(model: Path) -> Path:
    """Write a model's vectors beside it, and return their file."""
    gpufit("export", model, "--to", "vectors", "-o", model.with_suffix(".out"))
    return model.with_suffix(".out") / "vectors.txt"


def similarity(vectors: KeyedVectors) -> tuple[float, float]:
    """Return the rank correlation with people's ratings in WordSim-353, which comes with gensim, over the known pairs, and its p-value."""
    correlation, p = vectors.evaluate_word_pairs(datapath("wordsim353.tsv"))[1]
    return float(correlation), float(p)


def neighbours(folder: Path, threads: int) -> None:
    """Fit with the defaults, score the export on people's ratings, and check the neighbours that show lists against gensim's."""
    header(["Text", "WordSim-353 (target: above 0, p < 0.01)", "Word", "Nearest five", "The same in gensim"])
    for name, text, words in TEXTS:
        model = folder / "neighbours"
        gpufit("fit", "glove", text, "--threads", threads, "-o", model)
        vectors = KeyedVectors.load_word2vec_format(export(model))
        correlation, p = similarity(vectors)
        lead = name, f"{correlation:.2f}, p = {p:.0e}"
        for shown in gpufit("show", model, "--words", words)["nearest"]:
            nearest = [near["word"] for near in shown["nearest"]]
            same = nearest == [near for near, _ in vectors.most_similar(shown["word"])]
            row(*lead, shown["word"], " ".join(nearest[:5]), "yes" if same else "NO")
            lead = "", ""


def short_texts(folder: Path, threads: int, seeds: int) -> None:
    """Give MetaLDA vectors that have seen no held-out snippet: from its own text, and from more."""
    train, test, fifth = SNIPPETS / "train.jsonl.gz", SNIPPETS / "test.jsonl.gz", folder / "fifth.jsonl"
    with gzip.open(train) as f:
        fifth.write_bytes(b"".join(f.readlines()[4::5]))
    gpufit("fit", "glove", train, *AS_TOKENISED, "--threads", threads, "-o", folder / "own")
    gpufit("fit", "glove", train, NEWS, ADDRESSES, "--text", "text", "--min-df", 2, "--iters", 5, "--threads", threads, "-o", folder / "more")
    own, more = (("--vectors", export(folder / name)) for name in ("own", "more"))
    header([f"`metalda` on web snippets, 300 sweeps, {seeds} seeds", "Vectors fitted to", "Held-out perplexity", "Range", "Held-out NPMI", "NMI"])
    for name, text, topics, source, vectors in (
        ("A fifth of the training snippets, K = 50", fifth, 50, "None", ()),
        ("", fifth, 50, "All training snippets (target: beats none)", own),
        ("All training snippets, K = 100", train, 100, "None", ()),
        ("", train, 100, "The same snippets", own),
        ("", train, 100, "Those, 20 Newsgroups and the addresses (target: beats none)", more),
    ):
        scores = []
        for seed in range(seeds):
            settings = ("--covariates", "none", "-k", topics, "--iters", 300, "--seed", seed, "--threads", threads)
            gpufit("fit", "metalda", text, *AS_TOKENISED, *vectors, *settings, "-o", folder / "topics")
            scores.append(gpufit("eval", folder / "topics", test))
        perplexity, npmi, nmi = (np.array([s[key] for s in scores]) for key in ("perplexity", "npmi", "nmi"))
        row(name, source, f"{perplexity.mean():.0f}", f"{perplexity.min():.0f} to {perplexity.max():.0f}", f"{npmi.mean():.3f}", f"{nmi.mean():.3f}")


def tokenise(source: Path, path: Path) -> None:
    """Write a document a line, without stop words or rare words, so that both programs see the same windows."""
    with gzip.open(source) as f:
        docs = [re.findall("[a-z]{2,}", json.loads(line)["text"].lower()) for line in f]
    counts = Counter(word for doc in docs for word in doc)
    path.write_text("".join(" ".join(w for w in doc if counts[w] >= 5 and w not in ENGLISH_STOP_WORDS) + "\n" for doc in docs))


@dataclass
class Factors:
    """The words' and the contexts' vectors, each with its bias last, in the order of Stanford's vocabulary."""

    names: list[str]
    words: Floats
    contexts: Floats

    def loss(self, counts: Path) -> float:
        """Score in float64 on the counts that Stanford's cooccur made."""
        pairs, total = np.fromfile(counts, dtype=[("i", "i4"), ("j", "i4"), ("x", "f8")]), 0.0
        for part in np.array_split(pairs, len(pairs) // 4096 + 1):
            w, c = self.words[part["i"] - 1], self.contexts[part["j"] - 1]
            errors = np.einsum("nk,nk->n", w[:, :-1], c[:, :-1]) + w[:, -1] + c[:, -1] - np.log(part["x"])
            total += float(np.minimum(part["x"] / X_MAX, 1) ** POWER @ errors**2)
        return total / 2 / len(pairs)

    def similarity(self) -> float:
        vectors = KeyedVectors(DIMENSIONS)
        vectors.add_vectors(self.names, (self.words + self.contexts)[:, :-1])
        return similarity(vectors)[0]


def stanford(folder: Path, threads: int, epochs: int) -> tuple[float, float, Factors]:
    """Return the seconds that Stanford's programs take to count and to fit, and their result."""

    def run(program: str, source: str, target: str, *flags: object) -> float:
        start = time.perf_counter()
        with (folder / source).open("rb") as stdin, (folder / target).open("wb") as stdout:
            subprocess.run([program, "-verbose", "0", *map(str, flags)], stdin=stdin, stdout=stdout, stderr=subprocess.DEVNULL, cwd=folder, check=True)
        return time.perf_counter() - start

    counting = run("vocab_count", "text.txt", "vocab.txt", "-min-count", 1)
    counting += run("cooccur", "text.txt", "counts.bin", "-vocab-file", "vocab.txt", "-window-size", WINDOW, "-memory", 1)
    counting += run("shuffle", "counts.bin", "shuffled.bin", "-memory", 1, "-seed", 1)
    settings = ("-vector-size", DIMENSIONS, "-x-max", X_MAX, "-alpha", POWER, "-iter", epochs, "-threads", threads, "-seed", 1)
    fitting = run("glove", "vocab.txt", "log.txt", "-input-file", "shuffled.bin", "-vocab-file", "vocab.txt", "-save-file", "theirs", "-binary", 1, *settings)
    names = [line.split()[0] for line in (folder / "vocab.txt").read_text().splitlines()]
    return counting, fitting, Factors(names, *np.fromfile(folder / "theirs.bin").reshape(2, len(names), DIMENSIONS + 1))


def factors(model: Path, names: list[str]) -> Factors:
    with np.load(model) as arrays:
        places = {word: i for i, word in enumerate(json.loads(arrays["vocab.json"]))}
        order = [places[word] for word in names]
        return Factors(names, arrays["word_factor"][order].astype(np.float64), arrays["context_factor"][order].astype(np.float64))


def speed(folder: Path, threads: int, epochs: int) -> None:
    """Time both from the text file to saved vectors: first to the loss of Stanford's, and then by default."""
    text, model = folder / "text.txt", folder / "speed"
    tokenise(ADDRESSES, text)
    counting, fitting, theirs = stanford(folder, threads, epochs)
    target = theirs.loss(folder / "counts.bin")

    def fit(*flags: object) -> tuple[float, int, float]:
        start = time.perf_counter()
        result = gpufit("fit", "glove", text, *AS_TOKENISED, "--threads", threads, *flags, "-o", model)
        return time.perf_counter() - start, result["iterations"], result["objective"]

    def report(name: str, seconds: float, iterations: int, claimed: float) -> None:
        ours = factors(model, theirs.names)
        loss = ours.loss(folder / "counts.bin")
        if abs(loss - claimed) > 1e-3 * loss:
            raise RuntimeError(f"gpufit reports a loss of {claimed}, but on Stanford's counts it is {loss}")
        verdict = f"{(counting + fitting) / seconds:.1f}x" if loss <= target else "not reached"
        row(name, iterations, f"{seconds:.2f}", f"{loss:.5f}", f"{ours.similarity():.2f}", verdict)

    header(["State of the Union, 50 dimensions", "Iterations", "Seconds", "Loss", "WordSim-353", "Speed-up (target: 2x)"])
    row("Stanford's GloVe", epochs, f"{counting + fitting:.1f} ({counting:.1f} to count)", f"{target:.5f}", f"{theirs.similarity():.2f}", "")
    for iterations in (1, 2, 3, 4, 6, 8, 12, 20):
        if (result := fit("--iters", iterations))[2] <= target:
            break
    report("gpufit, to that loss", *result)
    report("gpufit, by default", *fit())


def main() -> None:
    p = parser(__doc__)
    p.add_argument("--only", choices=["neighbours", "metalda", "speed"])
    p.add_argument("--seeds", type=int, default=2, help="of each topic model")
    p.add_argument("--epochs", type=int, default=8, help="of Stanford's glove; its own default of 25 takes over a minute")
    args = p.parse_args()
    print(f"{machine()}; {args.threads} threads")
    with tempfile.TemporaryDirectory() as name:
        if args.only in (None, "neighbours"):
            neighbours(Path(name), args.threads)
        if args.only in (None, "metalda"):
            short_texts(Path(name), args.threads, args.seeds)
        if args.only in (None, "speed") and all(map(shutil.which, STANFORD)):
            speed(Path(name), args.threads, args.epochs)
        elif args.only in (None, "speed"):
            print(f"\nThe speed-up is unmeasured: put Stanford's {', '.join(STANFORD)} on PATH.")


if __name__ == "__main__":
    main()
