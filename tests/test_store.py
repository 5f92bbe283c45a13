import numpy as np
import pytest
import zstandard

from antrum import AntrumError
from antrum import store as store_module
from antrum.imaging.geometry import Geometry, Volume
from antrum.store import Store

ARRAY = np.arange(7 * 4 * 5, dtype=np.int16).reshape(7, 4, 5) - 50


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "CHUNK_BYTES", 2 * ARRAY[0].nbytes)
    return Store(str(tmp_path))


def file_of(folder, digest):
    return folder / "objects" / digest[:2] / digest[2:]


@pytest.mark.parametrize("dtype", ["?", "u1", "<i2", ">i2", "f4", "f8"])
def test_an_array_comes_back_as_it_was(store, dtype):
    array = ARRAY.astype(dtype)
    back = store.get_array(store.put_array(array))
    assert np.array_equal(back, array)
    assert back.dtype == array.dtype.newbyteorder("<")


def test_the_digest_does_not_depend_on_memory_layout(store):
    assert store.put_array(ARRAY) == store.put_array(np.asfortranarray(ARRAY).astype(">i2"))


@pytest.mark.parametrize("region", [np.s_[3:4,], np.s_[1:6, 1:3, 2:3], np.s_[:, :, 4:], np.s_[6:99,], np.s_[2:2,]])
def test_a_region_is_that_part_of_the_array(store, region):
    assert np.array_equal(store.get_array(store.put_array(ARRAY), region), ARRAY[region])


def test_a_region_needs_only_its_own_chunks(store, tmp_path):
    digest = store.put_array(ARRAY)
    file_of(tmp_path, store.get_json(digest)["chunks"][0]).unlink()
    assert np.array_equal(store.get_array(digest, np.s_[2:4,]), ARRAY[2:4])
    with pytest.raises(AntrumError, match="is missing"):
        store.get_array(digest)


def test_a_tilted_uneven_scan_keeps_its_values_and_every_slices_origin(store):
    origins = np.outer([0, 4, 5.08, 12.08, 13, 14, 20], [0, 0.3, 1])
    scan = Volume(ARRAY, Geometry(ARRAY.shape, np.array([origins[-1] / 6, [0, 0.5, 0], [0.5, 0, 0]]), origins))
    back = store.get_scan(store.put_scan(scan))
    assert np.array_equal(back.voxels, ARRAY)
    assert back.geometry.to_json() == scan.geometry.to_json()


@pytest.mark.parametrize("damage", [b"", b"noise", zstandard.compress(b"other"), zstandard.compress(b"mask")[:-2]])
def test_damage_is_detected_and_putting_the_content_again_mends_it(store, tmp_path, damage):
    digest = store.put_bytes(b"mask")
    file_of(tmp_path, digest).write_bytes(damage)
    with pytest.raises(AntrumError, match="is damaged"):
        store.get_bytes(digest)
    assert store.get_bytes(store.put_bytes(b"mask")) == b"mask"


def test_a_full_disk_is_reported_and_leaves_no_file(store, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(store_module.os, "fsync", full)
    with pytest.raises(AntrumError, match="No space left"):
        store.put_bytes(b"mask")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_store_may_be_an_fsspec_url(tmp_path):
    store = Store(f"memory://{tmp_path.name}")
    assert np.array_equal(store.get_array(store.put_array(ARRAY)), ARRAY)


def test_an_unknown_kind_of_url_is_refused():
    with pytest.raises(AntrumError, match="cannot be used"):
        Store("nonsense://bucket")


def test_a_jobs_note_replaces_the_last(store):
    assert store.peek("job", "progress") is None
    for done in (1, 2):
        store.post("job", "progress", done)
    assert store.peek("job", "progress") == 2
