"""Whether two sets of scores differ by more than chance."""

import warnings
from collections.abc import Sequence
from math import isnan
from typing import NamedTuple

from scipy import stats


class Tests(NamedTuple):
    """Two-sided p-values. None where a test says nothing: on one value, or on values that do not vary."""

    welch: float | None = None
    mann_whitney: float | None = None
    paired_t: float | None = None
    wilcoxon: float | None = None


def compared(first: Sequence[float], second: Sequence[float], *, paired: bool) -> Tests:
    if min(len(first), len(second)) < 2:
        return Tests()
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        results = [stats.ttest_ind(first, second, equal_var=False), stats.mannwhitneyu(first, second)]
        if paired and list(first) != list(second):
            results += [stats.ttest_rel(first, second), stats.wilcoxon(first, second)]
    return Tests(
        *(
            None if isnan(result.pvalue) or abs(result.statistic) == float("inf") else float(result.pvalue)
            for result in results
        )
    )
