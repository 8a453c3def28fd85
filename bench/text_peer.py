"""Time the tokeniser beside scikit-learn's CountVectorizer, on real texts held in memory.

Both drop English stop words and prune alike. Each figure is the best of several
cold runs, from a list of strings to a finished corpus.
"""

import argparse
import gzip
import json
import os
import re
import subprocess
import time
from pathlib import Path

from sklearn.feature_extraction.text import CountVectorizer

ROOT = Path(__file__).resolve().parent.parent
# The name in BenchmarkBuild, the file, and the --min-df that gpufit chooses for it.
CORPORA = [
    ("news", "20ng/train.jsonl.gz", 5),
    ("speeches", "sotu/sotu.jsonl.gz", 2),
    ("german", "multilingual/de_fortunes.jsonl.gz", 5),
]


def peer_seconds(texts: list[str], min_df: int) -> float:
    start = time.perf_counter()
    CountVectorizer(stop_words="english", min_df=min_df, max_df=0.95).fit_transform(
        texts
    )
    return time.perf_counter() - start


def our_seconds(name: str, threads: int, runs: int) -> float:
    command = ["go", "test", "./data/text", "-run=^$", f"-bench=Build/{name}$"]
    command += ["-benchtime=1x", f"-count={runs}", f"-cpu={threads}"]
    environment = os.environ | {"GOMAXPROCS": str(threads)}
    output = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    return min(float(ns) for ns in re.findall(r"(\d+) ns/op", output)) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs: int = parser.parse_args().runs
    data = Path(os.environ.get("GPUFIT_DATA", ROOT.parent / "shared" / "data"))
    print("| Corpus | MB | CountVectorizer | One thread | Two threads | Ratio on two |")
    print("|---|---|---|---|---|---|")
    for name, file, min_df in CORPORA:
        with gzip.open(data / file, "rt", encoding="utf-8") as lines:
            texts = [json.loads(line)["text"] for line in lines]
        size = sum(len(text.encode()) for text in texts) / 1e6
        peer = min(peer_seconds(texts, min_df) for _ in range(runs))
        one, two = (our_seconds(name, threads, runs) for threads in (1, 2))
        print(
            f"| {name} | {size:.1f} | {peer:.2f} s | {one:.3f} s | {two:.3f} s | {peer / two:.1f} |"
        )


if __name__ == "__main__":
    main()
