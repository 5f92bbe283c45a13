import numpy as np
import pytest
import SimpleITK as sitk

from antrum.imaging.box import Box
from antrum.imaging.calibration import Scale
from antrum.phantoms import generate
from antrum_workers.transforms.intensity import body_box


@pytest.fixture(scope="module")
def head():
    return generate(0, shape=(24, 80, 80)).scan.voxels


def mixture(*tissues):
    """A scan of (share, mean, deviation) tissues."""
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(mean, spread, round(64000 * share)) for share, mean, spread in tissues])
    return np.resize(rng.permutation(values), (40, 40, 40)).round().astype(np.int16)


def padded(voxels, value):
    return np.pad(voxels, ((0, 0), (8, 8), (8, 8)), constant_values=value)


def windowed(voxels, low, high):
    return np.interp(voxels, (low, high), (0, 255)).round().astype(np.uint8)


def box_of(voxels):
    return body_box(voxels, Scale.of(voxels, "ct"), [2.0 * np.arange(size) for size in voxels.shape])


@pytest.mark.parametrize("padding", [-1000, -1024, -1500, -3024])
def test_calibrated_ct_is_left_exactly_as_it_is(head, padding):
    assert Scale.of(padded(head, padding), "ct") == Scale()


@pytest.mark.parametrize("blank", [0, -1024, -2000])
def test_a_scan_that_is_blank_outside_the_body_is_left_as_it_is(head, blank):
    assert Scale.of(np.where(head < -400, blank, head), "ct") == Scale()


@pytest.mark.parametrize(
    "tissues",
    [
        pytest.param([(0.4, -100, 8), (0.5, 50, 8), (0.1, 700, 300)], id="fat, muscle and bone"),
        pytest.param([(0.5, 40, 15), (0.2, 400, 150), (0.3, 1200, 300)], id="tissue and bone"),
        pytest.param([(0.4, -1000, 10), (0.45, -100, 10), (0.1, 50, 10), (0.05, 700, 300)], id="mostly fat"),
        pytest.param([(0.01, -980, 20), (0.5, -720, 60), (0.44, 40, 15), (0.05, 500, 150)], id="lung"),
        pytest.param([(0.8, -1000, 10), (0.2, 700, 40)], id="a dry skull"),
        pytest.param([(0.3, -1500, 0), (0.69, -1000, 10), (0.01, -300, 200)], id="padding and air"),
        pytest.param([(1, 35, 5)], id="brain alone"),
        pytest.param([(1, 7, 0)], id="one value"),
    ],
)
def test_calibrated_ct_of_unusual_content_is_left_as_it_is(tissues):
    assert Scale.of(mixture(*tissues), "ct") == Scale()


@pytest.mark.parametrize(("gain", "offset"), [(1, 1024), (0.5, 0), (0.6, 300), (1.3, 300), (2.5, 4000), (1, -400)])
@pytest.mark.parametrize("padding", [None, -5000])
def test_any_gain_and_offset_are_undone(head, gain, offset, padding):
    stored = (head * gain + offset).round().astype(np.int16)
    scale = Scale.of(stored if padding is None else padded(stored, padding), "ct")
    assert np.abs(scale(stored) - head)[head < 300].max() < 60


def test_an_offset_is_undone_where_the_air_is_clipped(head):
    stored = np.where(head < -900, 0, head + 1024).astype(np.uint16)
    assert np.abs(Scale.of(stored, "ct")(stored) - head)[abs(head) < 300].max() < 60


def test_a_miscalibrated_scan_is_cropped_like_the_calibrated_one(head):
    roomy = padded(head, -1000)
    assert box_of(roomy + 1024) == box_of(roomy) != Box.whole(roomy.shape)


@pytest.mark.parametrize("window", [(-500, 1500), (-160, 240), (-1100, 2000)])
def test_8_bit_pictures_get_their_air_and_soft_tissue_near_hounsfield_units(head, window):
    grey = windowed(head, *window)
    units = Scale.of(grey, "ct")(grey)
    assert np.median(units[head < -900]) == pytest.approx(-1000, abs=60)
    assert np.median(units[abs(head - 40) < 30]) == pytest.approx(40, abs=100)


@pytest.mark.parametrize("window", [(-500, 1500), (0, 80), (300, 1500)])
def test_8_bit_pictures_are_never_cropped(head, window):
    grey = padded(windowed(head, *window), 0)
    assert box_of(grey) == Box.whole(grey.shape)


def test_mr_is_the_same_at_any_gain(head):
    dim, bright = head + 1024.0, 1000 * (head + 1024.0)
    np.testing.assert_allclose(Scale.of(dim, "mr")(dim), Scale.of(bright, "mr")(bright), atol=1e-3)


def series(folder):
    return sitk.GetArrayFromImage(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))[::4]))


@pytest.mark.parametrize("name", ["head-1mm", "head-tilted", "study-folder/S2010"])
def test_real_calibrated_scans_are_left_as_they_are(shared, name):
    assert Scale.of(series(shared / "dicom" / name), "ct") == Scale()


def test_a_real_scan_whose_air_reads_minus_500_is_calibrated(shared):
    scale = Scale.of(series(shared / "dicom" / "head-thin"), "ct")
    assert scale(np.array([-500, 10])) == pytest.approx([-1000, 40], abs=50)
