"""The way through the queue, in a real browser. Loading it is slow, so a test may take several items."""

import re
import socket
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from antrum import review
from antrum.imaging.box import Box
from antrum.imaging.colours import colour
from antrum.ledger import schema, structures
from antrum.ledger.masks import Origin
from browser import REVIEWER, Editor, dashboard

FILL_STORAGE = """() => {
    for (let size = 2 ** 23; size >= 1; size /= 2) {
        try { localStorage.setItem(size, "x".repeat(size)); } catch {}
    }
}"""


def colours(editor, pixel):
    """Along a short line through the pixel's middle, which crosses any stripes."""
    return {editor.shown(pixel, aside=step) for step in range(-4, 4, 2)}


def lose_answer(route):
    route.fetch()
    route.abort()


def disputed(view):
    return np.argwhere(view.origin[0] == Origin.DISPUTED).tolist()


def test_accepting_makes_a_corrected_revision_with_no_voxel_changed(clinic, open_editor):
    case = clinic.queued()
    before, editor = clinic.labels(case), open_editor()
    expect(editor["state"]).to_have_text("Pseudo")
    expect(editor["reason"]).to_have_text("The model is unsure here.")
    editor.press("a")
    pseudo, saved = clinic.history(case)
    assert (saved.source, saved.changed, saved.parent, saved.author) == ("corrected", 0, pseudo.id, REVIEWER)
    assert saved.seconds > 0
    assert not clinic.changed(case, before) and not clinic.waiting()

    clinic.enqueue((case, 0, 5))
    expect(open_editor()["state"]).to_have_text("Corrected")
    editor.press("n")


def test_blind_and_unlabelled_slices_show_no_mask_and_save_as_manual(clinic, open_editor):
    blind, bare = clinic.case(role="test"), clinic.case(pseudo=False)
    clinic.enqueue((blind, 0, 5), (bare, 0, 5))
    editor = open_editor()
    expect(editor["state"]).to_have_text("Draw blind")
    assert editor.shown((7, 9)) == editor.shown((0, 0))
    editor.correct()
    assert (clinic.history(blind)[-1].source, clinic.labels(blind).sum()) == ("manual", 20)

    expect(editor["state"]).to_have_text("Unlabelled")
    editor.press("a")
    expect(editor["question"]).to_contain_text("Nothing is drawn")
    assert not clinic.history(bare)
    editor["confirm-yes"].click()
    expect(editor["empty"]).to_be_visible()
    assert [revision.source for revision in clinic.history(bare)] == ["manual"]


def test_a_drawing_survives_a_reload_in_mid_stroke_and_a_new_round(clinic, open_editor):
    case, other = clinic.queued(), clinic.case()
    editor = open_editor()
    editor.paint((1, 1))
    clinic.predict(case, np.s_[:, 12:, :])
    clinic.enqueue((other, 0, 5))
    editor.page.mouse.move(*editor.point((3, 3)))
    editor.page.mouse.down()
    editor.reload()
    editor.page.mouse.up()
    expect(editor["restored"]).to_be_visible()
    expect(editor["case"]).to_have_text(case.name)
    editor.paint((2, 2))
    assert "3 voxels changed" in editor.save()
    first, _, saved = clinic.history(case)
    assert saved.parent == first.id
    assert clinic.labels(case)[5].sum() == 16 + 3
    expect(editor["case"]).to_have_text(other.name)
    assert not editor.page.evaluate("Object.keys(localStorage).filter((name) => name.startsWith('antrum'))")
    editor.press("n")


def test_skipping_asks_before_it_throws_edits_away(clinic, open_editor):
    case = clinic.case()
    clinic.enqueue((case, 0, 4), (case, 0, 5))
    editor = open_editor()
    editor.press("n")
    editor.paint((1, 1))
    editor.press("n", "Enter")
    expect(editor["confirm"]).to_be_hidden()
    expect(editor["edited"]).to_be_visible()
    assert len(clinic.waiting()) == 1
    editor.press("n")
    editor["confirm-yes"].click()
    expect(editor["empty"]).to_be_visible()
    assert len(clinic.history(case)) == 1 and not clinic.waiting()


def test_a_save_whose_answer_is_lost_counts_once_and_can_still_be_amended(clinic, open_editor):
    case = clinic.queued()
    before, editor = clinic.labels(case), open_editor()
    editor.paint((1, 1), (1, 2))
    editor.page.route("**/api/save", lose_answer, times=2)
    editor.press("s", "s")
    expect(editor["message"]).to_contain_text("Not saved, and your drawing is still here: the server does not answer")
    assert len(clinic.history(case)) == 2
    editor.paint((1, 2), structure=0)
    editor.save()
    assert clinic.changed(case, before) == [(5, 1, 1)]


