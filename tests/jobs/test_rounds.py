"""What a job does to a project. The driver and the worker run in this process."""

from collections import Counter

import numpy as np
import pytest

from antrum import AntrumError, Project
from antrum.ledger import jobs, models
from antrum.ledger.masks import compose
from antrum.phantoms import write_phantoms
from antrum.selection import STRATEGIES
from antrum_workers.inference.model import Model
from antrum_workers.jobs.commit import commit
from antrum_workers.jobs.messages import Manifest
from running import SHAPE

pytestmark = pytest.mark.usefixtures("no_ray")

POOL = ["phantom-002", "phantom-003"]


def recipe(folder, text):
    (folder / "recipe.yaml").write_text(text)
    return folder / "recipe.yaml"


def sources_of(project, case):
    return [revision.source for revision in project.history(case).revisions]


def content(project, version):
    with project.ledger.read() as db:
        return project.store.get_bytes(models.listed(db)[version].content)


def test_a_round_learns(first):
    assert first.validation.basis == "validation patients"
    assert first.validation.structures["bone"].mean.dice > 0.4


def test_a_round_pseudo_labels_the_unlabelled_training_patients_alone(trained):
    found = {case.name: sources_of(trained, case.name) for case in trained.status().cases}
    assert [name for name, sources in found.items() if "pseudo" in sources] == POOL
    assert found["phantom-005"] == []


def test_the_queue_mixes_unsure_slices_with_blind_ones_of_test_patients(trained, first):
    counts = Counter((item.case in POOL, item.blind) for item in trained.queue())
    assert counts == {(True, False): first.queued - 4, (False, True): 4}


def test_reserved_patients_train_nothing(trained):
    with trained.ledger.read() as db:
        assert models.listed(db)[1].patients == tuple(f"patient-00{n}" for n in range(4))


def test_the_snapshot_holds_the_teachers_masks(trained):
    taught = [e.case.name for e in trained.snapshot(1).cases if any(r.source == "pseudo" for r in e.revisions)]
    assert taught == POOL


def test_train_neither_pseudo_labels_nor_touches_the_queue(trained):
    queue = trained.queue()
    outcome = trained.train(steps=1)
    assert (outcome.version, outcome.parent, outcome.pseudo_labelled) == (2, None, 0)
    assert trained.queue() == queue


def test_the_next_round_starts_from_the_last_model_and_uses_the_correction(trained):
    item = next(item for item in trained.queue() if not item.blind)
    view = trained.view(item.case, item.box)
    trained.save(view, labels := np.where(view.labels == 1, 2, view.labels))
    assert trained.round(steps=2).parent == 1
    assert sources_of(trained, item.case) == ["pseudo", "corrected", "pseudo"]
    entry = next(entry for entry in trained.snapshot(2).cases if entry.case.name == item.case)
    np.testing.assert_array_equal(compose(trained.store, entry.revisions, item.box).labels, labels)
    np.testing.assert_array_equal(trained.view(item.case, item.box).labels, labels)


def test_a_worse_model_does_not_become_champion(trained):
    assert trained.train(steps=1).champion == trained.status().champion == 1


def test_a_better_model_becomes_champion(imported):
    assert imported.train(steps=1).champion == 1
    assert imported.train(steps=40).champion == imported.status().champion == 2


def test_the_same_steps_and_seed_give_the_same_model_with_or_without_prepared_scans(imported):
    for seed in (0, 0, 1):
        imported.train(steps=3, seed=seed)
    assert content(imported, 1) == content(imported, 2) != content(imported, 3)


def test_only_changed_cases_are_prepared_again_and_stale_files_go(trained):
    def files():
        return {file.name: file.stat().st_mtime_ns for file in (trained.folder / "store" / "cache").iterdir()}.items()

    before, view = set(files()), trained.view("phantom-000")
    trained.save(view, np.where(view.labels == 2, 1, view.labels))
    trained.round(steps=2)
    assert (len(before), len(files()), len(before & files())) == (9, 9, 6)


