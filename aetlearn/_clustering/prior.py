"""The prior over the clusters, from the sizes of the initial partition."""

import numpy as np
from scipy.special import entr, log_softmax, logsumexp

# One less the normalised entropy of the sizes. Up to the first bound, overlap between clusters of
# equal size can explain it, and from the second on the sizes are taken as they are. Higher bounds
# help where classes are balanced, and split large ones where they are not.
_ENTROPY_DEFICIT = 0.025, 0.06


def unevenness(sizes: np.ndarray) -> float:
    """0 for sizes that even groups could have given, rising to 1 for those that they could not."""
    deficit = 1 - entr(sizes / sizes.sum()).sum() / np.log(max(len(sizes), 2))
    return float(np.interp(deficit, _ENTROPY_DEFICIT, (0, 1)))


def shrunken_shares(sizes: np.ndarray) -> np.ndarray:
    """The clusters' shares, shrunk towards equal ones as far as chance could explain them."""
    powered = (sizes + 0.5) ** unevenness(sizes)
    return powered / powered.sum()


def match_by_size(labels: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Renumber the largest group as the cluster with the largest prior, and so on."""
    ranks = np.bincount(labels, minlength=len(prior)).argsort(kind="stable").argsort()
    return np.argsort(prior, kind="stable")[ranks][labels]


def bias_shifts(log_p: np.ndarray, log_prior: np.ndarray, first_sizes: np.ndarray) -> np.ndarray:
    """Shifts of the biases, which the loss hardly constrains, so that p(z|x) and q choose alike.

    A small cluster that lies closer to a large one than the augmentation's noise would get no row.
    So its bias is raised until it has half of the rows that it had in the initial partition.
    """
    shifts = log_prior - log_softmax(logsumexp(log_p, axis=0))
    logits = log_p + shifts
    for _ in range(2):  # since raising one cluster takes rows from others
        lost = np.bincount(logits.argmax(1), minlength=len(shifts)) < -(-first_sizes // 2)
        for cluster in np.flatnonzero(lost):
            deficits = np.sort(logits.max(1) - logits[:, cluster])
            wanted = -(-first_sizes[cluster] // 2)
            step = deficits[wanted - 1 : wanted + 1].mean() + 1e-3  # which breaks a tie
            shifts[cluster] += step
            logits[:, cluster] += step
    return shifts
