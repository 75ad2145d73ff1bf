"""The decision threshold, chosen on validation predictions as in the NetHGL paper."""

import numpy as np


def best_threshold(labels: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The cut with the highest min(sensitivity, specificity), nearest 0.5; and that minimum."""
    distinct = np.unique(scores)
    cuts = np.unique(np.concatenate([[0, 0.5, 1], distinct, (distinct[1:] + distinct[:-1]) / 2]))
    remitted, others = np.sort(scores[labels == 1]), np.sort(scores[labels == 0])
    sensitivity = (len(remitted) - np.searchsorted(remitted, cuts)) / max(len(remitted), 1)
    specificity = np.searchsorted(others, cuts) / max(len(others), 1)
    recall = np.minimum(sensitivity, specificity)
    best = np.lexsort((cuts, abs(cuts - 0.5), -recall))[0]
    return float(cuts[best]), float(recall[best])
