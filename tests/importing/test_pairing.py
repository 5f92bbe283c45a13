import shutil
from pathlib import Path

import numpy as np
import pytest

from antrum.reports import SomeFailed
from importing.files import LABELS, listed, scan, series, write

OTHER = np.roll(LABELS, 1, 0)


def masks_by_source(project):
    found = {name: project.mask(name).labels for name in listed(project)}
    return {
        Path(project.whois(name).source).relative_to(Path.cwd()).as_posix(): (
            "first" if np.array_equal(labels, LABELS) else "second" if np.array_equal(labels, OTHER) else None
        )
        for name, labels in found.items()
    }


@pytest.mark.parametrize(
    ("scans", "masks"),
    [
        ("in/P{}.nii.gz", "in/P{}_seg.nii.gz"),
        ("in/P{}.nrrd", "in/P{}-label.nrrd"),
        ("in/P{}_ct.nii.gz", "in/p{}_Mask.nii.gz"),
        ("in/P{}.nii.gz", "in/P{}.seg.nrrd"),
        ("in/volume-{}.nii", "in/segmentation-{}.nii"),
        ("in/images/P00{}.nii.gz", "in/labels/P{}.nii.gz"),
        ("in/imagesTr/P{}_0000.nii.gz", "in/labelsTr/P{}.nii.gz"),
        ("in/P{}/ct.nii.gz", "in/P{}/seg.nii.gz"),
        ("in/P{}/imaging.nii.gz", "in/P{}/masks/final.nii.gz"),
        ("in/site/P{}/head.nii.gz", "in/site/P{}/head_gt.nii.gz"),
    ],
)
def test_masks_among_the_scans_pair_by_name_or_folder(project, scans, masks):
    scan(scans.format(1)), scan(scans.format(11)), scan(scans.format(2))
    write(masks.format(1)), write(masks.format(11), OTHER)
    project.import_files("in")
    assert masks_by_source(project) == {scans.format(1): "first", scans.format(11): "second", scans.format(2): None}


@pytest.mark.parametrize(
    ("scans", "masks"),
    [
        ("in/P{}.nii.gz", "drawn/P{}.nii.gz"),
        ("in/P{}.nii.gz", "drawn/P{}_final.nii.gz"),
        ("in/P{}_0000.nii.gz", "drawn/P{}.nii.gz"),
        ("in/P{}.nii.gz", "drawn/P{}/Segmentation.nrrd"),
        ("in/P{}/ct.nii.gz", "drawn/P{}.nii.gz"),
        ("in/P{}/head.nii.gz", "drawn/P{}/head.nii.gz"),
    ],
)
def test_masks_under_labels_pair_by_name_or_folder(project, scans, masks):
    scan(scans.format(1)), scan(scans.format(11)), scan(scans.format(2))
    write(masks.format(1)), write(masks.format(11), OTHER)
    project.import_files("in", labels="drawn")
    assert masks_by_source(project) == {scans.format(1): "first", scans.format(11): "second", scans.format(2): None}


@pytest.mark.parametrize("mask", ["drawn/P1.nii.gz", "drawn/A100.nii.gz", "drawn/P1/seg.nrrd"])
@pytest.mark.parametrize("later", [False, True])
def test_a_series_is_found_by_its_folder_or_its_patient_identifier(project, mask, later):
    series("in/P1/dicom", PatientID="A100"), series("in/P2/dicom", PatientID="A200"), write(mask)
    project.import_files("in", labels=None if later else "drawn")
    project.import_files(labels="drawn")
    assert masks_by_source(project) == {"in/P1/dicom": "first", "in/P2/dicom": None}


def test_names_that_say_nothing_pair_by_geometry(project):
    scan("in/a.nii.gz"), scan("in/b.nii.gz", origin=(5, 5, 5)), write("drawn/monday.nii.gz", origin=(5, 5, 5))
    project.import_files("in", labels="drawn")
    assert masks_by_source(project) == {"in/a.nii.gz": None, "in/b.nii.gz": "first"}


def test_an_ambiguous_mask_is_not_guessed(project, antrum):
    scan("in/a.nii.gz"), scan("in/b.nii.gz"), write("drawn/monday.nii.gz")
    status, _, err = antrum("import", "in", "--labels", "drawn")
    assert (status, set(masks_by_source(project).values())) == (1, {None})
    assert "could belong to a.nii.gz or b.nii.gz" in err


def test_an_ambiguous_mask_is_asked_about(project):
    scan("in/a.nii.gz"), scan("in/b.nii.gz"), write("drawn/monday.nii.gz")
    project.import_files("in", labels="drawn", ask=lambda mask, question: "b.nii.gz")
    assert masks_by_source(project) == {"in/a.nii.gz": None, "in/b.nii.gz": "first"}


def test_a_mask_with_another_number_is_not_paired_though_it_fits(project):
    scan("in/P1.nii.gz"), write("drawn/P2.nii.gz")
    with pytest.raises(SomeFailed, match="no scan matches"):
        project.import_files("in", labels="drawn")
    assert masks_by_source(project) == {"in/P1.nii.gz": None}


def test_one_scan_takes_its_own_of_many_masks(project):
    write("drawn/P1.nii.gz"), write("drawn/P2.nii.gz", OTHER)
    assert list(project.import_files(scan("P2.nii.gz"), labels="drawn").skipped) == ["P1.nii.gz"]
    assert masks_by_source(project) == {"P2.nii.gz": "second"}


def test_a_zipped_data_set_brings_its_labels_and_its_table(project):
    scan("set/images/a.nii.gz"), write("set/labels/a.nii.gz"), write("set/old-labels/a.nii.gz", OTHER)
    Path("set/cases.csv").write_text("case,patient\na,ana\n")
    project.import_files(shutil.make_archive("set", "zip", ".", "set"))
    assert np.array_equal(project.mask("a").labels, LABELS)
    assert listed(project)["a"].patient == "ana"
