import json
import shutil

import numpy as np
import pytest

import making
import running
from antrum import AntrumError, Project, weights
from antrum.alignment import cohort
from antrum.cluster import PrivateRay
from antrum.errors import Unaligned
from antrum.imaging.formats import nifti
from antrum.ledger import models, snapshots
from antrum.phantoms import write_phantoms
from antrum.reports import SomeFailed
from antrum.scoring import load_model
from antrum_workers.inference.model import Model

SMALL = "network: deepatlas\npatch: 24\npost_processing: islands\nselection: propagation\nqueue_size: 5\n"
SHAPE = (24, 56, 56)
NAMES = {"1": "drop", "2": "nasal septum", "3": "inferior turbinate", "4": "maxillary sinus", "5": "optic nerve"}


def add(project, folder, split, seeds, labelled):
    for name in write_phantoms(folder / split, seeds, SHAPE)[labelled:]:
        (folder / split / "labels" / f"{name}.nii.gz").unlink()
    project.import_files(folder / split, split=split, coverage="dense", map=NAMES)


def written(folder, text):
    (file := folder / "own.yaml").write_text(text)
    return file


@pytest.fixture(scope="module")
def _round(tmp_path_factory):
    folder = tmp_path_factory.mktemp("atlas")
    project = Project.init(folder / "project", preset="sinonasal")
    add(project, folder, "train", range(4), 2)
    add(project, folder, "validation", [4], 1)
    making.case(project, "noise", role="train", shape=SHAPE, geometry=making.grid(SHAPE, (4, 3, 3)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PrivateRay, "run", running.run_here)
        outcome = project.round(recipe=written(folder, SMALL), steps=90)
    project.ledger.close()
    return project.folder, outcome


@pytest.fixture
def project(_round, tmp_path):
    return Project(shutil.copytree(_round[0], tmp_path / "project"))


@pytest.fixture
def outcome(_round):
    return _round[1]


def test_a_round_queues_by_disagreement_and_reports_the_scan_that_it_could_not_align(project, outcome):
    assert (outcome.aligned.scans, list(outcome.unaligned), outcome.pool, outcome.pseudo_labelled) == (
        4,
        ["noise"],
        2,
        2,
    )
    assert 0 <= outcome.aligned.folding < 0.05
    assert all("second prediction" in item.reason for item in project.queue())
    assert {item.case for item in project.queue()} == {"phantom-002", "phantom-003"}
    with project.ledger.read() as db:
        assert models.ancestry(db, 1).patients == [f"patient-00{n}" for n in range(4)]


def test_the_model_takes_a_raw_scan_in_each_of_its_ways(project, outcome, antrum, tmp_path):
    def sinus(*options):
        scored = json.loads(antrum("evaluate", "--json", *options).out)
        return scored["scores"]["structures"]["maxillary sinus"]["mean"]["dice"]

    dice = [sinus(), sinus("--by", "propagation"), sinus("--atlases", 1), sinus("--by", "alignment")]
    assert dice[0] == outcome.validation.structures["maxillary sinus"].mean.dice
    assert len(set(dice)) == 4
    assert min(dice[1:]) > 0.6
    assert "from 1 to 2 atlases" in antrum("evaluate", "--atlases", 3).err
    antrum("evaluate", "--by", "propagation", "--heat-maps", tmp_path / "maps")
    assert (tmp_path / "maps" / "phantom-004" / "maxillary sinus.vtk").is_file()


def test_the_registered_model_carries_all_that_it_needs_and_no_face(project):
    scan, own = project.scan("phantom-004"), load_model(project, 1)[0]
    assert np.array_equal(project.registry.load(1).by("propagation").segment(scan), own.by("propagation").segment(scan))
    model = Model.from_bytes(project.registry.content(1))
    assert model.atlas.template[:, :2].isnan().all()
    fronts = model.atlas.images[:, :, :2].flatten(1).float()
    assert all(len(front.unique()) <= 2 for front in fronts)  # air, and beyond the scan
    assert {value for value, cleaning in model.cleaning.items() if cleaning.paired} == {2, 3, 4}


def test_a_scan_that_cannot_be_aligned_fails_alone(project, tmp_path):
    with pytest.raises(Unaligned):
        load_model(project, 1)[0].segment(project.scan("noise"))
    (folder := tmp_path / "scans").mkdir()
    for case in ("noise", "phantom-004"):
        nifti.write(project.scan(case), folder / f"{case}.nii.gz")
    with pytest.raises(SomeFailed):
        project.segment(folder, tmp_path / "masks")
    assert [file.name for file in (tmp_path / "masks").iterdir()] == ["phantom-004.nii.gz"]


def test_the_next_round_goes_on_and_aligns_nothing_again(project, no_ray, tmp_path, monkeypatch):
    monkeypatch.setattr(cohort, "_align", lambda *_: pytest.fail("a scan was aligned again"))
    item = project.queue()[0]
    project.save(view := project.view(item.case, item.box), view.labels)
    assert project.round(recipe=written(tmp_path, SMALL), steps=15).parent == 1
    assert project.round(steps=5).parent is None
    with pytest.raises(AntrumError, match="has no atlases"):
        project.evaluate(3, by="propagation")


def test_the_region_reaches_as_far_as_sparse_labels_leave_open(tmp_path):
    project = Project.init(tmp_path / "sparse", {1: "bone"})
    case = making.case(project, role="train")

    def height():
        with project.ledger.read() as db:
            snapshot = snapshots.with_drawn(project.store, snapshots.current(db, project.settings))
        return [
            bound[2]
            for bound in cohort.cohort_of(project.store, snapshots.save(project.store, snapshot), scaled=False).region
        ]

    making.draw_slices(project, case, [5], 1, 1)
    assert height() == [-0.5, 11.5]
    making.draw_slices(project, case, [2, 8])
    assert height() == [2.5, 7.5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("atlases: 2", "needs 'network: deepatlas'"),
        ("selection: propagation", "needs 'network: deepatlas'"),
        ("network: deepatlas\nloss: hybrid", "cannot use loss"),
        ("network: deepatlas\nselection: clasp", "cannot use selection: clasp"),
        (SMALL + "anatomy_weight: 0", "no propagation"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(project, tmp_path, text, cause):
    with pytest.raises(AntrumError, match=cause):
        project.round(recipe=written(tmp_path, text))


def test_the_papers_study_counts_its_labels_and_reports_its_tables(project, no_ray, tmp_path):
    both = ", ".join(f"{{name: {name}, folds: 2, labelled: [1]}}" for name in ("large", "all"))
    text = f"extends: sinonasal-small\nonly: large\nrecipe: {{steps: 30, patch: 24}}\nexperiments: [{both}]"
    studied = project.study(written(tmp_path, text))
    (large,) = studied.report.experiments
    assert [series.name for series in large.by_labels] == ["registration network", "segmentation network"]
    assert set(large.by_labels[0].scores) == {"nasal septum", "inferior turbinate", "maxillary sinus"}
    assert len(large.by_labels[0].scores["maxillary sinus"][1]["dice"].values) == 3
    assert "noise" in " ".join(studied.report.notes)
    for fold in large.folds:
        seen = weights.start(project, studied.folder / "models" / f"large-fold-{fold.number}.safetensors").patients
        assert "patient-002" in seen
        assert not set(fold.test) & set(seen)
    html = (studied.folder / "report.html").read_text()
    assert all(part in html for part in ("median (interquartile range)", '"type":"violin"', "fewest labelled"))
    with pytest.raises(AntrumError, match="wants 8 labelled patients"):
        project.study("sinonasal-small")


def test_two_ray_workers_train_on_what_ray_tasks_aligned(project, tmp_path):
    recipe = written(tmp_path, SMALL + "alignment: rigid")
    done = running.antrum("-C", project.folder, "train", "--recipe", recipe, "--steps", 20, "--workers", 2)
    assert "Aligned 4 training scans" in done.stdout
    assert "noise: it" in done.stdout
