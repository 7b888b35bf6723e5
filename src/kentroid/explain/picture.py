"""A sample laid out on a plane, from distances alone, so that it serves every space."""

from typing import Any

import numpy as np

from kentroid.block import Array, Rows
from kentroid.spaces.base import Space

STEPS = 1000
"""Places are whole numbers up to this: enough to draw, and too coarse to give a row back."""
_LANDMARKS = 64


def picture(space: Space[Any, Any], rows: Rows, labels: Array, center_size: int) -> Array:
    """Landmark scaling (de Silva and Tenenbaum, 2004): x, y and the cluster of each row."""
    count = min(_LANDMARKS, len(labels), max(2**22 // center_size, 3))
    # Even steps through the rows in order of cluster give each cluster its share of landmarks.
    landmarks = np.argsort(labels, kind="stable")[np.linspace(0, len(labels) - 1, count, dtype=int)]
    losses = space.losses(rows, space.centers_at(rows[landmarks])).astype(np.float64)
    losses /= losses.max() or 1
    products = losses[:, landmarks].mean(axis=1, keepdims=True) - losses
    products -= products.mean(axis=0)
    variances, axes = np.linalg.eigh(products[:, landmarks])
    plane = np.zeros((2, len(labels)))
    for line, variance, axis in zip(plane, variances[::-1], axes.T[::-1], strict=False):
        if variance > 1e-6 * variances[-1] > 0:
            line[:] = axis @ products / np.sqrt(variance)
            line *= np.sign(line[labels == labels.min()].mean()) * -1 or 1  # An axis has no sign.
    plane -= plane.min(axis=1, keepdims=True)
    places = np.rint(plane * STEPS / (plane.max() or 1))
    points: Array = np.vstack([places, labels]).T.astype(np.int32)
    return points[np.lexsort(points.T[::-1])]  # Sorted, they no longer tell which row each was.
