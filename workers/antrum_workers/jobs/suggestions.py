"""Which settings a search tries next. Tune's own searchers repeat points, and resume only from a pickle."""

from collections.abc import Iterable
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState
from ray.tune.search import Searcher

from antrum.experiments.search import Trial
from antrum.experiments.space import RANGED, Point, Range, Search, grid

INFORMED_DRAWS = 10
"""If Optuna offers only tried points this often in a row, the next is drawn by lot."""
DRAWS = 2000


def _distribution(name: str, values: list[Any] | Range) -> BaseDistribution:
    if isinstance(values, list):
        return CategoricalDistribution(range(len(values)))
    if RANGED[name] is int:
        return IntDistribution(int(values.low), int(values.high), values.log)
    return FloatDistribution(values.low, values.high, values.log)


class Suggestions(Searcher):
    """A grid's points in order, or those of Optuna's tree-structured Parzen estimator. None comes twice."""

    def __init__(self, search: Search, earlier: Iterable[Trial]) -> None:
        super().__init__("dice", "max")
        self._space, self._grid = search.space, iter(grid(search.space)) if search.method == "grid" else None
        self._distributions = {name: _distribution(name, values) for name, values in search.space.items()}
        self._tried: list[Point] = []
        self._asked: dict[str, Point] = {}
        self._checks: dict[str, dict[int, float]] = {}
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study = optuna.create_study(direction="maximize")
        for trial in earlier:
            self._tried.append(trial.settings)
            self._tell(trial.settings, trial.dice, dict(trial.checks))
        seed = (search.recipe.seed + len(self._tried)) % 2**32
        self._informed, self._by_lot = optuna.samplers.TPESampler(seed=seed), optuna.samplers.RandomSampler(seed)

    def suggest(self, trial_id: str) -> Any:
        points = self._grid or map(self._drawn, range(DRAWS))
        if (settings := next((point for point in points if point not in self._tried), None)) is None:
            return Searcher.FINISHED
        self._tried.append(settings)
        self._asked[trial_id], self._checks[trial_id] = settings, {}
        return {"settings": settings}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        if "check" in result:
            self._checks[trial_id][result["tenths"]] = result["check"]

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        self.on_trial_result(trial_id, result or {})
        self._tell(self._asked[trial_id], (result or {}).get("dice"), self._checks[trial_id])

    def save(self, checkpoint_path: str) -> None:
        """The search's record is all that is kept."""

    def _drawn(self, attempt: int) -> Point:
        self._study.sampler = self._informed if attempt < INFORMED_DRAWS else self._by_lot
        asked = self._study.ask(self._distributions)
        self._study.tell(asked, state=TrialState.FAIL)  # a draw is no result: `_tell` adds those
        drawn = asked.params
        return {
            name: values[drawn[name]] if isinstance(values, list) else drawn[name]
            for name, values in self._space.items()
        }

    def _tell(self, settings: Point, dice: float | None, checks: dict[int, float]) -> None:
        """A trial that failed counts as stopped at once, so that its like are tried less."""
        params = {
            n: values.index(settings[n]) if isinstance(values, list) else settings[n]
            for n, values in self._space.items()
        }
        state = TrialState.PRUNED if dice is None else TrialState.COMPLETE
        self._study.add_trial(
            optuna.create_trial(
                state=state, value=dice, params=params, distributions=self._distributions, intermediate_values=checks
            )
        )
