"""Checks and times the VAE topic models beside their PyTorch twin, and prints Markdown tables.

It needs a Python with numpy and PyTorch. Speeds leave out the first pass, and
PyTorch gets dense rows that are already in memory and its fused Adam.
"""

import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import torch
import vae_torch
from common import ROOT, gpufit, header, machine, parser, row
from corpora import CORPORA, Corpus, Docs

PASSES = 40  # of the comparison of quality


def commonest(corpus: Corpus, words: int) -> Corpus:
    """Keep the words that are in the most documents."""
    ids = {w: i for i, (w, _) in enumerate(Counter(w for doc in corpus.train for w in set(doc)).most_common(words))}
    train, test = ([[ids[w] for w in doc if w in ids] for doc in docs] for docs in (corpus.train, corpus.test))
    return Corpus(len(ids), [doc for doc in train if doc], test)


def dense(docs: Docs, words: int) -> torch.Tensor:
    x = np.zeros((len(docs), words), np.float32)
    for d, doc in enumerate(docs):
        np.add.at(x[d], doc, 1)
    return torch.from_numpy(x)


def topic_quality(ranks: torch.Tensor, x: torch.Tensor) -> tuple[str, str, int]:
    """Return the NPMI of the top ten words, the least topic's, and the pairs of topics that share seven of them."""
    top = ranks.topk(10).indices
    present = (x[:, top] > 0).float().permute(1, 0, 2)
    both = present.mT @ present / len(x)
    alone, (i, j) = both.diagonal(dim1=1, dim2=2), torch.triu_indices(10, 10, 1)
    pairs = both[:, i, j]
    npmi = ((pairs / alone[:, i] / alone[:, j]).log() / -pairs.log()).where(pairs > 0, -1).mean(1)
    sets = [set(words) for words in top.tolist()]
    return f"{npmi.mean():.3f}", f"{npmi.min():.3f}", sum(len(a & b) >= 7 for n, a in enumerate(sets) for b in sets[:n])


def gradients(folder: Path) -> None:
    path = folder / "steps.json"
    vae_torch.write_gradients(path, vae_torch.BATCH, 500, vae_torch.TOPICS, vae_torch.HIDDEN)
    command = ["go", "test", "-count=1", "-v", "-run", "MatchPyTorch", "./models/vae/autodiff"]
    log = subprocess.check_output(command, cwd=ROOT, env=os.environ | {"GPUFIT_TORCH_STEPS": str(path)}, text=True)
    header(["One step", "Relative error of the loss (target 5e-4)", "Of the gradients"])
    print("\n".join(re.findall(r"\|.*\|", log)))


def speed(news: Corpus, folder: Path, threads: int) -> None:
    header(["Model", "Words", "Threads", "gpufit, documents/s", "PyTorch, documents/s", "Speed-up (target 2x)"])
    for words, docs, passes in ((2000, 4000, 3), (20_000, 600, 2)):
        corpus = commonest(news, words)
        sample = corpus.train[:: len(corpus.train) // docs][:docs]
        x, path = dense(sample, corpus.words), corpus.write(corpus.train[::2], folder / "speed.txt")
        for model in vae_torch.MODELS:
            for n in sorted({1, threads}):
                torch.set_num_threads(n)
                flags = ["-k", vae_torch.TOPICS, "--batch", vae_torch.BATCH, "--iters", passes, "--threads", n, "--device", "cpu"]
                ours = gpufit("bench", model, path, *flags)["runs"][0]["rows_per_second"]
                theirs, _ = vae_torch.train(vae_torch.Twin(model, x.sum(0)), x, passes)
                row(model, f"{words:,}", n, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}x")


def quality(news: Corpus, folder: Path, threads: int) -> None:
    corpus, model = commonest(news, 2000), folder / "model"
    x, path = dense(corpus.train, corpus.words), corpus.write(corpus.train, folder / "news.txt")
    header(["ProdLDA, 20 Newsgroups, 2,000 words, K = 50", "Passes", "ELBO per token", "NPMI (target 0.22)", "Least topic's", "Duplicate topics"])
    for name, flags in (("gpufit", ["--iters", str(PASSES)]), ("gpufit, default stopping (held-out ELBO)", [])):
        fit = gpufit("fit", "prodlda", path, "-k", vae_torch.TOPICS, "--threads", threads, "--device", "cpu", "-o", model, *flags)
        row(name, fit["iterations"], f"{fit['objective']:.3f}", *topic_quality(torch.from_numpy(np.load(model)["components"]), x))
    torch.set_num_threads(threads)
    twin = vae_torch.Twin("prodlda", x.sum(0))
    _, elbo = vae_torch.train(twin, x, PASSES)
    row("PyTorch", PASSES, f"{elbo:.3f}", *topic_quality(twin.ranks(x), x))


def beside_lda(folder: Path, threads: int, names: list[str]) -> None:
    header(["Corpus, at default settings", "ProdLDA's NPMI", "LDA's", "Ratio (target 0.9)", "ProdLDA's diversity", "LDA's", "ProdLDA's perplexity", "LDA's"])
    for name in names:
        corpus, model, npmi, scores = CORPORA[name](), folder / "model", [], []
        train, test = corpus.write(corpus.train, folder / "train.txt"), corpus.write(corpus.test, folder / "test.txt")
        for kind in ("prodlda", "lda"):
            gpufit("fit", kind, train, "--threads", threads, "--device", "cpu", "-o", model)
            npmi.append(np.mean(json.loads(np.load(model)["summary.json"])["coherence"]))
            scores.append(gpufit("eval", model, test, "--device", "cpu"))
        cells = [f"{s['diversity']:.2f}" for s in scores] + [f"{s['perplexity']:,.0f}" for s in scores]
        row(name, f"{npmi[0]:.3f}", f"{npmi[1]:.3f}", f"{npmi[0] / npmi[1]:.2f}" if npmi[1] > 0 else "none", *cells)


def main() -> None:
    p = parser(__doc__)
    parts = ["gradients", "speed", "quality", "lda"]
    p.add_argument("--parts", nargs="+", choices=parts, default=parts)
    p.add_argument("--corpora", nargs="+", choices=list(CORPORA), default=["kos", "ap", "cora"], help="for the comparison with LDA")
    args = p.parse_args()
    print(f"{machine()}; PyTorch {torch.__version__}")
    torch.manual_seed(0)
    news = CORPORA["20ng"]()
    with tempfile.TemporaryDirectory() as name:
        if "gradients" in args.parts:
            gradients(Path(name))
        if "speed" in args.parts:
            speed(news, Path(name), args.threads)
        if "quality" in args.parts:
            quality(news, Path(name), args.threads)
        if "lda" in args.parts:
            beside_lda(Path(name), args.threads, args.corpora)


if __name__ == "__main__":
    main()
