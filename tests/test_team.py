"""Several reviewers: leases, second readings, users, and what an admin can take back."""

import json

import numpy as np
import pytest

import making
from antrum import AntrumError, Project, champions, job_control, review
from antrum.evaluation import PREDICTIONS, Prediction, worst_slices
from antrum.imaging.between import between
from antrum.imaging.box import Box
from antrum.imaging.meshes import mesh
from antrum.ledger import flags, jobs, leases, models, queue, schema, tallies, users
from making import cut, draw, first, marks


@pytest.fixture
def case(project):
    made = making.case(project, role="train")
    making.pseudo(project, made, 1)
    return made


@pytest.fixture
def strict(project):
    with (project.folder / "antrum.yaml").open("a") as file:
        file.write("require_second_reader: yes\n")
    return Project(project.folder)


def enqueue(project, case, *indices):
    with project.ledger.write() as db:
        queue.refill(db, [queue.Pick(case, cut(index), "unsure") for index in indices])


def take(project, reviewer, *kinds, **options):
    with project.ledger.write() as db:
        return leases.take(db, reviewer, kinds or queue.due(False), 15, **options)


def expire(project):
    with project.ledger.write() as db:
        db.execute(schema.queue.update().values(held_until=schema.now()))


def trained_on(project):
    return [revision.id for entry in making.snapshot(project).cases for revision in entry.revisions]


def test_each_reviewer_holds_another_item_until_the_lease_runs_out(project, case):
    enqueue(project, case, 1, 2)
    assert [take(project, name).item.box for name in ("ana", "ben", "ana")] == [cut(1), cut(2), cut(1)]
    assert (take(project, "cy").item, take(project, "cy").with_others) == (None, 2)
    expire(project)
    item = take(project, "cy").item
    with project.ledger.write() as db:
        assert (item.box, leases.renew(db, item.id, "ana", 15), leases.renew(db, item.id, "cy", 15)) == (
            cut(1),
            "cy",
            None,
        )


def test_a_new_round_leaves_an_item_in_a_reviewers_hands(project, case):
    enqueue(project, case, 1, 2)
    held = take(project, "ana").item
    enqueue(project, case, 1, 7)
    assert project.queue()[0] == held and [item.box for item in project.queue()] == [cut(1), cut(7)]


def test_skipping_an_item_that_someone_else_has_taken_leaves_it_theirs(project, case):
    enqueue(project, case, 1)
    item = take(project, "ben").item
    with project.ledger.write() as db:
        queue.skip(db, item.id, "ana")
    assert take(project, "ben").item == item


def test_a_skipped_dispute_waits_for_someone_else(project, case):
    for value in (1, 2):
        draw(project, case, 0, value, parent=1)
    item = take(project, "ana").item
    with project.ledger.write() as db:
        for _ in range(2):
            queue.skip(db, item.id, "ana", 36)
    assert (take(project, "ana").item, take(project, "ben").item, project.status().expert_hours) == (None, item, 0.01)


def test_an_hour_gets_as_many_items_as_the_reviewers_own_pace_allows(project, case):
    enqueue(project, case, *range(1, 11))
    assert take(project, "ana", seconds_left=3600).fitting == 2
    for author, seconds in (("ben", 1700), ("ana", 400), ("ana", 600)):
        review.save(project, "a", cut(0), marks(1), parent=1, scope=[1, 2], author=author, seconds=seconds)
    hands = [take(project, name, seconds_left=3600) for name in ("ana", "ben", "cy")]
    assert [hand.fitting for hand in hands] == [7, 2, 4]
    assert take(project, "ana", seconds_left=60).item is None


def test_a_slice_to_draw_from_scratch_gives_way_to_a_quicker_one(project, case):
    bare = making.case(project, "b")
    with project.ledger.write() as db:
        queue.refill(db, [queue.Pick(one, cut(1), "") for one in (bare, case)])
    assert take(project, "ana", seconds_left=1800).item.case == "a"


