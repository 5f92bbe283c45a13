"""Using a registered model: through MLflow, `segment` and `evaluate`."""

import base64
import csv
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pytest
import SimpleITK as sitk

from antrum import AntrumError, Project
from antrum.phantoms import generate
from antrum.reports import SomeFailed
from running import SHAPE


@pytest.fixture
def series(sources):
    return sources / "validation" / "images" / "phantom-004"


@pytest.fixture
def scans(series, tmp_path):
    """A folder with that series as a NIfTI file."""
    (tmp_path / "scans").mkdir()
    sitk.WriteImage(sitk.ReadImage(sorted(series.iterdir())), tmp_path / "scans" / "a b.nii.gz")
    return tmp_path / "scans"


@pytest.fixture
def pulled(trained, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", trained.settings.registry)
    return lambda: mlflow.pyfunc.load_model("models:/sinus@champion")


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def test_mlflow_and_segment_give_the_same_mask(trained, pulled, series, scans, tmp_path):
    trained.segment(scans, tmp_path / "masks")
    expected, model, file = voxels(tmp_path / "masks" / "a b.nii.gz"), pulled(), scans / "a b.nii.gz"
    assert expected.any()
    for given in (series, file, file.read_bytes(), base64.b64encode(file.read_bytes()).decode()):
        np.testing.assert_array_equal(model.predict(given), expected)


def test_a_request_cannot_name_a_path(pulled, scans):
    with pytest.raises(AntrumError, match="never opened as a path"):
        pulled().predict(str(scans / "a b.nii.gz"))


def test_a_registered_model_holds_no_pickle(trained):
    (model,) = trained.folder.rglob("MLmodel")
    assert {file.suffix for file in model.parent.rglob("*")} <= {"", ".yaml", ".txt", ".safetensors"}


def test_a_moved_project_still_gives_its_model(trained, series, tmp_path, monkeypatch):
    trained.ledger.close()
    moved = Project(shutil.move(trained.folder, tmp_path / "else where"))
    with moved.registry.client() as client:
        assert client.get_model_version_download_uri("sinus", "1").startswith(moved.folder.as_uri())
    monkeypatch.setenv("MLFLOW_TRACKING_URI", moved.settings.registry)
    assert mlflow.pyfunc.load_model("models:/sinus/1").predict(series).shape == SHAPE


def test_evaluate_scores_what_segment_writes(trained, first, series, tmp_path):
    trained.segment(series, tmp_path / "mask.nii.gz")
    found, truth = voxels(tmp_path / "mask.nii.gz") == 1, generate(4, SHAPE).mask.voxels == 1
    scored = trained.evaluate()
    assert scored.scores.structures["bone"].mean.dice == pytest.approx(
        2 * (found & truth).sum() / (found.sum() + truth.sum())
    )
    assert scored.scores.overall == first.validation.overall
    assert {"maker", "kernel", "filled_sinus"} <= scored.scores.breakdown.keys()


def test_volumes_are_in_millilitres_under_todays_names(trained, series, tmp_path):
    trained.rename_structure("bone", "skull")
    trained.segment(series, tmp_path / "mask.nii.gz", volumes=tmp_path / "volumes.csv")
    with (tmp_path / "volumes.csv").open(encoding="utf-8-sig") as file:
        row = next(row for row in csv.DictReader(file) if row["structure"] == "skull")
    voxel = np.prod(sitk.ReadImage(tmp_path / "mask.nii.gz").GetSpacing())
    assert float(row["ml"]) == pytest.approx((voxels(tmp_path / "mask.nii.gz") == 1).sum() * voxel / 1000, abs=1e-3)


@pytest.mark.parametrize(
    ("format", "pattern"),
    [("slicer", "*.seg.nrrd"), ("dicom-seg", "*.dcm"), ("stl", "*.stl"), ("png", "*.png"), ("nnunet", "dataset.json")],
)
def test_segment_writes_every_format(trained, series, tmp_path, format, pattern):
    trained.segment(series, tmp_path / "out", format=format)
    assert list((tmp_path / "out").rglob(pattern))


def test_one_bad_scan_does_not_stop_the_others(trained, scans, tmp_path):
    (scans / "0-cut.nii.gz").write_bytes((scans / "a b.nii.gz").read_bytes()[:5000])
    with pytest.raises(SomeFailed, match="0-cut"):
        trained.segment(scans, tmp_path / "masks")
    assert [file.name for file in (tmp_path / "masks").iterdir()] == ["a b.nii.gz"]


def test_segment_replaces_neither_a_scan_nor_an_edited_mask(trained, scans, tmp_path):
    with pytest.raises(AntrumError, match="would replace the scan"):
        trained.segment(scans, scans, overwrite=True)
    (tmp_path / "mask.nii.gz").write_text("edited")
    with pytest.raises(AntrumError, match="--overwrite"):
        trained.segment(scans, tmp_path / "mask.nii.gz")
    assert (tmp_path / "mask.nii.gz").read_text() == "edited"


@pytest.mark.parametrize("model", [7, "challenger", "models:/other@champion", Path("/no/such")])
def test_an_unknown_model_is_a_clear_error(trained, scans, tmp_path, model):
    with pytest.raises(AntrumError, match=r"7|challenger|other|/no/such"):
        trained.segment(scans, tmp_path / "masks", model=model)


@pytest.mark.parametrize("format", ["nifti", "slicer", "dicom-seg", "png", "nnunet"])
def test_a_models_mask_comes_back_as_a_persons_only_if_confirmed(trained, sources, tmp_path, format):
    trained.segment(sources / "test" / "images", tmp_path / "out", format=format)
    with pytest.raises(AntrumError, match="a model made it"):
        trained.import_files(labels=tmp_path / "out", coverage="dense")
    assert trained.history("phantom-005").revisions == []
    trained.import_files(labels=tmp_path / "out", coverage="dense", confirm="all")
    assert trained.mask("phantom-005").labels.any()


@pytest.mark.parametrize(("case", "pseudo"), [("phantom-000", False), ("phantom-002", True)])
def test_a_newer_models_mask_is_no_edit_of_an_export(trained, no_ray, sources, tmp_path, case, pseudo):
    trained.export(tmp_path / "out", cases=case, pseudo=pseudo)
    trained.segment(
        sources / "train" / "images" / case, tmp_path / f"{case}.nii.gz", model=trained.round(steps=2).version
    )
    with pytest.raises(AntrumError, match="a model made it"):
        trained.import_files(labels=tmp_path / f"{case}.nii.gz")
