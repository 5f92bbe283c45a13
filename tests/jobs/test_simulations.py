import json

import numpy as np
import pytest

import making
from antrum import AntrumError, Project
from antrum.imaging.box import Box
from antrum.imaging.geometry import Volume
from antrum.ledger import cases, splits
from antrum_workers.jobs import replay
from running import antrum

SHAPE = (12, 16, 16)
FILE = """
budgets: [3, 6, 9]
seeds: 0
recipe: {steps: 8, dimensions: 2, patch: 16}
arms: [{name: <b>mine</b>}]
"""


def blobs(folder, changed=lambda name, labels: labels):
    """Bright boxes, all labelled: five to train on and one to validate."""
    project, rng = Project.init(folder / "blobs", ["box"], "mr"), np.random.default_rng(0)
    for name, role in zip("abcdef", ["train"] * 5 + ["validation"], strict=True):
        labels, (top, left) = np.zeros(SHAPE, np.uint8), rng.integers(2, 7, 2)
        labels[1:11, top : top + 7, left : left + 6] = 1
        scan = project.store.put_scan(Volume(np.float32(labels + rng.normal(0, 0.2, SHAPE)), making.grid(SHAPE)))
        with project.ledger.write() as db:
            splits.assign(db, name, role)
            cases.add(db, name, patient=name, scan=scan, fingerprint=name, shape=SHAPE, attributes={})
        project.save(project.view(name), changed(name, labels))
    (project.folder / "run.yaml").write_text(FILE)
    return project


def only_run(project):
    simulated = project.simulate(project.folder / "run.yaml")
    return simulated.curves[0].runs[0]


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    from antrum.cluster import PrivateRay
    from running import run_here

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PrivateRay, "run", run_here)
        return (project := blobs(tmp_path_factory.mktemp("first"))), only_run(project)


def test_each_round_has_its_budget_and_the_project_gains_no_mask_or_model(first_run):
    project, run = first_run
    assert [(one.slices, len(one.redrawn_mm), one.steps) for one in run.rounds] == [(3, 3, 8), (6, 3, 8), (9, 3, 8)]
    assert run.rounds[0].redrawn_mm == [26] * 3
    assert "f" not in dict(run.queued)
    status = project.status()
    assert (status.models, status.queued, status.slices["pseudo"], status.slices["corrected"]) == ([], 0, 0, 0)


def test_a_name_stays_text_in_the_report(first_run):
    page = (first_run[0].folder / "simulations" / "run" / "report.html").read_text()
    assert "&lt;b&gt;mine&lt;/b&gt;" in page
    assert "<b>mine" not in page


def test_selection_cannot_see_a_hidden_label(first_run, no_ray, tmp_path):
    """With all labels replaced by noise but those that were asked for before the last pick, every pick is the same."""
    run = first_run[1]

    def noise_elsewhere(name, labels):
        noisy = np.random.default_rng(1).integers(0, 2, SHAPE, np.uint8)
        for box in (Box.from_json(box) for case, box in run.queued[:6] if case == name):
            noisy[box.slices] = labels[box.slices]
        return labels if name == "f" else noisy

    other = only_run(blobs(tmp_path, noise_elsewhere))
    assert (other.queued, other.rounds[:2]) == (run.queued, run.rounds[:2])
    assert other.rounds[2].redrawn_mm != run.rounds[2].redrawn_mm


def test_a_run_that_is_cut_short_goes_on_to_the_same_result(first_run, no_ray, tmp_path, monkeypatch):
    project, real, ran = blobs(tmp_path), replay._Loop.round, []

    def failing_once(self, run, number, *others):
        ran.append(number)
        if ran == [0, 1, 2]:
            raise AntrumError("the power went.")
        return real(self, run, number, *others)

    monkeypatch.setattr(replay._Loop, "round", failing_once)
    assert only_run(project).error == "the power went."
    assert only_run(project) == only_run(project) == first_run[1]
    assert ran == [0, 1, 2, 2]
    assert not [*project.folder.rglob("*.tar")]


def test_a_project_with_no_whole_masks_is_refused(project, no_ray):
    making.draw(project, making.case(project), 1)
    with pytest.raises(AntrumError, match="labelled whole"):
        project.simulate("loop")


def test_the_command_runs_arms_and_seeds_as_ray_tasks_until_the_pool_is_exhausted(tmp_path):
    project = blobs(tmp_path)
    arms = "[{name: boxes, recipe: {unit: box, box_mm: 8}}, {name: scans, recipe: {unit: scan, selection: even}}]"
    (tmp_path / "two.yaml").write_text(FILE.replace("3, 6, 9", "4, 99").replace("[{name: <b>mine</b>}]", arms))
    found = json.loads(
        antrum("-C", project.folder, "simulate", tmp_path / "two.yaml", "--seeds", "0,1", "--json").stdout
    )
    boxes, scans = found["curves"]
    assert [point["slices"] for point in scans["points"]] == [4, 60]
    assert len(boxes["area"]["values"]) == 2
    assert "scans" in found["notes"][0]
    assert "(at 60)" in (project.folder / "simulations" / "two" / "report.html").read_text()
