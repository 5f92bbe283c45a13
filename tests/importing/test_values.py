import numpy as np
import pytest
import SimpleITK as sitk

from antrum import Project
from importing.files import BONE, LABELS, SEPTUM, ball, covered, labelled, refusal, scan, segments, write

ACROSS = ball((7, 7, 10), 3.3)


def test_0_and_255_are_the_only_structure():
    assert np.array_equal(labelled(Project.init("one", {7: "bone"}), BONE * np.uint8(255)).labels, BONE * 7)


def test_255_is_not_guessed_among_several_structures(project):
    assert "--map 255=STRUCTURE" in refusal(project, scan(), labels=write("a.nii.gz", BONE * np.uint8(255)))


def test_only_says_which_structure_255_is_and_leaves_the_others_unlabelled(project):
    mask = labelled(project, SEPTUM * np.uint8(255), only=["septum"])
    assert np.array_equal(mask.labels, SEPTUM * 2)
    assert covered(mask, 1) == []


def test_values_with_gaps_come_back_on_export():
    project, drawn = Project.init("gaps", {1: "bone", 2: "nerve", 100: "septum"}), (BONE + 100 * SEPTUM).astype("u1")
    labelled(project, drawn)
    project.export("out")
    assert np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage("out/labels/a.nii.gz")), drawn)


def test_floats_next_to_whole_numbers_are_those_numbers(project):
    assert np.array_equal(labelled(project, LABELS * np.float32(0.99999) + np.float32(1e-6)).labels, LABELS)


@pytest.mark.parametrize(("value", "named"), [(0.5, "0.5"), (np.nan, "nan"), (3, "--map 3=drop"), (-1, "-1")])
def test_a_fraction_or_an_unknown_value_is_refused_by_name(project, value, named):
    drawn = np.where(SEPTUM, value, BONE).astype(np.float32)
    assert named in refusal(project, scan(), labels=write("a.nii.gz", drawn))


@pytest.mark.parametrize("value", [3, -1, 1000])
def test_an_unknown_value_can_be_mapped(project, antrum, value):
    antrum("import", scan(), "--labels", write("a.nii.gz", np.where(SEPTUM, value, BONE)), f"--map={value}=Septum")
    assert np.array_equal(project.mask("a").labels, LABELS)


def test_values_can_be_swapped_or_dropped(project, antrum):
    antrum("import", scan(), "--labels", write("a.nii.gz"), "--map", "1=2,2=drop")
    assert np.array_equal(project.mask("a").labels, BONE * 2)


def test_a_map_to_an_unknown_structure_is_refused(project):
    assert "Did you mean 'septum'" in refusal(project, scan(), labels=write("a.nii.gz"), map={1: "septun"})


def test_a_structure_that_a_label_map_lacks_is_absent_and_the_user_is_told(project):
    assert "no septum" in project.import_files(scan(), labels=write("a.nii.gz", BONE)).items[0].notes[0]
    assert project.mask("a").covers(2).all()


def test_a_structure_added_later_is_not_absent_from_an_older_file(project):
    project.import_files(scan("b.nii.gz"), labels=write("b_seg.nii.gz"))
    nerve = project.add_structure("nerve")
    assert covered(labelled(project), nerve) == []


def test_segments_are_matched_by_name(project):
    assert np.array_equal(labelled(project, segments("a.seg.nrrd", Septum=SEPTUM, BONE=BONE)).labels, LABELS)


def test_an_unknown_segment_is_refused_by_name_until_mapped(project):
    file = segments("a.seg.nrrd", bone=BONE, wall=SEPTUM)
    assert '--map "wall"=STRUCTURE' in refusal(project, scan(), labels=file)
    assert np.array_equal(labelled(project, file, map={"wall": "septum"}).labels, LABELS)


def test_an_empty_segment_is_not_labelled(project):
    assert covered(labelled(project, segments("a.seg.nrrd", bone=BONE, septum=SEPTUM & False)), 2) == []


def test_overlaps_are_refused_with_their_count(project):
    message = refusal(project, scan(), labels=segments("a.seg.nrrd", bone=BONE, septum=ACROSS))
    assert f"bone and septum in {(BONE & ACROSS).sum()} voxels" in message


@pytest.mark.parametrize(("winner", "value"), [("bone", 1), ("septum", 2)])
def test_priority_settles_overlaps(project, antrum, winner, value):
    antrum("import", scan(), "--labels", segments("a.seg.nrrd", bone=BONE, septum=ACROSS), "--priority", winner)
    assert np.array_equal(project.mask("a").labels, np.where(BONE & ACROSS, value, BONE + 2 * ACROSS))


@pytest.mark.parametrize("pattern", ["masks/a_{}.nii.gz", "masks/a/{}.nii.gz", "masks/{}/a.nii.gz", "masks/{}-a.nrrd"])
def test_one_file_for_each_structure(project, pattern):
    scan("scans/b.nii.gz"), scan(), write(pattern.format("bone"), BONE), write(pattern.format("septum"), SEPTUM)
    project.import_files("scans", labels="masks")
    assert np.array_equal(project.mask("a").labels, LABELS)
    assert covered(project.mask("b")) == []


@pytest.mark.parametrize("name", ["a_septum.nii.gz", "septum/a.nii.gz"])
def test_one_structures_file_says_nothing_of_the_others(project, name):
    write(f"masks/{name}", SEPTUM)
    mask = labelled(project, "masks")
    assert np.array_equal(mask.labels, SEPTUM * 2)
    assert covered(mask, 1) == []


def test_a_files_name_counts_for_more_than_a_map_of_its_value(project):
    write("masks/a_bone.nii.gz", BONE * np.uint8(255)), write("masks/a_septum.nii.gz", SEPTUM * np.uint8(255))
    assert np.array_equal(labelled(project, "masks", map={255: "bone"}).labels, LABELS)


def test_files_mapped_to_one_structure_add_up(project):
    write("masks/a_left.nii.gz", BONE), write("masks/a_right.nii.gz", SEPTUM)
    assert np.array_equal(labelled(project, "masks", map={"left": "bone", "right": "bone"}).labels, BONE | SEPTUM)


def test_two_raters_masks_are_not_merged(project):
    write("masks/a_ana.nii.gz"), write("masks/a_ben.nii.gz")
    assert "both hold" in refusal(project, scan(), labels="masks", map={1: "bone", 2: "septum"})


def test_a_mask_given_as_a_scan_is_refused(project):
    assert "so it is a mask" in refusal(project, write("a.nii.gz"))


def test_a_lone_file_of_an_unknown_structure_is_not_taken_for_a_label_map(project, antrum):
    scan(), scan("scans/b.nii.gz"), write("masks/a/bone.nii.gz", BONE)
    write("masks/a/nerve.nii.gz", SEPTUM), write("masks/b/nerve.nii.gz", SEPTUM)
    assert antrum("import", "scans", "--labels", "masks").err.count("the name 'nerve'") == 2


def test_all_of_a_label_maps_unknown_values_are_named_at_once(project):
    assert "The same goes for 6." in refusal(project, scan(), labels=write("a.nii.gz", LABELS * np.uint8(3)))


def test_a_lone_file_of_ones_with_an_unknown_name_is_not_taken_for_the_first_structure(project):
    mask = write("a_septim.nii.gz", SEPTUM)
    assert "'septim'" in refusal(project, scan(), labels=mask)
    assert np.array_equal(labelled(project, mask, map={"septim": "septum"}).labels, 2 * SEPTUM)
