"""Runs MALLET's and tomotopy's LDA, and puts their topics where gpufit can score them."""

import importlib.util
import json
import os
import shutil
import tempfile
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import ROOT, run_json
from corpora import Corpus, Docs
from numpy.typing import NDArray

ALPHA, BETA, SWEEPS = 0.1, 0.01, 200
PRIORS = ("--alpha", ALPHA, "--beta", BETA, "--fixed-priors")


@dataclass
class PeerFit:
    """A peer's words × topics counts, and its mixtures of any new documents."""

    seconds: float
    counts: NDArray[np.float64]
    infer_seconds: float = 0
    mixtures: NDArray[np.float64] | None = None

    def phi(self) -> NDArray[np.float64]:
        smoothed = self.counts + BETA
        phi: NDArray[np.float64] = smoothed / smoothed.sum(axis=0)
        return phi

    def save(
        self,
        like: Path,
        path: Path,
        samples: int = 1,
        beta: float = BETA,
        more: dict[str, NDArray[np.generic]] | None = None,
    ) -> Path:
        """Copy a gpufit model of the same shape and priors, with these counts in place of its own, in 1/samples of a token."""
        whole = np.rint(self.counts * samples).astype(np.int64)
        words, topics = np.nonzero(whole > 0)
        arrays: dict[str, NDArray[np.generic]] = {
            "components.npy": np.ascontiguousarray(self.phi().T, dtype=np.float32),
            "count_offsets.npy": np.searchsorted(
                words, np.arange(len(self.counts) + 1)
            ),
            "count_topics.npy": topics.astype(np.uint16),
            "count_values.npy": whole[words, topics],
            **(more or {}),
        }
        with zipfile.ZipFile(like) as source, zipfile.ZipFile(path, "w") as out:
            for name in source.namelist():
                with out.open(name, "w") as member:
                    if name in arrays:
                        np.save(member, arrays[name])
                    elif name == "topics.json":
                        member.write(
                            json.dumps({"beta": beta, "samples": samples}).encode()
                        )
                    else:
                        member.write(source.read(name))
        return path


def mallet(
    corpus: Corpus, topics: int, threads: int, new: Docs | None = None
) -> PeerFit | None:
    """Fit with the MALLET on PATH, or return None where there is none."""
    launcher = shutil.which("mallet")
    if launcher is None:
        return None
    home = Path(launcher).resolve().parent.parent
    classes = os.pathsep.join(
        [str(home / "class"), str(home / "lib" / "mallet-deps.jar")]
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, docs in (("train.txt", corpus.train), ("new.txt", new)):
            if docs:
                (folder / file).write_text(
                    "".join(" ".join(map(str, doc)) + "\n" for doc in docs)
                )
        source = ROOT / "bench" / "MalletLda.java"
        times = run_json(
            "java",
            "-Xmx8g",
            "-cp",
            classes,
            source,
            folder,
            corpus.words,
            topics,
            ALPHA,
            BETA,
            SWEEPS,
            threads,
        )

        def table(file: str) -> NDArray[np.float64]:
            return (
                np.fromfile(folder / file, dtype=">f4")
                .reshape(-1, topics)
                .astype(np.float64)
            )

        return PeerFit(
            times["fit"],
            table("counts.bin"),
            times["infer"],
            table("mixtures.bin") if new else None,
        )


def tomotopy(
    corpus: Corpus, topics: int, threads: int, new: Docs | None = None
) -> PeerFit | None:
    """Fit with tomotopy, or return None where it cannot be imported."""
    if importlib.util.find_spec("tomotopy") is None:
        return None
    model = importlib.import_module("tomotopy").LDAModel(
        k=topics, alpha=ALPHA, eta=BETA, seed=1
    )
    model.optim_interval = 0
    for doc in corpus.train:
        model.add_doc([str(w) for w in doc])
    start = time.perf_counter()
    model.train(SWEEPS, workers=threads, callback_interval=0)
    fit = PeerFit(time.perf_counter() - start, np.zeros((corpus.words, topics)))
    ids = np.array([int(w) for w in model.vocabs])
    for doc in model.docs:
        np.add.at(fit.counts, (ids[doc.words], doc.topics), 1)
    if new:
        docs = [model.make_doc([str(w) for w in doc]) for doc in new]
        start = time.perf_counter()
        mixtures, _ = model.infer(docs, workers=threads)
        fit.infer_seconds, fit.mixtures = (
            time.perf_counter() - start,
            np.array(mixtures, dtype=np.float64),
        )
    return fit
