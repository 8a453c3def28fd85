"""Prints sklearn.json: scikit-learn's steps of batch and online LDA from a given table."""

import json

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma
from sklearn.decomposition import LatentDirichletAllocation

ALPHA, BETA, REPEATS = 0.3, 0.2, 7


class FlatStart:
    """Starts every document from equal weights, where scikit-learn would draw them."""

    def gamma(self, _shape: float, _scale: float, size: tuple[int, int]) -> NDArray[np.float64]:
        return np.ones(size)


def main() -> None:
    rng = np.random.default_rng(1)
    docs = rng.poisson(rng.dirichlet([0.3] * 3, 8) @ rng.dirichlet([0.3] * 10, 3) * 30).astype(np.float64)
    start = rng.gamma(1, 4, (10, 3)).round(2)
    lda = LatentDirichletAllocation(
        3, doc_topic_prior=ALPHA, topic_word_prior=BETA, max_doc_update_iter=REPEATS, mean_change_tol=0, learning_decay=0.5, learning_offset=15
    ).partial_fit(docs)
    lda.components_, lda.random_state_, lda.n_batch_iter_ = start.T + BETA, FlatStart(), 1
    lda.exp_dirichlet_component_ = np.exp(digamma(lda.components_) - digamma(lda.components_.sum(axis=1, keepdims=True)))
    steps = []
    for batch, rate, weight in ((False, 0.25, 5), (True, 1, 1), (True, 1, 1)):
        lda._em_step(docs, total_samples=weight * len(docs), batch_update=batch)
        steps.append({"rate": rate, "weight": weight, "counts": (lda.components_.T - BETA).round(6).ravel().tolist()})
    settings = {"alpha": ALPHA, "beta": BETA, "repeats": REPEATS}
    print(json.dumps(settings | {"docs": docs.ravel().tolist(), "start": start.ravel().tolist(), "steps": steps}))


if __name__ == "__main__":
    main()
