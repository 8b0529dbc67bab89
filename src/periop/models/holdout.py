"""Inner splits of training rows, by patient."""

import numpy as np

INNER_FOLDS = 5


def patient_folds(labels: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. Patients are dealt out in turn, those with the same events together."""
    patients = np.unique(groups, return_inverse=True)[1]
    is_event = labels.reshape(len(labels), -1) == 1
    had_event = np.array([np.bincount(patients, column) > 0 for column in is_event.T])
    rarest_last = had_event[np.argsort(-had_event.sum(axis=1), kind="stable")]
    shuffled = np.random.default_rng(seed).permutation(had_event.shape[1])
    order = np.lexsort([shuffled, *~rarest_last])
    return (np.argsort(order) % folds)[patients]


def validation_rows(labels: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """A fifth of the patients. The second fold is taken, so a lone event stays in training."""
    return patient_folds(labels, groups, INNER_FOLDS, seed) == 1


def has_both_classes(labels: np.ndarray) -> bool:
    return bool(((labels == 1).any(axis=0) & (labels == 0).any(axis=0)).all())
