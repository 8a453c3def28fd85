"""Print sklearn.json: scikit-learn's Gaussian mixtures, in float64, on the small real data sets.

Usage: python reference.py DATA_FOLDER > sklearn.json
"""

import json
import statistics
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.mixture import GaussianMixture

SHAPES = {"full": "full", "tied": "tied", "diagonal": "diag", "spherical": "spherical"}
CLUSTERS = {"iris": 3, "wine": 3, "digits": 10, "faithful": 2}
ITERATIONS = 10


def rounded(values: NDArray[np.float64]) -> list[float]:
    return [float(f"{v:.9g}") for v in values]


def reference(x: NDArray[np.float64], k: int, shape: str, floor: float) -> dict[str, Any]:
    """Fit from evenly spaced rows, with equal weights and the mean of the columns' variances."""
    n, d = x.shape
    unit = {"full": np.tile(np.eye(d), (k, 1, 1)), "tied": np.eye(d), "diagonal": np.ones((k, d)), "spherical": np.ones(k)}[shape]
    variance = x.var(axis=0).mean()
    start = {"weights_init": np.full(k, 1 / k), "means_init": x[np.arange(k) * n // k], "precisions_init": unit / variance}
    fit = GaussianMixture(k, covariance_type=SHAPES[shape], max_iter=ITERATIONS, tol=0, reg_covar=floor, **start).fit(x)
    defaults = [GaussianMixture(k, covariance_type=SHAPES[shape], random_state=seed).fit(x).score(x) for seed in range(15)]
    return {
        "variance": variance,
        "floor": floor,
        "log_likelihood": fit.score(x),
        "aic": fit.aic(x),
        "bic": fit.bic(x),
        "median": statistics.median(defaults),
        "weights": rounded(fit.weights_),
        "mean_norms": rounded(np.linalg.norm(fit.means_, axis=1)),
        "covariance_norms": rounded(np.linalg.norm(fit.covariances_.reshape(1 if shape == "tied" else k, -1), axis=1)),
    }


def main() -> None:
    warnings.simplefilter("ignore")
    lines = []
    for name, k in CLUSTERS.items():
        table = np.loadtxt(Path(sys.argv[1], "numeric", f"{name}.csv.gz"), delimiter=",", skiprows=1, dtype=np.float32)
        x = (table if name == "faithful" else table[:, :-1]).astype(np.float64)
        for shape in SHAPES:
            # Some clusters of digits have fewer rows than columns. The default floor would give their
            # full covariances a condition number of 1e8, which is past float32.
            floor = 1e-2 if (name, shape) == ("digits", "full") else 1e-6
            lines.append(json.dumps({"data": name, "shape": shape, "iterations": ITERATIONS} | reference(x, k, shape, floor)))
    print("[\n" + ",\n".join(lines) + "\n]")


if __name__ == "__main__":
    main()