def test_a_pool_with_too_little_time_is_scored_in_turns(imported, tmp_path):
    hurried = recipe(tmp_path, "pool_minutes: 0.00001")
    outcomes = [imported.round(steps=2, recipe=hurried) for _ in POOL]
    assert [(outcome.pseudo_labelled, outcome.pool) for outcome in outcomes] == [(1, 2), (1, 2)]
    assert [sources_of(imported, case) for case in POOL] == [["pseudo"], ["pseudo"]]


def test_a_structure_added_later_joins_the_model(trained):
    value, view = trained.add_structure("polyp"), trained.view("phantom-000")
    trained.save(view, np.where(view.labels == 4, value, view.labels))
    trained.round(steps=2)
    assert Model.from_bytes(content(trained, 2)).structures[value] == "polyp"


def test_one_partly_labelled_scan_is_enough(tmp_path):
    project = Project.init(tmp_path / "one", {1: "bone"})
    write_phantoms(tmp_path / "files", [0], SHAPE)
    project.import_files(tmp_path / "files" / "images")
    (case,) = project.status().cases
    for index in (4, 8, 12):
        view = project.view(case.name, project.view(case.name).box.cut(0, index))
        project.save(view, view.image > 300)
    outcome = project.round(steps=4)
    assert outcome.plan.startswith("2D axial")
    assert outcome.validation.basis.startswith("held-out slices")
    assert outcome.queued > 0


def test_committing_a_manifest_again_changes_nothing(trained):
    before = trained.status()
    with trained.ledger.read() as db:
        (job,) = jobs.listed(db)
    commit(trained, job, Manifest.model_validate(trained.store.peek(job.id, "manifest")))
    assert trained.status() == before
    with trained.registry.client() as client:
        assert len(client.search_model_versions()) == 1


def test_a_failed_job_leaves_no_model_and_the_project_usable(trained, tmp_path):
    with pytest.raises(AntrumError, match="diverged"):
        trained.round(steps=20, recipe=recipe(tmp_path, "learning_rate: 1e30"))
    assert trained.round(steps=2).version == 2


@pytest.mark.parametrize(
    "selection", [name for name, strategy in STRATEGIES.items() if strategy.needs not in (None, "deepatlas")]
)
def test_a_strategy_gets_what_it_needs_measured(trained, tmp_path, selection):
    outcome = trained.round(steps=2, recipe=recipe(tmp_path, f"selection: {selection}\nplanes: coronal, sagittal"))
    assert outcome.queued == 20
    assert {item.box.axis for item in trained.queue() if not item.blind} <= {1, 2}


def test_a_round_says_what_its_new_labels_bought(trained):
    item = next(item for item in trained.queue() if not item.blind)
    view = trained.view(item.case, item.box)
    trained.save(view, view.labels)
    outcome = trained.round(steps=2)
    before, after = (model.validation_dice for model in trained.status().models)
    assert (outcome.gain.over, outcome.gain.slices, outcome.gain.dice) == (1, 1, pytest.approx(after - before))
    assert trained.status().bought.startswith("1 more labelled slice bought")


def test_a_range_beyond_every_scan_is_refused_before_training(trained, tmp_path):
    queue = trained.queue()
    with pytest.raises(AntrumError, match="no scan has a slice within"):
        trained.round(steps=2, recipe=recipe(tmp_path, "within: axial 200-300"))
    assert (trained.queue(), len(trained.status().models)) == (queue, 1)


@pytest.mark.parametrize("budget", [{"steps": 4}, {"minutes": 1e-6}])
def test_a_round_too_short_for_peoples_masks_learns_from_no_pseudo_mask_unless_it_is_plain(imported, budget):
    short, plain = imported.round(**budget), imported.round(**budget, recipe="plain")
    taught = [any(r.source == "pseudo" for e in imported.snapshot(n).cases for r in e.revisions) for n in (1, 2)]
    assert (short.too_short, plain.too_short, taught) == (True, False, [False, True])
    assert short.pseudo_labelled == len(POOL)
