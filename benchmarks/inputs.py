"""Generated rows, and rows made from the photo that scikit-learn ships."""

import numpy as np
from sklearn.datasets import load_sample_image


def uniform(rows, columns, dtype=np.float32):
    return np.random.default_rng(1).random((rows, columns), dtype)


def clustered(rows, columns, blobs, dtype=np.float32):
    """Gaussian blobs of deviation 1, centered in a box of side 20, in random order."""
    rng = np.random.default_rng(2)
    centers = rng.uniform(-10, 10, (blobs, columns)).astype(dtype)
    return rng.standard_normal((rows, columns), dtype) + centers[rng.integers(blobs, size=rows)]


def pixels():
    return load_sample_image("china.jpg").reshape(-1, 3) / np.float32(255)


def patches(rows, side):
    """Square windows of the photo, at random places."""
    photo = load_sample_image("china.jpg") / np.float32(255)
    windows = np.lib.stride_tricks.sliding_window_view(photo, (side, side), axis=(0, 1))
    down, across = np.random.default_rng(3).integers(windows.shape[:2], size=(rows, 2)).T
    return windows[down, across].reshape(rows, -1)


def distinct_rows(rows, k):
    """Starting centers that every library is given."""
    drawn = rows[np.random.default_rng(4).permutation(len(rows))[: 4 * k]]
    return drawn[np.sort(np.unique(drawn, axis=0, return_index=True)[1])[:k]]


def gaussian(rows, columns):
    return np.random.default_rng(5).standard_normal((rows, columns), np.float32)
