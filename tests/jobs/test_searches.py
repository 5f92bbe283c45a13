import json

import pytest

import running
from antrum.errors import cause
from antrum.experiments.search import Trial
from antrum.experiments.space import Search
from antrum.recipes import Recipe
from antrum_workers.jobs import placement
from antrum_workers.jobs.suggestions import Suggestions


def written(folder, text):
    (file := folder / "search.yaml").write_text(text)
    return file


def test_a_search_reports_a_failure_resumes_and_leaves_a_recipe_that_a_round_takes(trained, tmp_path, monkeypatch):
    space = "recipe: {steps: 30, dimensions: 2, network: vanilla}\nspace: {learning_rate: [0.01, 1e30, 1e-7]}"
    file = written(tmp_path, "method: grid\n" + space)
    first = json.loads(running.antrum("-C", trained.folder, "search", file, "--trials", 2, "--json").stdout)
    assert [trial["state"] for trial in first["trials"]] == ["finished", "failed"]
    assert "diverged" in first["trials"][1]["error"]

    found = trained.search(file)
    assert (found.resumed, found.trials[0].run) == (1, first["trials"][0]["run"])
    assert [trial.settings["learning_rate"] for trial in found.trials] == [0.01, 1e-7, 1e30]
    with trained.registry.client() as client:
        runs = [client.get_run(trial.run) for trial in found.trials]
    assert [run.info.status for run in runs] == ["FINISHED", "FINISHED", "FAILED"]
    assert runs[0].data.metrics["validation_dice"] == found.trials[0].dice
    assert Recipe.load(found.recipe).learning_rate == 0.01

    monkeypatch.setattr("antrum.cluster.PrivateRay.run", running.run_here)
    outcome = trained.round(recipe=found.recipe, steps=4)
    assert (outcome.parent, outcome.plan.split()[2]) == (None, "vanilla")


@pytest.mark.parametrize("workers", [1, 2])
def test_asha_stops_a_trial_that_is_behind_the_recorded_ones(imported, tmp_path, workers):
    text = (
        f"workers: {workers}\nrecipe: {{steps: 100, dimensions: 2, batch: 2}}\nspace: {{learning_rate: [1e-9, 0.02]}}"
    )
    file = written(tmp_path, text)
    search = Search.load(file)
    assert Suggestions(search, []).suggest("first") == {"settings": {"learning_rate": 0.02}}
    if workers == 1:
        imported.search(file, trials=1)
    best, worst = imported.search(file).trials
    assert (best.state, worst.state, worst.dice) == ("finished", "stopped early", None)
    assert best.steps == 100 > worst.steps


def test_optuna_offers_each_point_once_also_after_a_resume():
    search = Search.load("networks")
    earlier = [Trial({"network": "ukan", "loss": "hybrid"}, "stopped early", None, [(1, 0.2)], 1, 1, None, "")]
    suggestions, offered = Suggestions(search, earlier), [earlier[0].settings]
    for number in range(20):
        offered.append(suggestions.suggest(str(number))["settings"])
        suggestions.on_trial_complete(str(number), {"dice": number / 20})
    assert len({tuple(settings.values()) for settings in offered}) == 21


def test_optuna_closes_in_on_the_best_of_a_range():
    search = Search.checked(
        {"recipe": {"steps": 1}, "space": {"clahe": {"low": 1, "high": 100}, "batch": {"low": 1, "high": 4}}}
    )
    suggestions, misses = Suggestions(search, []), []
    for number in range(40):
        settings = suggestions.suggest(str(number))["settings"]
        misses.append(abs(search.recipe.changed(settings).clahe - 20))
        suggestions.on_trial_complete(str(number), {"dice": -misses[-1]})
    assert sum(misses[-10:]) < sum(misses[:10]) / 2


@pytest.mark.parametrize(
    ("asked", "workers", "expected"),
    [({}, 1, (4, 1, 4)), ({"gpus": 0.4}, 1, (2, 0.4, 8)), ({"gpus": 0}, 1, (1, 0, 16)), ({}, 3, (4, 1, 1))],
)
def test_trials_share_gpus_and_cores(asked, workers, expected, monkeypatch):
    monkeypatch.setattr(placement, "_nodes", lambda: [(8, 2), (8, 2)])
    assert placement.share(placement.Placed.checked(asked), workers) == expected


def test_running_out_of_memory_is_said_plainly():
    import torch

    with pytest.raises(RuntimeError) as failure:
        torch.empty(2**60, dtype=torch.uint8)
    assert "ran out of memory" in cause(failure.value)
