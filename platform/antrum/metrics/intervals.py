"""How far a mean over patients can be trusted."""

from collections.abc import Sequence

import numpy as np

RESAMPLES = 2000
FEWEST_PATIENTS = 3
"""With fewer, a bootstrap says nothing."""


def interval(values: np.ndarray, patients: Sequence[str]) -> np.ndarray | None:
    """The 95% percentile-bootstrap interval (2, metrics) of the means of `values` (rows, metrics).

    Patients are resampled, and not rows, since one patient's scans and structures are not independent.
    """
    names, owner = np.unique(patients, return_inverse=True)
    if len(names) < FEWEST_PATIENTS:
        return None
    totals = np.zeros((len(names), values.shape[1]))
    np.add.at(totals, owner, values)
    draws = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)
    return np.percentile(draws @ totals / (draws @ np.bincount(owner))[:, None], (2.5, 97.5), axis=0)
