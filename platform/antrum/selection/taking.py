"""Taking a strategy's best without taking the same thing twice, and without starving a patient or a structure."""

from collections.abc import Callable, Iterator

import numpy as np

from antrum.selection.pool import Ranking, Turn

NEIGHBOUR_SHARE = 0.08
"""Slices closer than this share of those in play teach much the same. Adjacent ones always do."""
REPEAT_PENALTY = 0.7
LEAD = 3
"""Each labelled or queued item scales a patient's scores by the penalty, and none gets further ahead than this."""
STRUCTURES_SHARE = 0.5
"""Of every start of the queue, this share is dealt equally among the structures, should they get less."""

NOTHING_FOUND = "The model finds nothing in this scan, which may be its mistake."


def take(rank: Callable[[Turn], Iterator[Ranking]], turn: Turn) -> Iterator[tuple[int, str]]:
    """Candidates' rows, best first and each with its reason, until none is left that scores."""
    pool, patient = turn.pool, turn.patient
    free, holds = ~(turn.labelled | turn.skipped), pool.found > 0
    had, served = np.bincount(patient, turn.labelled), np.zeros(holds.shape[1])
    blank = _blank_scans(turn)
    for scores, reason in rank(turn):
        scores = np.where(free, np.nan_to_num(scores), 0).astype(float)
        scores[blank & free] = scores.max() or 1
        if not (able := scores > 0).any():
            return
        ahead = (had - had[patient[able]].min())[patient]
        able &= ahead < LEAD
        owed = served + 1 <= STRUCTURES_SHARE * (len(turn.taken) + 1) / len(served)
        if owed.any() and (wanted := able & holds[:, owed].any(1)).any():
            able = wanted
        rows = np.flatnonzero(able)
        row = int(rows[np.argmax(scores[rows] * REPEAT_PENALTY ** ahead[rows])])
        turn.taken.append(row)
        had[patient[row]] += 1
        served += holds[row]
        free[_neighbours(turn, row)] = False
        yield row, NOTHING_FOUND if blank[row] else reason(row)


def _blank_scans(turn: Turn) -> np.ndarray:
    """One candidate of each scan that the model finds nothing in, and in which nobody has labelled or skipped any.

    No score would ever pick it. It is the one that lies most as other scans' structures do.
    """
    pool, blank = turn.pool, np.zeros(len(turn.scan), bool)
    firsts = np.flatnonzero(np.diff(turn.scan, prepend=-1))
    amount = pool.found.sum(1)
    middles = pool.boxes.mean(1) / np.maximum.reduceat(pool.boxes[:, 1], firsts)[turn.scan]
    usual = np.average(middles, 0, amount) if amount.any() else 0.5
    seen = np.bincount(turn.scan, (amount > 0) | turn.labelled | turn.skipped)
    for scan in np.flatnonzero(seen == 0).tolist():
        rows = _rows(turn, scan)
        rows = rows[pool.plane[rows] == pool.plane[rows[0]]]
        blank[rows[np.linalg.norm(middles[rows] - usual, axis=1).argmin()]] = True
    return blank


def _rows(turn: Turn, scan: int) -> np.ndarray:
    return np.arange(*np.searchsorted(turn.scan, [scan, scan + 1]))


def _neighbours(turn: Turn, row: int) -> np.ndarray:
    pool, rows = turn.pool, _rows(turn, turn.scan[row])
    rows, axis, reach = rows[pool.axis[rows] == pool.axis[row]], pool.axis[row], np.zeros(3, int)
    starts, stops = pool.boxes[rows, 0], pool.boxes[rows, 1]
    reach[axis] = max(1, NEIGHBOUR_SHARE * len(np.unique(starts[pool.in_play[rows] > 0, axis])))
    return rows[((starts < pool.boxes[row, 1] + reach) & (stops > pool.boxes[row, 0] - reach)).all(1)]
