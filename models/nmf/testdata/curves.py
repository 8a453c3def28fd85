"""Print the objectives of scikit-learn's multiplicative updates that nmf_test.go holds."""

import warnings

import numpy as np
from scipy.special import kl_div
from sklearn.decomposition import NMF

warnings.simplefilter("ignore")
r, c, k = np.arange(60)[:, None], np.arange(45)[None, :], np.arange(5)
x = np.maximum((r * r + 3 * c * c + r * c) % 11 + (r % 4) * (c % 3) - 5, 0).astype(float)
start_w = (1 + (7 * r + 3 * k * k + r * k) % 13) / 16
start_h = (1 + (5 * c + k[:, None] + c * k[:, None] ** 2) % 17) / 16
for name, loss in (("Frobenius", "frobenius"), ("KL", "kullback-leibler")):
    for l1, l2 in ((0, 0), (3, 1)):
        curve = []
        for iterations in (1, 2, 10, 50):
            # scikit-learn multiplies each factor's penalty by the length of the other side.
            penalties = {"alpha_W": (l1 + l2) / 45, "alpha_H": (l1 + l2) / 60, "l1_ratio": l1 / max(l1 + l2, 1)}
            model = NMF(5, init="custom", solver="mu", beta_loss=loss, max_iter=iterations, tol=0, **penalties)
            w = model.fit_transform(x, W=start_w.copy(), H=start_h.copy())
            h = model.components_
            fit = kl_div(x, w @ h).sum() if name == "KL" else ((x - w @ h) ** 2).sum() / 2
            curve.append(f"{fit + l1 * (w.sum() + h.sum()) + l2 * ((w**2).sum() + (h**2).sum()) / 2:.3f}")
        print(f"{{nmf.{name}, {l1}, {l2}, []float64{{{', '.join(curve)}}}}},")
