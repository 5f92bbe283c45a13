from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from antrum.errors import AntrumError
from antrum.phantoms import DEFAULT_SHAPE, STRUCTURES, Traits, anatomy, generate
from antrum.phantoms.scanner import KERNELS
from antrum.phantoms.tissues import BONE, MAXILLARY_SINUS

SMALL = (16, 48, 48)
SEEDS = range(12)
PLAIN = Traits(filled_sinus=False, resected_wall=False, dental_streaks=False, wall_defects=False, kernel="PLAIN45")
TRAITS = ["filled_sinus", "resected_wall", "dental_streaks", "wall_defects"]
phantom = cache(generate)


@cache
def plain(seed=0, **traits):
    return generate(seed, traits=replace(PLAIN, **traits))


def leaks(mask):
    """How many voxels touch the maxillary sinus and are not its wall."""
    sinus = mask.voxels == MAXILLARY_SINUS
    return (ndimage.binary_dilation(sinus) & ~sinus & (mask.voxels != BONE)).sum()


def best_window_dice(scan, truth):
    """The highest Dice of any window of whole Hounsfield units, by Dinkelbach's method for maximising a ratio."""
    values = scan.astype(int) - scan.min()
    total = np.r_[0, np.bincount(values.ravel()).cumsum()]
    hits = np.r_[0, np.bincount(values[truth], minlength=len(total) - 1).cumsum()]
    best = 0
    while True:
        gain = 2 * hits - best * total
        high = (gain - np.minimum.accumulate(gain)).argmax()
        low = gain[: high + 1].argmin()
        dice = 2 * (hits[high] - hits[low]) / (total[high] - total[low] + truth.sum())
        if dice <= best:
            return best
        best = dice


def test_a_seed_repeats():
    first, second = generate(1, SMALL), generate(1, SMALL)
    assert np.array_equal(first.scan.voxels, second.scan.voxels)
    assert np.array_equal(first.mask.voxels, second.mask.voxels)


def test_seeds_differ_in_anatomy_and_grid():
    first, second = phantom(0, DEFAULT_SHAPE).mask, phantom(1, DEFAULT_SHAPE).mask
    assert (second.voxels[first.voxels == BONE] == BONE).mean() < 0.6
    assert first.geometry.to_json() != second.geometry.to_json()


def test_scan_is_int16_and_mask_is_uint8():
    assert (plain().scan.voxels.dtype, plain().mask.voxels.dtype) == (np.int16, np.uint8)


@pytest.mark.parametrize("shape", [SMALL, DEFAULT_SHAPE])
def test_every_structure_is_present(shape):
    for seed in SEEDS:
        assert set(np.unique(phantom(seed, shape).mask.voxels)) == {0, *STRUCTURES}


@pytest.mark.parametrize("shape", [SMALL, (17, 49, 70), DEFAULT_SHAPE])
def test_field_of_view_is_anatomical_at_any_shape(shape):
    _, *widths = phantom(0, shape).scan.geometry.spacing * shape
    assert all(130 <= width <= 160 for width in widths)


def test_painting_in_slabs_leaves_no_seam(monkeypatch):
    whole = phantom(0, SMALL)
    monkeypatch.setattr(anatomy, "SLAB_VOXELS", 5 * 48 * 48)
    in_slabs = generate(0, SMALL)
    assert np.array_equal(in_slabs.mask.voxels, whole.mask.voxels)
    assert np.abs(in_slabs.scan.voxels - whole.scan.voxels).max() <= 1


@pytest.mark.parametrize("shape", [SMALL, DEFAULT_SHAPE, (64, 192, 192)])
def test_sinus_walls_are_one_or_two_pixels_thick(shape):
    labels = phantom(0, shape).mask.voxels
    along_rows = np.pad(np.ones((1, 1, 3), bool), ((1, 1), (1, 1), (0, 0)))
    runs, _ = ndimage.label(labels == BONE, along_rows)
    crossings = runs[ndimage.binary_dilation(labels == MAXILLARY_SINUS, along_rows) & (labels == BONE)]
    assert np.median(np.bincount(runs.ravel())[crossings]) <= 2


def test_sinus_walls_have_no_accidental_holes():
    for each in (phantom(seed, DEFAULT_SHAPE) for seed in SEEDS):
        assert each.traits.resected_wall or each.traits.wall_defects or leaks(each.mask) == 0


@pytest.mark.parametrize(("label", "limit"), [(1, 0.77), (2, 0.2), (3, 0.25), (4, 0.4), (5, 0.05)])
def test_no_intensity_window_finds_a_structure(label, limit):
    cases = [phantom(seed, DEFAULT_SHAPE) for seed in SEEDS]
    scores = [best_window_dice(case.scan.voxels, case.mask.voxels == label) for case in cases]
    print(f"{STRUCTURES[label]}: phantom Dice {np.mean(scores):.2f}, at most {max(scores):.2f}")  # noqa: T201
    assert max(scores) < limit


@pytest.mark.parametrize("trait", TRAITS)
def test_first_dozen_seeds_come_with_and_without_each_trait(trait):
    assert {getattr(Traits.draw(seed), trait) for seed in SEEDS} == {True, False}


def test_first_dozen_seeds_use_every_kernel():
    assert {Traits.draw(seed).kernel for seed in SEEDS} == set(KERNELS)


def test_filled_sinus_is_brighter_under_the_same_label():
    filled, sinus = plain(filled_sinus=True), plain().mask.voxels == MAXILLARY_SINUS
    assert np.array_equal(filled.mask.voxels, plain().mask.voxels)
    assert filled.scan.voxels[sinus].mean() > plain().scan.voxels[sinus].mean() + 200


def test_resection_opens_the_sinus_to_the_air():
    resected = plain(resected_wall=True)
    removed = (plain().mask.voxels == BONE) & (resected.mask.voxels != BONE)
    assert leaks(resected.mask) > 20
    assert np.median(resected.scan.voxels[removed]) < -700


def test_streaks_cross_the_slices_of_the_teeth_only():
    change = np.abs(plain(dental_streaks=True).scan.voxels - plain().scan.voxels)
    assert (change > 100).mean(axis=(1, 2)).max() > 0.2
    assert not change[20:].any()


def test_defects_are_small_holes_at_their_stated_centres():
    holed = plain(wall_defects=True)
    removed = holed.mask.geometry.points(np.argwhere(holed.mask.voxels != plain().mask.voxels))
    at = tuple(holed.defect_indices.T)
    assert plain().mask.voxels[at].tolist() == [BONE, BONE]
    assert holed.mask.voxels[at].tolist() == [0, 0]
    assert (holed.scan.voxels[at] < plain().scan.voxels[at] - 50).all()
    assert np.linalg.norm(removed[:, None] - holed.defect_centres, axis=2).min(axis=1).max() < 2


def test_sharp_kernel_is_noisier_and_keeps_bone_brighter():
    soft, sharp = plain(kernel="SOFT20").scan.voxels, plain(kernel="SHARP70").scan.voxels
    bone, air = plain().mask.voxels == BONE, np.s_[:, :5, :5]
    assert sharp[air].std() > 2 * soft[air].std()
    assert sharp[bone].mean() > soft[bone].mean() + 50


@pytest.mark.parametrize(("seed", "shape", "quoted"), [(-1, SMALL, "-1"), (0, (4, 48, 48), "4, 48"), (0, (9, 9), "9")])
def test_bad_arguments_are_quoted(seed, shape, quoted):
    with pytest.raises(AntrumError, match=quoted):
        generate(seed, shape)
