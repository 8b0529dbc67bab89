"""Inner folds that keep each patient whole and spread the events evenly."""

import numpy as np


def patient_folds(labels: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold, from 0 to `folds - 1`."""
    patients = np.unique(groups, return_inverse=True)[1]
    events = np.bincount(patients, labels)
    shuffled = np.random.default_rng(seed).permutation(len(events))
    dealt = np.empty(len(events), np.int64)
    dealt[np.lexsort((shuffled, -events))] = np.arange(len(events)) % folds
    return dealt[patients]
