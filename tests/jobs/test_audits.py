import numpy as np
import pytest

import making
from antrum import AntrumError, Project
from antrum.auditing import dealt
from antrum.imaging.geometry import Volume
from antrum.ledger import cases, queue, snapshots, splits

pytestmark = pytest.mark.usefixtures("no_ray")

SHAPE = (10, 16, 16)


def with_faults(folder, names):
    """Slice 3 of `a` is shifted, and slice 6 of the last training case half erased. So is the test patient's."""
    project, rng = Project.init(folder / "boxes", ["box"], "mr"), np.random.default_rng(0)
    for name in (*names, "test"):
        labels, (top, left) = np.zeros(SHAPE, np.uint8), rng.integers(2, 7, 2)
        labels[1:9, top : top + 6, left : left + 6] = 1
        scan = project.store.put_scan(Volume(np.float32(labels + rng.normal(0, 0.1, SHAPE)), making.grid(SHAPE)))
        with project.ledger.write() as db:
            splits.assign(db, name, "test" if name == "test" else "train")
            cases.add(db, name, patient=name, scan=scan, fingerprint=name, shape=SHAPE, attributes={})
        labels[3] = np.roll(labels[3], 3 * (name == "a"), 1)
        labels[6, top : top + 3] *= name not in (names[-1], "test")
        project.save(project.view(name), labels, author="ana")
    (folder / "small.yaml").write_text("{steps: 60, dimensions: 2, patch: 16, queue_size: 2}")
    return project, lambda: project.audit(recipe=folder / "small.yaml")


def places(items):
    return {(item.case, item.box.start[0]) for item in items}


@pytest.mark.parametrize("names", ["abcd", "ab"])
def test_faulty_slices_lead_and_test_patients_are_left_alone(tmp_path, names):
    project, audit = with_faults(tmp_path, names)
    audited = audit()
    assert places(audited.queued) == places(project.queue()) == {("a", 3), (names[-1], 6)}
    assert audited.slices == len(names) * SHAPE[0]
    assert project.status().models == []


def test_a_slice_that_was_confirmed_or_skipped_is_not_asked_about_again(tmp_path):
    project, audit = with_faults(tmp_path, "abcd")
    audit()
    confirmed, skipped = project.queue()
    view = project.view(confirmed.case, confirmed.box)
    project.save(view, view.labels)
    with project.ledger.write() as db:
        queue.skip(db, skipped.id, "ana")
    assert project.queue() == []
    assert not places(audit().queued) & places([confirmed, skipped])


@pytest.mark.parametrize("names", ["abcdef", "a"])
def test_no_fold_trains_on_what_it_checks_and_all_is_checked_once(tmp_path, names):
    project, checked_slices = with_faults(tmp_path, names)[0], []
    with project.ledger.read() as db:
        whole = snapshots.for_study(db, project.settings)
    for training, checked in dealt(whole, 3):
        kept_back = {entry.case.name: entry.held_out for entry in training.cases}
        for entry in checked.cases:
            assert entry.case.name not in kept_back or (entry.held_out and entry.held_out == kept_back[entry.case.name])
            checked_slices += [(entry.case.name, box) for box in entry.held_out or range(SHAPE[0])]
    assert len(checked_slices) == len({*checked_slices}) == len(names) * SHAPE[0]


def test_one_slice_cannot_be_audited(project):
    making.draw(project, making.case(project), 1)
    with pytest.raises(AntrumError, match="too few masks"):
        project.audit(steps=1)