def test_an_amended_save_disputes_an_unseen_edit_and_the_editor_shows_both_and_settles_it(clinic, open_editor):
    case = clinic.queued()
    editor = open_editor()
    clinic.draw(clinic.view(case), {(1, 1): 2, (7, 9): 0, (3, 3): 2}, "ben")
    editor.paint((2, 2))
    editor.page.route("**/api/save", lose_answer, times=1)
    editor.press("s")
    editor.paint((1, 1))
    editor.paint((7, 9), structure=2)
    editor.save()
    view = clinic.view(case)
    assert disputed(view) == [[1, 1], [7, 9]] and view.labels[0, 3, 3] == 2

    expect(editor["state"]).to_have_text("Disputed")
    expect(editor["meaning"]).to_contain_text("2 voxels are disputed")
    expect(editor["use-0"]).to_have_attribute("aria-pressed", "true")
    assert tuple(colour(1)) in colours(editor, (1, 1)) and len(colours(editor, (3, 3))) == 1
    editor.press("a")
    expect(editor["question"]).to_contain_text("Settle every disputed voxel")
    editor["confirm-no"].click()
    editor.press("t")
    editor.reload()
    expect(editor["use-1"]).to_have_attribute("aria-pressed", "true")
    assert tuple(colour(2)) in colours(editor, (1, 1)) and (255, 255, 255) in colours(editor, (7, 9))
    editor.paint((7, 9), structure=0)
    editor.save()
    view = clinic.view(case)
    assert (view.labels[0, 1, 1], view.labels[0, 7, 9], disputed(view), clinic.waiting()) == (1, 0, [], [])


def test_accepting_a_disputed_slice_keeps_the_first_version(clinic, open_editor):
    case = clinic.queued()
    view = clinic.view(case)
    clinic.draw(view, {(1, 1): 1}, "ana")
    clinic.draw(view, {(1, 1): 2}, "ben")
    editor = open_editor()
    editor["use-1"].click()
    editor["use-0"].click()
    editor.press("a")
    editor["confirm-yes"].click()
    expect(editor["empty"]).to_be_visible()
    assert (clinic.labels(case)[5, 1, 1], disputed(clinic.view(case))) == (1, [])


def test_a_structure_that_the_mask_lacks_is_answered_for_only_if_painted_or_marked_absent(clinic, open_editor):
    left, painted, marked = cases = [clinic.case(scope=[1]) for _ in range(3)]
    crossing = clinic.project.view(left.name, Box.whole(left.shape).cut(1, 0))
    clinic.project.save(crossing, np.full_like(crossing.labels, 2))
    clinic.enqueue(*((case, 0, 5) for case in cases))
    editor = open_editor()
    expect(editor["coverage-2"]).to_have_text("not labelled here")
    expect(editor["coverage-1"]).to_have_count(0)
    editor.paint((1, 1), structure=2)
    editor.press("z", "a")
    assert (clinic.labels(left)[5, 0] == 2).all()

    expect(editor["case"]).to_have_text(painted.name)
    editor.paint((1, 1), structure=2)
    expect(editor["coverage-2"]).to_have_text("saved as drawn")
    editor.save()

    expect(editor["case"]).to_have_text(marked.name)
    for status in ("saved as absent", "not labelled here", "saved as absent"):
        editor["absent-2"].click()
        expect(editor["coverage-2"]).to_have_text(status)
    editor.reload()
    assert "0 voxels changed" in editor.save()
    assert [clinic.history(case)[-1].structures for case in cases] == [(1,), (1, 2), (1, 2)]
    assert not clinic.waiting()


def test_a_browser_that_cannot_store_a_draft_says_so_and_still_saves(clinic, open_editor):
    clinic.queued()
    editor = open_editor()
    editor.page.evaluate(FILL_STORAGE)
    editor.paint((1, 1))
    expect(editor["unkept"]).to_be_visible()
    assert "1 voxel changed" in editor.save()


def test_names_reasons_and_comments_stay_text(clinic, open_editor):
    markup = '<img src=x onerror="window.ran=1"> **b** &amp; #?%20'
    case = clinic.case(markup, scope=[1])
    with clinic.project.ledger.write() as db:
        structures.rename(db, 2, markup)
    clinic.enqueue((case, 0, 5), reason=markup)
    editor = open_editor()
    for testid in ("case", "reason", "structure-2", "gaps"):
        expect(editor[testid]).to_contain_text(markup)
    editor.paint((1, 1))
    editor.press("c")
    editor.page.keyboard.type(markup + "\n")
    expect(editor["flags"]).to_contain_text(markup)
    assert markup in editor.correct()
    assert editor["editor"].locator("img").count() == 0
    assert editor.page.evaluate("window.ran") is None


