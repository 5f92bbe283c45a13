import json
import shutil

import pytest

import making
import running
from antrum import Project
from antrum.errors import AntrumError
from antrum.ledger import cases, models
from antrum.phantoms.paper import write_like_paper
from antrum_workers.jobs import fitting, fold

TINY = "extends: sinus-bone\nrecipe: {size: small, steps: 25, post_processing: validated}\n"
QUICK = ", ".join(f"{{name: E{n}, pool_slices: 4, recipe: {{network: unet}}}}" for n in (3, 4, 5))


@pytest.fixture(scope="module")
def _paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    project = Project.init(folder / "project", {1: "bone"})
    project.import_files(write_like_paper(folder, 3, 2, 6, running.SHAPE))
    project.ledger.close()
    return project.folder


@pytest.fixture
def paper(_paper, tmp_path):
    return Project(shutil.copytree(_paper, tmp_path / "project"))


def written(folder, text):
    (file := folder / "study.yaml").write_text(text)
    return file


def test_each_fold_learns_from_its_own_teacher_and_an_interrupted_study_resumes(paper, no_ray, tmp_path, monkeypatch):
    with paper.ledger.write() as db:
        cases.describe(db, cases.get(db, "P10"), {"pseudo_slices": "5-6"})
    file = written(tmp_path, TINY + f"only: E5\nexperiments: [{QUICK}]")
    orders, groups, run_fold, sampler = [], [], fold.run_fold, fitting.Sampler

    def interrupted(order, device):
        orders.append(order)
        if len(orders) == 4:
            raise KeyboardInterrupt
        return run_fold(order, device)

    monkeypatch.setattr(fold, "run_fold", interrupted)
    with pytest.raises(KeyboardInterrupt):
        paper.study(file)
    with paper.ledger.read() as db:
        case = cases.get(db, "P01")
    making.draw(paper, case, 1)
    monkeypatch.setattr(
        fitting, "Sampler", lambda *given, **named: groups.append(given[0][0]) or sampler(*given, **named)
    )
    studied = paper.study(file)
    assert (studied.resumed, len(orders)) == (3, 1 + 2 * 4)
    assert "have changed" in studied.report.notes[0]

    e3, e4, e5 = studied.report.experiments
    assert [arm.pseudo_slices for e in (e3, e4, e5) for arm in e.arms] == [[0, 0], [0, 0], [4, 4], [4 + 2 + 5 * 4] * 2]
    taught = [(studied.folder / f"models/E4-fold-{n}.safetensors").read_bytes() for n in (1, 2)]
    assert [paper.store.get_bytes(order.teacher) for order in orders[-2:]] == taught
    assert [order.parent for order in orders[-2:]] == [order.teacher for order in orders[-2:]]
    epochs = [frozenset(scan.stem for scan in group) for group in groups if len(group) > 4]
    assert {len(epoch) for epoch in epochs} == {4 + 4}
    assert len(set(epochs)) > 2
    assert [row.patient for row in e5.arms[0].rows] == ["P13", "P16"]
    assert (e5.comparisons[0].first, e4.comparisons[0].first) == ("E4", "E3 augmentation paper")
    assert (studied.folder / "report.html").read_text().count("data:image/png") == 3 * 2 * 4
    with paper.ledger.read() as db:
        assert not models.listed(db)
        assert {case.role for case in cases.listed(db)} == {None}

    again = written(
        tmp_path, TINY + f"experiments: [{{name: E3, start: {studied.folder}/models/E5-fold-1.safetensors}}]"
    )
    with pytest.raises(AntrumError, match="would have seen its test patient 'P16'"):
        paper.study(again, only=["E3"])


def test_a_project_model_that_has_seen_a_test_patient_is_refused_as_teacher(paper, tmp_path):
    making.model(paper, parent=making.model(paper, patients=["P13"]))
    text = "recipe: {steps: 1}\nexperiments: [{name: A, patients: S2, validation: no, teacher: 2, pool: S3}]"
    with pytest.raises(AntrumError, match=r"teacher, 2, would have seen its test patient 'P13'"):
        paper.study(written(tmp_path, text))


def test_the_command_runs_folds_on_ray_and_goes_on_past_a_failed_one(paper, tmp_path):
    text = (
        "recipe: {steps: 10, dimensions: 2}\nexperiments:\n"
        "- {name: A, patients: S1, vary: {learning_rate: [0.01, 1e30], loss: hybrid}}\n"
        "- {name: B, patients: S2, validation: no, best_of: A}"
    )
    done = running.antrum(
        "-C", paper.folder, "study", written(tmp_path, text), "--output", tmp_path / "out", check=False
    )
    assert done.returncode == 1
    assert "fold 1-3: training diverged" in done.stdout
    first, second = json.loads((tmp_path / "out/report.json").read_text())["experiments"]
    assert [len(arm["rows"]) for arm in first["arms"]] == [3, 0]
    assert second["arms"][0]["recipe"] | {"learning_rate": 0.01, "loss": "hybrid"} == second["arms"][0]["recipe"]


def test_sam_is_scored_with_both_prompts_and_a_missing_model_is_said(paper, no_ray, tmp_path, hugging_face):
    with paper.ledger.write() as db:
        cases.describe(db, cases.get(db, "P01"), {"tags": "S1, one"})
    text = (
        "experiments: [{name: E2, patients: one, also_train: S1, validation: no, "
        "zero_shot: {models: [facebook/sam-vit-base, no/such], points: 2, slices: 1}}]"
    )
    summary = paper.study(written(tmp_path, text)).report
    automatic, boxed = summary.experiments[0].arms
    assert (automatic.name, boxed.name) == ("sam-vit-base, automatic", "sam-vit-base, box from the truth")
    assert boxed.final["slice_dice"].mean > 0.1
    assert boxed.shown[0].index == automatic.shown[0].index
    assert "Not run: no/such" in summary.notes[0]
