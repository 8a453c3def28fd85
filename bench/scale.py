"""Time fits past one process's memory, and over MPI ranks.

Needs Linux, `make mpi`, NumPy, and 16 GB of disk for the part `huge`. Peak is
the largest resident set of any one process, mapped files included.
"""

import argparse
import filecmp
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import DATA, ROOT, header, machine, parser, row

BINARY = ROOT / "bin" / "gpufit"
MIB = 1 << 20


def run(*args: object, ranks: int = 1) -> dict[str, Any]:
    """Run a command on the CPU, and add its peak memory in MiB to its result."""
    launcher = ["mpirun", "-n", ranks, "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
    with tempfile.NamedTemporaryFile("r") as peak:
        command = ["time", "-f", "%M", "-o", peak.name, *(launcher if ranks > 1 else []), BINARY, *args, "--device", "cpu", "--json", "-q"]
        done = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, check=True)
        result: dict[str, Any] = json.loads(done.stdout)
        return result | {"peak": int(peak.read()) / 1024}


def corpus(work: Path, docs: int, words: int, tokens: int) -> Path:
    """Generate a corpus with 50 planted topics, once."""
    path = work / f"{docs}-{words}-{tokens}.corpus"
    if not path.exists():
        run("bench", "lda", "-k", 50, "--docs", docs, "--words", words, "--tokens", tokens, "--write", work / "counts.txt")
        run("prepare", work / "counts.txt", "-o", path)
    return path


def disk(work: Path, threads: int) -> None:
    """Fit data four times the cap, beside the same fit with no cap."""
    points = work / "points.npy"
    if not points.exists():
        rng = np.random.default_rng(0)
        centres = rng.random((32, 64), dtype=np.float32)
        np.save(points, centres[rng.integers(32, size=4 * MIB)] + rng.random((4 * MIB, 64), dtype=np.float32))
    header(["Fit", "Data, MiB", "Cap", "Peak", "Seconds", "With no cap", "Speed (target 0.5)", "Same bytes"])
    for model, data, cap, flags in [
        ("lda", corpus(work, 600_000, 20_000, 135_000_000), 128, ["-k", 20, "--iters", 4]),
        ("kmeans", points, 256, ["-k", 32, "--iters", 10, "--restarts", 1]),
    ]:
        fit = ["fit", model, data, *flags, "--threads", threads, "-o"]
        whole, capped = run(*fit, work / "a"), run(*fit, work / "b", "--memory", f"{cap}M")
        seconds = [r["load_seconds"] + r["fit_seconds"] for r in (capped, whole)]
        same = "yes" if filecmp.cmp(work / "a", work / "b", shallow=False) else "no"
        row(model, data.stat().st_size // MIB, cap, f"{capped['peak']:.0f}", *(f"{s:.1f}" for s in seconds), f"{seconds[1] / seconds[0]:.2f}", same)


def ranks(work: Path, _: int) -> None:
    """Time one and two single-threaded ranks."""
    header(["Corpus", "K", "Sweeps", "One rank, s", "Two ranks, s", "Speed-up (target 1.7)", "MB received a sweep", "Same bytes"])
    for name, data, topics, sweeps in [
        ("50 M tokens", corpus(work, 200_000, 20_000, 50_000_000), 40, 15),
        ("20 Newsgroups", DATA / "20ng" / "docword.train.txt.gz", 1000, 100),
    ]:
        fit = ["fit", "lda", data, "-k", topics, "--iters", sweeps, "--threads", 1, "-o"]
        one, two = run(*fit, work / "a"), run(*fit, work / "b", ranks=2)
        same = "yes" if filecmp.cmp(work / "a", work / "b", shallow=False) else "no"
        counts = two["received_bytes"] - two["tokens"]  # Half the tokens' topics arrive once, at the end.
        row(name, topics, sweeps, f"{one['fit_seconds']:.1f}", f"{two['fit_seconds']:.1f}", f"{one['fit_seconds'] / two['fit_seconds']:.2f}", f"{counts / sweeps / 1e6:.1f}", same)


def shards(work: Path, _: int) -> None:
    """Fit 20 Newsgroups on two ranks, with a topic table larger than each one's cap."""
    news, topics, cap = DATA / "20ng", 2000, 128
    fit = ["fit", "lda", news / "docword.train.txt.gz", "--vocab", news / "vocab.txt.gz", "-k", topics, "--iters", 20, "--threads", 1, "-o", work / "a"]
    header(["Table", "K × V table, MiB", "Cap", "Peak", "Seconds", "Held-out perplexity"])
    for name, flags in [("Whole", []), ("In blocks", ["--memory", f"{cap}M"])]:
        result = run(*fit, *flags, ranks=2)
        score = run("eval", work / "a", news / "docword.test.txt.gz")["perplexity"]
        row(name, 4 * topics * result["columns"] // MIB, cap if flags else "", f"{result['peak']:.0f}", f"{result['fit_seconds']:.1f}", f"{score:.0f}")


def huge(work: Path, threads: int) -> None:
    """Fit over 2³¹ tokens, and check that the model's counts hold every one."""
    docs, distinct, repeats, words = 110_000, 100, 200, 5000
    with (work / "huge.dat").open("w") as out:
        for doc in range(docs):
            print(distinct, *(f"{(doc * 7 + i * 13) % words}:{repeats}" for i in range(distinct)), file=out)
    run("prepare", work / "huge.dat", "--format", "ldac", "-o", work / "huge.corpus")
    result = run("fit", "lda", work / "huge.corpus", "-k", 8, "--iters", 1, "--threads", threads, "--memory", "1G", "-o", work / "a")
    os.remove(work / "huge.corpus")
    header(["Tokens", "Counted in the model", "Cap", "Peak", "Seconds"])
    row(f"{result['tokens']:,}", f"{np.load(work / 'a')['count_values'].sum():,}", 1024, f"{result['peak']:.0f}", f"{result['fit_seconds']:.0f}")


def main() -> None:
    """Run the parts asked for."""
    parts: dict[str, Callable[[Path, int], None]] = {part.__name__: part for part in (disk, ranks, shards, huge)}
    p: argparse.ArgumentParser = parser(__doc__)
    p.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    p.add_argument("--work", type=Path, default=ROOT / "build" / "scale", help="folder for the generated data, on a disk")
    args = p.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    print(machine())
    for name in args.parts:
        parts[name](args.work, args.threads)


if __name__ == "__main__":
    main()
