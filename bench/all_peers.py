"""Fits one peer to one workload for all.py, and prints its times and quality as JSON.

Samplers run the given number of sweeps. The other peers stop by their default rules.
"""

import csv
import importlib.util
import json
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# Each gpufit model's peer: a class of tomotopy, or a function that makes an estimator of scikit-learn.
TOMOTOPY = {"lda": "LDAModel", "hdp": "HDPModel", "metalda": "DMRModel", "ctm": "CTModel", "dtm": "DTModel"}


def sklearn(path: str, **settings: object) -> Any:
    module, name = path.split(".")
    return getattr(importlib.import_module("sklearn." + module), name)(**settings)


SKLEARN: dict[str, Callable[[int], Any]] = {
    "kmeans": lambda k: sklearn("cluster.KMeans", n_clusters=k, random_state=0),
    "gmm": lambda k: sklearn("mixture.GaussianMixture", n_components=k, random_state=0),
    "dpmm": lambda k: sklearn("mixture.BayesianGaussianMixture", n_components=k, random_state=0),
    "hierarchical": lambda k: sklearn("cluster.AgglomerativeClustering", n_clusters=k),
    "spectral": lambda k: sklearn("cluster.SpectralClustering", n_clusters=k, affinity="nearest_neighbors", eigen_solver="lobpcg", n_jobs=-1, random_state=0),
    "nmf": lambda k: sklearn("decomposition.NMF", n_components=k, random_state=0),
    "plsi": lambda k: sklearn("decomposition.NMF", n_components=k, solver="mu", beta_loss="kullback-leibler", random_state=0),
    "pca": lambda k: sklearn("decomposition.PCA", n_components=k, random_state=0),
    "lsa": lambda k: sklearn("decomposition.TruncatedSVD", n_components=k, random_state=0),
    "ica": lambda k: sklearn("decomposition.FastICA", n_components=k, random_state=0),
}


def name_of(model: str) -> str | None:
    """Name the model's peer, where it has one and that is installed."""
    name = "tomotopy" if model in TOMOTOPY else "sklearn" if model in SKLEARN else None
    return name if name and importlib.util.find_spec(name) else None


def read_texts(folder: Path) -> list[dict[str, str]]:
    csv.field_size_limit(sys.maxsize)
    with (folder / "input.csv").open() as f:
        return list(csv.DictReader(f))


def run_tomotopy(model: str, folder: Path, k: int, sweeps: int, threads: int) -> tuple[float, Any]:
    size = {"hdp": {"initial_k": k}, "dtm": {"k": k, "t": 10}}.get(model, {"k": k})
    peer = getattr(importlib.import_module("tomotopy"), TOMOTOPY[model])(seed=1, min_df=2, **size)
    rows = read_texts(folder)
    for row, label in zip(rows, (folder / "labels.txt").read_text().split(), strict=True):
        side: dict[str, dict[str, object]] = {"metalda": {"metadata": label}, "dtm": {"timepoint": int(row["year"]) - 2000}}
        peer.add_doc(row["text"].split(), **side.get(model, {}))
    start = time.perf_counter()
    peer.train(sweeps, workers=threads, callback_interval=0)
    seconds = time.perf_counter() - start
    return seconds, [np.bincount([t for t in doc.topics if t >= 0], minlength=1).argmax() for doc in peer.docs]


def run_sklearn(model: str, folder: Path, k: int) -> tuple[float, Any]:
    if (folder / "input.npy").exists():
        x = np.load(folder / "input.npy")
    else:
        text = importlib.import_module("sklearn.feature_extraction.text")
        vectoriser = text.CountVectorizer if model == "plsi" else text.TfidfVectorizer
        x = vectoriser(min_df=2, dtype=np.float32).fit_transform(row["text"] for row in read_texts(folder))
    peer = SKLEARN[model](k)
    start = time.perf_counter()
    best = peer.fit_predict(x) if hasattr(peer, "fit_predict") else peer.fit_transform(x).argmax(axis=1)
    return time.perf_counter() - start, best


def main() -> None:
    warnings.simplefilter("ignore")
    model, folder = sys.argv[1], Path(sys.argv[2])
    k, sweeps, threads = map(int, sys.argv[3:])
    with importlib.import_module("threadpoolctl").threadpool_limits(threads):
        seconds, best = run_tomotopy(model, folder, k, sweeps, threads) if model in TOMOTOPY else run_sklearn(model, folder, k)
    nmi = importlib.import_module("sklearn.metrics").normalized_mutual_info_score((folder / "labels.txt").read_text().split(), best)
    print(json.dumps({"seconds": seconds, "nmi": nmi}))


if __name__ == "__main__":
    main()