def test_two_reviewers_get_different_items_and_lose_nothing_when_a_lease_runs_out(
    clinic, open_editor, other_page, link
):
    case, spare, ben = clinic.case(), clinic.case(), clinic.invite(link)
    clinic.enqueue((case, 0, 5), (spare, 0, 5))
    before, first = clinic.labels(case), open_editor()
    first.paint((1, 1), (1, 2))
    second = Editor(other_page, ben.link)
    expect(second["case"]).to_have_text(spare.name)
    with clinic.project.ledger.write() as db:
        db.execute(schema.queue.update().where(schema.queue.c.holder == REVIEWER).values(held_until=schema.now()))
    second.press("c")
    other_page.keyboard.type("is this a defect?\n")
    expect(second["case"]).to_have_text(case.name)
    (flag,) = clinic.project.history(spare.name).flags
    assert (flag.author, flag.where, flag.comment) == (ben.name, "axial 5", "is this a defect?")
    first.reload()
    expect(first["taken"]).to_contain_text(f"{ben.name} has taken this item")
    second.paint((1, 2), (1, 3), structure=2)
    second.save()
    assert "both saves are kept" in first.save()
    assert [revision.author for revision in clinic.history(case)[1:]] == [ben.name, REVIEWER]

    for number, (author, drawn, bare) in enumerate([(ben.name, (1, 3), (1, 1)), (REVIEWER, (1, 1), (1, 3))]):
        view = f"version-{number}-"
        expect(first[view[:-1]]).to_contain_text(author)
        expect(first[f"use-{number}"]).to_be_enabled()
        assert first.shown(drawn, view) != first.shown(bare, view) == first.shown((3, 3), view)
    first["use-1"].click()
    first.save()
    assert clinic.changed(case, before) == [(5, 1, 1), (5, 1, 2), (5, 1, 3)]
    assert clinic.labels(case)[5, 1, 1:4].tolist() == [1, 1, 2] and not clinic.waiting()

    clinic.enqueue((spare, 0, 6))
    open_editor().correct()
    second["reading"].select_option("second")
    expect(second["reason"]).to_contain_text(f"{REVIEWER} saved this")
    expect(second["accept"]).to_contain_text("Approve")
    second.press("a")
    expect(second["no-second"]).to_be_visible()
    assert (clinic.history(spare)[-1].author, clinic.project.status().unread) == (ben.name, 0)
    clinic.project.revoke_user(ben.name)
    second["refresh"].click()
    expect(second["message"]).to_contain_text("Open your personal link")


def test_a_reviewer_is_told_when_nothing_fits_their_time(clinic, other_page, link):
    user, case = clinic.invite(link), clinic.case()
    review.save(
        clinic.project,
        case.name,
        Box((0, 0, 0), (1, 1, 1)),
        np.ones((1, 1, 1)),
        parent=clinic.view(case).parent,
        scope=[1],
        author=user.name,
        seconds=1500,
    )
    clinic.enqueue(*((case, 0, index) for index in (3, 5, 7)))
    editor = Editor(other_page, user.link)
    editor["minutes"].select_option("60")
    expect(editor["remaining"]).to_have_text(re.compile("2 of . fit your 60 min"))
    editor.wait()
    editor["minutes"].select_option("15")
    expect(editor["no-time"]).to_be_visible()


def test_a_slice_that_cannot_be_opened_says_why_and_can_be_skipped(clinic, open_editor):
    case = clinic.case()
    broken = clinic.case(voxels=np.full((12, 16, 20), 4321, np.int16))
    store = clinic.project.store
    Path(store._path(store.get_json(store.get_json(broken.scan)["voxels"])["chunks"][0])).unlink()
    clinic.enqueue((broken, 0, 4), (case, 0, 5))
    editor = open_editor()
    expect(editor["message"]).to_contain_text("is missing")
    editor.press("n")
    expect(editor["position"]).to_have_text("axial 5 / 11")
    editor.press("n")


def test_a_drawing_on_an_mr_scan_survives_a_server_restart(own_clinic, page):
    clinic = own_clinic("mr")
    case = clinic.queued(voxels=np.linspace(0, 0.5, 12 * 16 * 20, dtype=np.float32).reshape(12, 16, 20))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with dashboard(clinic.project.folder, port=port) as link:
        editor = Editor(page, link)
        assert "token" not in page.url
        assert (editor.shown((0, 0)), editor.shown((15, 19))) == ((0, 0, 0), (255, 255, 255))
        editor.paint((1, 1))
    expect(page.get_by_test_id("stApp")).not_to_have_attribute("data-test-connection-state", "CONNECTED")
    editor.paint((2, 2))
    editor.press("s")
    expect(editor["message"]).to_contain_text("Not saved")
    with dashboard(clinic.project.folder, port=port) as link:
        editor.press("s")
        expect(editor["message"]).to_contain_text("Open your personal link")
        assert "2 voxels changed" in Editor(page, link).save()
    assert review.view(clinic.project, case.name, Box((5, 1, 1), (6, 2, 2))).labels.item() == 1
