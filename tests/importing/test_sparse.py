import numpy as np
import pytest
import SimpleITK as sitk

from antrum.imaging import sparse
from antrum.imaging.geometry import PLANES
from importing.files import BONE, LABELS, SEPTUM, covered, image, labelled, only, refusal, scan, segments, write

DRAWN = [4, 7, 10]


@pytest.mark.parametrize("axis", range(3))
def test_a_sparse_mask_is_asked_about_with_its_plane(project, axis):
    message = refusal(project, scan(), labels=write("a.nii.gz", only(LABELS, DRAWN, axis)))
    assert f"{PLANES[axis]} slices (4, 7, 10)" in message
    assert "--sparse" in message
    assert "--dense" in message


@pytest.mark.parametrize("axis", range(3))
def test_undrawn_slices_are_not_background(project, axis):
    mask = labelled(project, only(LABELS, DRAWN, axis), coverage="sparse")
    assert np.array_equal(mask.covers(1), only(np.ones(LABELS.shape, bool), DRAWN, axis))
    assert np.array_equal(mask.labels, only(LABELS, DRAWN, axis))


def test_the_plane_is_the_patients_whatever_the_files_axis_order(project):
    mask = write("a.nii.gz", sitk.DICOMOrient(image(only(LABELS, DRAWN, 1)), "LSP"))
    assert "coronal" in refusal(
        project, write("s/a.nii.gz", sitk.DICOMOrient(sitk.ReadImage(scan()), "PSL")), labels=mask
    )


def test_dense_makes_them_background(project, antrum):
    antrum("import", scan(), "--labels", write("a.nii.gz", only(LABELS, DRAWN)), "--dense")
    assert project.mask("a").covers(1).all()


def test_the_answer_to_the_question_is_used(project):
    assert covered(labelled(project, only(LABELS, DRAWN), ask=lambda case, question: "sparse")) == DRAWN


@pytest.mark.parametrize("slices", [[7], [2], [6, 7, 8], [3, 4, 9, 10], list(range(8))], ids=str)
def test_a_lone_slice_or_a_run_of_slices_is_asked_about(slices):
    guess = sparse.guess(only(BONE, slices))
    assert guess.sparse
    assert guess.slices[0].tolist() == [index for index in slices if BONE[index].any()]


def test_a_block_is_dense():
    assert not sparse.guess(np.pad(np.ones((3, 10, 10), np.uint8), 2)).sparse


def test_slices_of_two_planes_are_both_kept(project):
    mask = labelled(project, np.maximum(only(LABELS, [7]), only(LABELS, [5, 9], 1)), coverage="sparse")
    assert (covered(mask), covered(mask, axis=1)) == ([7], [5, 9])


def test_plane_overrules_the_inferred_one(project):
    line = only(only(LABELS, [7]), [7], 1)
    assert covered(labelled(project, line, coverage="sparse", plane="coronal"), axis=1) == [7]


def test_an_empty_mask_is_asked_about_and_labels_nothing_if_sparse(project):
    assert "the mask is empty" in refusal(project, scan(), labels=write("a.nii.gz", LABELS * 0))
    assert covered(labelled(project, LABELS * 0, coverage="sparse")) == []


def test_one_sparse_structure_beside_a_dense_one_is_asked_about(project):
    file = segments("a.seg.nrrd", bone=only(BONE, DRAWN), septum=SEPTUM | np.roll(SEPTUM, (-3, -8), (0, 1)))
    assert "bone is drawn on 3 of 16 axial slices" in refusal(project, scan(), labels=file)
    assert covered(labelled(project, file, coverage="sparse")) == DRAWN


def test_each_structures_file_answers_for_its_own_slices(project):
    write("masks/a_bone.nii.gz", only(BONE, [3, 5])), write("masks/a_septum.nii.gz", only(SEPTUM, [11, 13], 1))
    mask = labelled(project, "masks", coverage="sparse")
    assert (covered(mask, 1), covered(mask, 1, axis=1)) == ([3, 5], [])
    assert (covered(mask, 2), covered(mask, 2, axis=1)) == ([], [11, 13])


def test_a_structure_is_not_background_on_a_slice_that_it_skips(project):
    mask = labelled(project, only(BONE, [4, 10]) + np.uint8(2) * only(SEPTUM, [7]), coverage="sparse")
    assert covered(mask, 1) == [4, 10]


def test_a_mask_taken_as_dense_is_not_quietly_left_so_by_sparse(project):
    labelled(project, only(LABELS, DRAWN), coverage="dense")
    assert "antrum exclude a --revision 1" in refusal(project, labels="a.nii.gz", coverage="sparse")
    project.exclude("a", 1)
    assert covered(labelled(project, "a.nii.gz", coverage="sparse")) == DRAWN