def test_a_required_second_reading_keeps_a_save_from_training_until_another_person_has_seen_it(strict, case):
    draw(strict, case, 1, 1)
    again = draw(strict, case, 1, 1, 1)
    with pytest.raises(AntrumError, match="until a second reader"):
        making.snapshot(strict)
    assert [item.cause for item in strict.queue()] == [again.id]
    assert take(strict, "ana", "second").item is None and take(strict, "ben", "second").item.cause == again.id
    amended = draw(strict, case, 1, 2, author="ben")
    assert (trained_on(strict), strict.queue()) == ([again.id, amended.id], [])
    strict.exclude("a", amended.id)
    assert [item.cause for item in strict.queue()] == [again.id]


def test_a_save_that_did_not_see_the_first_or_covers_more_is_no_second_reading(strict, case):
    corner = Box((0, 0, 0), (1, 2, 2))
    small = draw(strict, case, 1, box=corner)
    blind = draw(strict, case, 1, box=corner, parent=1, author="ben")
    assert [item.cause for item in strict.queue()] == [small.id, blind.id]
    whole = draw(strict, case, 1, author="cy")
    assert [item.cause for item in strict.queue()] == [whole.id] and whole.id not in trained_on(strict)


def test_a_second_reading_that_is_sent_again_amended_is_still_one(strict, case):
    seen = draw(strict, case, 1).id
    for key, replaces, value in (("k1", [], 1), ("k1", [], 1), ("k2", ["k1"], 2)):
        review.save(
            strict, "a", cut(0), marks(value), parent=seen, scope=[1, 2], author="ben", key=key, replaces=replaces
        )
    assert strict.queue() == [] and len(trained_on(strict)) == 2


def test_by_default_one_reading_trains_and_a_second_is_on_offer(project, case):
    saved = draw(project, case, 1)
    assert (trained_on(project), project.queue(), project.status().unread) == ([saved.id], [], 1)


def test_reverting_is_a_new_revision_that_needs_its_own_second_reading(strict, case):
    old = draw(strict, case, 1, 1)
    draw(strict, case, 2, author="ben")
    back = strict.revert("a", old.id)
    assert (first(making.mask(strict, case).labels, 2), back.changed, back.model) == ([1, 1], 2, old.model)
    assert [item.cause for item in strict.queue()] == [back.id]
    with pytest.raises(AntrumError, match="is a model's"):
        strict.revert("a", 1)


def test_each_side_of_a_conflict_reads_back_as_its_author_saved_it(project, case):
    saves = [draw(project, case, *values, parent=1) for values in ((1, 1, 0), (0, 2, 2))]
    assert review.rivals(making.history(project, case), cut(0)) == saves
    assert [first(review.as_saved(project, "a", cut(0), n), 3) for n in (1, 2, 3)] == [[1, 0, 0], [1, 1, 0], [0, 2, 2]]
    draw(project, case, 1)
    assert review.rivals(making.history(project, case), cut(0)) == []


def test_counts_follow_saves_and_exclusions_and_filter_cases(project, case):
    other = making.case(project, "B_100%")
    saves = [draw(project, case, 1), draw(project, other, 1, box=cut(2, axis=1))]
    assert project.status().slices == {"manual": 1, "corrected": 1, "pseudo": 11, "unlabelled": 12}
    making.exclude(project, case, saves[0])
    with project.ledger.write() as db:
        flags.add(db, case, cut(0), "ana", "look", "key")
        flags.add(db, case, cut(0), "ana", "look", "key")

        def found(**wanted):
            return [summary.name for summary in tallies.summaries(db, **wanted)[0]]

        assert (
            found(text="b_1") == found(text="%") == found(having="manual") == found(split="unassigned") == [other.name]
        )
        assert (found(having="flagged"), found(having="corrected")) == (["a"], [])
    assert (project.status().slices["pseudo"], project.status().flagged) == (12, 1)


