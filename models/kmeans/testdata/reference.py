"""Prints reference.json: what scikit-learn makes of the real data sets.

Run it with the folder of real data as its argument.
"""

import json
import statistics
import sys
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import StandardScaler

SETS = {"iris": (4, 3), "wine": (13, 3), "digits": (64, 10), "faithful": (2, 2)}  # columns, clusters


def case(name: str, variant: str) -> dict[str, object]:
    """Fit from the start, and with the weights, that reference_test.go makes too."""
    cols, k = SETS[name]
    x = np.loadtxt(Path(sys.argv[1], "numeric", f"{name}.csv.gz"), delimiter=",", skiprows=1, usecols=range(cols))
    start = 0.618 * x[:k] + 0.382 * x[k : 2 * k]
    if variant == "empty":
        start[1] += 1000
    weights = 1.0 + np.arange(len(x)) % 4 if variant == "weighted" else None
    scaler = StandardScaler(with_mean=variant == "standardized", with_std=variant == "standardized").fit(x)
    x = scaler.transform(x)
    fit = KMeans(k, init=scaler.transform(start), n_init=1, tol=0).fit(x, sample_weight=weights)
    out = {
        "data": name,
        "variant": variant,
        "inertia": fit.inertia_,
        "centres": scaler.inverse_transform(fit.cluster_centers_).ravel().round(5).tolist(),
    }
    if variant == "plain":
        out["silhouette"] = silhouette_score(x, fit.labels_)
        out["median"] = statistics.median(KMeans(k, random_state=seed).fit(x).inertia_ for seed in range(51))
    return out


if __name__ == "__main__":
    cases = [case(name, "plain") for name in SETS] + [case("wine", v) for v in ("weighted", "standardized")] + [case("iris", "empty")]
    print("[\n" + ",\n".join(json.dumps(c) for c in cases) + "\n]")
