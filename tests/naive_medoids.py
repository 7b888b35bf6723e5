"""Distances and medoids by their definitions. Nothing here comes from the package."""

import numpy as np
from scipy.spatial.distance import cdist


def edit(a, b):
    line = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, line = line, [i]
        for j, y in enumerate(b, 1):
            line.append(min(above[j] + 1, line[-1] + 1, above[j - 1] + (x != y)))
    return line[-1]


def normalized_edit(a, b):
    return edit(a, b) / max(len(a), len(b), 1)


def jaccard(a, b):
    union = {*a, *b}
    return 1 - len({*a} & {*b}) / len(union) if union else 0.0


def distances(rows, others, metric):
    """Rows by others."""
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        if metric == "jaccard":
            return cdist(rows != 0, others != 0, metric)
        return cdist(rows, others, metric.replace("manhattan", "cityblock"))
    function = {"edit": edit, "normalized_edit": normalized_edit, "jaccard": jaccard}[metric]
    return np.array([[function(a, b) for b in others] for a in rows], float)


def best_swap(matrix, medoids, weights=1.0):
    """The least cost that exchanging one medoid for any row gives."""
    costs = []
    for leaving in range(len(medoids)):
        rest = matrix[:, np.delete(medoids, leaving)].min(axis=1, initial=np.inf)
        costs.append((np.minimum(matrix.T, rest) * weights).sum(axis=1).min())
    return min(costs)


def spherical_lloyd(rows, centers):
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    labels = None
    while not np.array_equal(labels, labels := cdist(unit, centers, "cosine").argmin(axis=1)):
        centers = np.array([unit[labels == c].sum(axis=0) for c in range(len(centers))])
        centers /= np.linalg.norm(centers, axis=1, keepdims=True)
    return centers, labels


def words(count, seed=0, families=5):
    """Misspellings of a few random words."""
    rng = np.random.default_rng(seed)
    letters = list("abcdefghé漢")
    stems = [rng.choice(letters, rng.integers(6, 12)) for _ in range(families)]
    spelled = (stems[family] for family in rng.integers(families, size=count))
    typed = (np.where(rng.random(len(s)) < 0.2, rng.choice(letters, len(s)), s) for s in spelled)
    return ["".join(word[rng.random(len(word)) < 0.95]) for word in typed]


def baskets(count, seed=0, families=4):
    rng = np.random.default_rng(seed)
    return [
        [f"item {item}" for item in 8 * family + rng.choice(10, rng.integers(3, 8), replace=False)]
        for family in rng.integers(families, size=count)
    ]
