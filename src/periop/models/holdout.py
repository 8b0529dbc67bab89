"""Inner splits of training rows with one outcome or several, whose labels may be unknown."""

import numpy as np

from periop.task.targets.binary import BINARY

INNER_FOLDS = 5


def patient_folds(labels: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold, from 0: each patient is kept whole, and the events are spread evenly."""
    patients = np.unique(groups, return_inverse=True)[1]
    events = np.bincount(patients, labels)
    shuffled = np.random.default_rng(seed).permutation(len(events))
    dealt = np.empty(len(events), np.int64)
    dealt[np.lexsort((shuffled, -events))] = np.arange(len(events)) % folds
    return dealt[patients]


def inner_folds(labels: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. The rarer an outcome, the more evenly its events are spread."""
    is_event = labels.reshape(len(labels), -1) == 1
    events = is_event.sum(axis=0)
    rarity = 2.0 ** np.argsort(np.argsort(-events, kind="stable"))
    return patient_folds((is_event * rarity).sum(axis=1), groups, folds, seed)


def validation_rows(labels: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """A fifth of the patients. The second fold is taken, so a lone event stays in training."""
    return inner_folds(labels, groups, INNER_FOLDS, seed) == 1


def has_both_classes(labels: np.ndarray) -> bool:
    return BINARY.can_fit(labels)
