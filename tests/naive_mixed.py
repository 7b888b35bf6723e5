"""Plain versions of k-prototypes and frequency centers. Nothing here comes from kentroid."""

import numpy as np


def one_hot(codes, levels):
    """One column a level. An unseen value sets none."""
    columns = [codes[:, [j]] == np.arange(count) for j, count in enumerate(levels)]
    return np.hstack([np.empty((len(codes), 0)), *columns])


def prototype_losses(numbers, codes, centers, levels, gamma):
    p = numbers.shape[1]
    squares = sum((numbers[:, j] - centers[:, [j]]) ** 2 for j in range(p))
    return squares + gamma * (codes != centers[:, None, p:]).sum(axis=2)


def frequency_losses(numbers, codes, centers, levels, gamma):
    p = numbers.shape[1]
    squares = sum((numbers[:, j] - centers[:, [j]]) ** 2 for j in range(p))
    gaps = ((one_hot(codes, levels) - centers[:, None, p:]) ** 2).sum(axis=2)
    return squares + gamma / 2 * (gaps + (codes == levels).sum(axis=1))


def next_prototypes(numbers, codes, weights, labels, centers, levels):
    p, new = numbers.shape[1], centers.copy()
    for cluster in np.unique(labels[weights > 0]):
        own = weights * (labels == cluster)
        new[cluster, :p] = own @ numbers / own.sum()
        for j, count in enumerate(levels):
            votes = np.bincount(codes[:, j], own, count)[:count]
            if votes[int(centers[cluster, p + j])] < votes.max():
                new[cluster, p + j] = votes.argmax()
    return new


def next_frequencies(numbers, codes, weights, labels, centers, levels):
    rows, new = np.hstack([numbers, one_hot(codes, levels)]), centers.copy()
    for cluster in np.unique(labels[weights > 0]):
        own = weights * (labels == cluster)
        new[cluster] = own @ rows / own.sum()
    return new
