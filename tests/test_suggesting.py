import pytest

import making
from antrum import AntrumError


@pytest.fixture
def scans(project):
    roles = {"a": None, "b": "train", "c": None, "v": "validation", "t": "test"}
    return {name: making.case(project, name, role=role) for name, role in roles.items()}


def test_first_slices_are_spread_over_the_training_scans_and_their_height(project, scans):
    items = project.suggest(6)
    assert sorted(item.case for item in items) == [*"aabbcc"]
    assert len({item.box for item in items}) >= 5
    assert project.status().next.action == "review"


def test_they_keep_to_the_planes_and_the_range(project, scans):
    boxes = [item.box for item in project.suggest(6, planes="axial coronal", within="axial 2-7")]
    assert sorted(box.axis for box in boxes) == [0, 0, 0, 1, 1, 1]
    assert all(2 <= box.start[0] < box.stop[0] <= 8 for box in boxes)


def test_the_last_open_slice_is_found_and_then_the_pool_is_said_to_be_exhausted(project, antrum):
    case = making.case(project)
    making.draw_slices(project, case, range(1, 12))
    assert [item.box for item in project.suggest()] == [making.cut(0)]
    making.draw(project, case)
    assert "the pool is exhausted" in antrum("suggest").err


def test_a_range_beyond_every_scan_is_refused(project, scans):
    with pytest.raises(AntrumError, match="no scan has a slice within"):
        project.suggest(within="axial 50-60")


@pytest.mark.parametrize("command", ["suggest", "audit"])
def test_asking_for_no_slices_does_not_empty_the_queue(project, scans, antrum, command):
    items = project.suggest(2)
    assert "ask for 1 to" in antrum(command, "--slices", 0).err
    assert project.queue() == items


def test_a_models_queue_is_not_replaced(project, scans):
    making.model(project)
    with pytest.raises(AntrumError, match="antrum round"):
        project.suggest()
