"""The files that describe searches and studies."""

import pytest

from antrum.errors import AntrumError
from antrum.experiments.protocol import Study
from antrum.experiments.space import Search, grid
from antrum.ledger.jobs import Request
from antrum.recipes import Recipe

STEPS = "recipe: {steps: 5}\n"


@pytest.fixture
def load(tmp_path):
    def read(kind, text):
        (file := tmp_path / "file.yaml").write_text(text)
        return kind.load(file)

    return read


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in (Search, Study) for name in kind.shipped()])
def test_every_shipped_file_loads_and_survives_the_ledger(kind, name):
    request = Request(**{kind.__name__.lower(): kind.load(name.upper())})
    assert Request.model_validate(request.model_dump(mode="json")) == request


def test_the_shipped_study_has_the_papers_arms():
    study = Study.load("sinus-bone-small")
    assert [len(study.recipes(e)) for e in study.experiments if not e.zero_shot] == [6, 21, 2, 1, 1]
    assert {(r.steps, r.epochs, r.window) for r in study.recipes(study.named("e5"))} == {(300, None, (500, 2000))}


def test_an_experiment_brings_its_teachers_but_not_the_choice_of_its_settings():
    study = Study.load("E5", steps=7)
    assert [(e.name, e.best_of) for e in study.experiments] == [("E3", None), ("E4", None), ("E5", None)]
    assert study.recipes(study.experiments[0])[0].steps == 7


def test_best_of_brings_the_whole_recipe_whether_or_not_its_experiment_is_run(load):
    text = STEPS + "experiments: [{name: A, recipe: sinus-bone}, {name: B, best_of: A, recipe: {clahe: no}}]\n"
    for only in ("", "only: B"):
        study = load(Study, text + only)
        (recipe,) = study.recipes(study.named("B"), {"loss": "dice_bce"})
        assert recipe == Recipe.load("sinus-bone", steps=5, clahe="none", loss="dice_bce")
        assert recipe.shape["clahe"] is None


def test_a_window_may_be_compared_with_none_and_is_refused_for_mr(load):
    without, windowed = load(Search, "recipe: quick\nspace: {window: [no, 500/2000]}").recipes()
    without.refuse_for("mr")
    with pytest.raises(AntrumError, match="Hounsfield"):
        windowed.refuse_for("mr")


def test_a_search_replaces_no_file_but_an_earlier_winner(project, tmp_path):
    (file := tmp_path / "search.yaml").write_text(STEPS + "space: {seed: [1, 2]}")
    with pytest.raises(AntrumError, match="no search's winner"):
        project.search(file, output=file)


def test_a_space_may_be_typed_in_several_ways(load):
    neat = load(Search, STEPS + "space:\n  network: [umamba_enc, swinunetr]\n  dimensions: [2]\n")
    assert load(Search, STEPS + "Space:\n  Network: U-Mamba Enc, SwinUNETR, swinunetr\n  dimensions: 2D\n") == neat
    assert len(grid(neat.space)) == neat.size == 2


def test_a_recipe_comes_back_from_its_own_yaml(load):
    recipe = Recipe.load("sinus-bone", learning_rate=1e-5, steps=3, pretrained="none")
    assert load(Recipe, recipe.to_yaml()) == recipe


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        (Recipe, "network: swinuneter", "Did you mean 'swinunetr'"),
        (Recipe, "window: 500", "500/2000"),
        (Recipe, "window: 500/-1", "greater than 0"),
        (Recipe, "augmentation: [none, blur]", "stand alone"),
        (Recipe, "epochs: 3\nsteps: 3", "not both"),
        (Search, "space: {loss: [hybrid]}", "budget"),
        (Search, STEPS + "space: {los: [hybrid]}", "Did you mean 'loss'"),
        (Search, STEPS + "space: {loss: []}", "needs values"),
        (Search, STEPS + "space:\n  loss:\n", "needs values"),
        (Search, STEPS + "space: {loss: {low: 1, high: 2}}", "takes a list"),
        (Search, STEPS + "space: {learning_rate: {low: 0, high: 1, log: yes}}", "over 0"),
        (Search, STEPS + "method: grid\nspace: {clahe: {low: 1, high: 2}}", "not ranges"),
        (Search, STEPS + "space: {queue_size: [1, 2]}", "rounds"),
        (Study, "experiments: [{name: A}]", "no budget"),
        (Study, "experiments: {name: A}", "expected a list"),
        (Study, STEPS + "experiments: [{name: A}, {name: B, start: A, recipe: {network: ukan}}]", "another network"),
        (Study, STEPS + "experiments: [{name: A}, {name: a}]", "two experiments"),
        (Study, STEPS + "experiments: [{name: ../A}]", "letters"),
        (Study, STEPS + "experiments: [{name: A, start: B}, {name: B}]", "must come first"),
        (Study, STEPS + "experiments: [{name: A, pool: S3}]", "teacher"),
        (Study, STEPS + "experiments: [{name: A, validation: no}, {name: B, best_of: A}]", "no validation"),
        (Study, "extends: sinus-bone\nonly: E9", "unknown experiment"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(load, kind, text, cause):
    with pytest.raises(AntrumError, match=cause):
        load(kind, text)