def test_a_user_gets_one_link_whose_token_is_not_stored_and_can_be_revoked(project, antrum):
    token = json.loads(antrum("user", "add", " Ana ", "--role", "Admin", "--json").out)["token"]
    assert "has a link already" in antrum("user", "add", "ANA").err
    assert "unknown role" in antrum("user", "add", "ben", "--role", "boss").err
    assert not any(token.encode() in file.read_bytes() for file in project.folder.glob("ledger.db*"))
    with project.ledger.read() as db:
        assert users.with_token(db, token) == users.User("Ana", "admin")
    assert antrum("user", "revoke", "ana").status == 0 and "revoked" in antrum("user").out
    assert "Ana (reviewer): http://127.0.0.1:8501/?token=" in antrum("user", "add", "ana").out
    with project.ledger.read() as db:
        assert users.with_token(db, token) is None


def test_rolling_back_walks_through_the_earlier_champions_and_a_round_starts_from_the_choice(project, monkeypatch):
    alias = []
    monkeypatch.setattr(project.registry, "connect", lambda: None)
    monkeypatch.setattr(project.registry, "crown", alias.append)
    monkeypatch.setattr(project.registry, "champion", lambda: alias[-1] if alias else None)
    for version in [making.model(project) for _ in range(3)]:
        project.promote(version)
    assert [project.roll_back(), project.roll_back()] == [2, 1]
    with pytest.raises(AntrumError, match="no other version"):
        project.roll_back()
    with project.ledger.read() as db:
        assert models.to_continue(db) == 1
    newest = making.model(project)
    with project.ledger.read() as db:
        assert models.to_continue(db) == newest


def test_two_models_are_compared_without_the_masks_accepted_unchanged_from_either(project):
    case = making.case(project, role="validation")
    for version, values in ((1, (1, 1)), (2, (1, 0))):
        labels = project.store.put_array(marks(*values).repeat(12, 0))
        digest = project.store.put_bytes(PREDICTIONS.dump_json([Prediction("a", labels, (), [])]))
        with project.ledger.write() as db:
            models.add(
                db, models.Model(version, jobs.add(db, "round", jobs.Request(), "").id, None, "", "", (), digest)
            )
    making.pseudo(project, case, 1, 1, version=1)
    draw(project, case, 1, 1, box=cut(3))
    assert champions.compare(project, 1, 2) == []
    draw(project, case, 1, box=cut(4))
    assert champions.compare(project, 1, 2) == [champions.Pair("a", "bone", pytest.approx(2 / 3), 1.0)]


def test_the_worst_slices_are_labelled_ones_by_area_wrong(project, case):
    draw(project, case, 1, box=cut(1))
    draw(project, case, 1, 1, 1, 1, 1, box=cut(2))
    truth, guess = project.mask("a"), marks(1, 1).repeat(12, 0)
    worst = worst_slices(truth, guess, making.grid(spacing=(1, 2, 2)), 0, [1, 2])
    assert [(miss.box, miss.wrong_mm2, miss.dice) for miss in worst] == [(cut(2), 12, 4 / 7), (cut(1), 4, 2 / 3)]


def test_a_job_whose_command_was_killed_shows_as_stopped(project):
    with project.ledger.write() as db:
        jobs.add(db, "round", jobs.Request(), "")
    assert [job.state for job in job_control.listed(project)] == ["stopped"]


def test_a_round_that_is_refused_says_why(project):
    with pytest.raises(AntrumError, match=r"^the project has no scans"):
        job_control.start_round(project, 1)


def test_between_two_discs_lies_the_middle_one_and_a_lone_part_ends():
    radii = np.hypot(*np.ogrid[-20:21, -20:21])
    small, large = (radii < 4).astype(np.uint8), (radii < 8).astype(np.uint8)
    large[:2, :2] = 2
    (middle,) = between(small, large, [0.5], (1, 1))
    assert middle[radii < 5.3].all() and not middle[radii > 6.7].any()


def test_a_coarsened_mesh_keeps_a_thin_wall_in_its_place():
    mask = np.zeros((40, 40, 40), bool)
    mask[:, :, 7] = mask[:, 39] = True
    points = mesh(mask, making.grid(mask.shape), 10**4).points
    assert np.allclose([points.min(0), points.max(0)], [[-0.5], [39.5]], atol=0.01)
    assert np.abs(points[points[:, 1] < 30, 0] - 7).max() <= 2
