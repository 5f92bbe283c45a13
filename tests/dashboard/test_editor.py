"""The page in a real browser. Loading it is slow, so one test may follow a reviewer through several items."""

import socket

import numpy as np
from playwright.sync_api import expect

from antrum import review
from antrum.imaging.box import Box
from antrum.imaging.colours import colour
from antrum.ledger import structures
from antrum.ledger.masks import Origin
from browser import REVIEWER, Editor, dashboard

# Slices run to the patient's right, rows to the feet and columns to the front.
SAGITTAL_STEPS = [(-3, 0, 0), (0, 0, -1), (0, -2, 0)]

SAMPLE = """(canvas, [x, y]) => {
    const { left, top } = canvas.getBoundingClientRect();
    return [...canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data.slice(0, 3)];
}"""

FILL_STORAGE = """() => {
    for (let size = 2 ** 23; size >= 1; size /= 2) {
        try { localStorage.setItem(size, "x".repeat(size)); } catch {}
    }
}"""


def shown(editor, pixel):
    return tuple(editor["canvas"].evaluate(SAMPLE, editor.point(pixel)))


def colours(editor, pixel):
    """Along a short line through the pixel's middle, which crosses any stripes."""
    x, y = editor.point(pixel)
    return {tuple(editor["canvas"].evaluate(SAMPLE, (x + step, y))) for step in range(-4, 4, 2)}


def lose_answer(route):
    route.fetch()
    route.abort()


def disputed(view):
    return np.argwhere(view.origin[0] == Origin.DISPUTED).tolist()


def changed(clinic, case, before):
    return sorted(map(tuple, np.argwhere(clinic.labels(case) != before).tolist()))


def test_a_one_pixel_stroke_changes_exactly_those_voxels_on_any_axis_and_orientation(clinic, open_editor):
    # Stored as, axis, plane, marks, width and height in mm, and the voxels under the pixels (1, 2) to (1, 4).
    items = [
        ({}, 0, "axial", "RLAP", (20, 16), [(5, 1, 2), (5, 1, 3), (5, 1, 4)]),
        ({}, 1, "coronal", "RLSI", (20, 24), [(10, 5, 2), (10, 5, 3), (10, 5, 4)]),
        ({}, 2, "sagittal", "APSI", (16, 24), [(10, 2, 5), (10, 3, 5), (10, 4, 5)]),
        ({"steps": SAGITTAL_STEPS}, 0, "sagittal", "APSI", (40, 16), [(5, 1, 17), (5, 1, 16), (5, 1, 15)]),
        ({"steps": SAGITTAL_STEPS}, 1, "axial", "RLAP", (36, 40), [(9, 5, 18), (8, 5, 18), (7, 5, 18)]),
        ({"steps": SAGITTAL_STEPS}, 2, "coronal", "RLSI", (36, 16), [(9, 1, 5), (8, 1, 5), (7, 1, 5)]),
    ]
    slices = []
    for stored, axis, *_, voxels in items:
        scan = np.full((12, 16, 20), -1000, np.int16)
        scan[voxels[0]] = 1500
        slices.append((clinic.case(voxels=scan, **stored), axis, 5))
    clinic.enqueue(*slices)
    editor = open_editor()
    for done, ((case, *_), (*_, plane, marks, (width, height), voxels)) in enumerate(zip(slices, items, strict=True)):
        expect(editor["remaining"]).to_have_text(f"{len(items) - done} left")
        expect(editor["position"]).to_contain_text(plane)
        assert "".join(editor[f"mark-{side}"].text_content() for side in ("left", "right", "top", "bottom")) == marks
        picture = editor["picture"].bounding_box()
        assert abs(picture["width"] / picture["height"] - width / height) < 0.01
        assert (shown(editor, (1, 2)), shown(editor, (1, 3))) == ((255, 255, 255), (0, 0, 0))
        before = clinic.labels(case)
        editor.paint((1, 2), (1, 4), structure=2)
        assert "3 voxels changed" in editor.save()
        assert changed(clinic, case, before) == sorted(voxels)
        assert {clinic.labels(case)[voxel] for voxel in voxels} == {2}
    expect(editor["empty"]).to_contain_text("antrum round")


def test_accepting_makes_a_corrected_revision_with_no_voxel_changed(clinic, open_editor):
    case = clinic.queued()
    before, editor = clinic.labels(case), open_editor()
    expect(editor["state"]).to_have_text("Pseudo")
    expect(editor["reason"]).to_have_text("The model is unsure here.")
    editor.press("a")
    pseudo, saved = clinic.history(case)
    assert (saved.source, saved.changed, saved.parent, saved.author) == ("corrected", 0, pseudo.id, REVIEWER)
    assert saved.seconds > 0
    assert not changed(clinic, case, before) and not clinic.waiting()

    clinic.enqueue((case, 0, 5))
    expect(open_editor()["state"]).to_have_text("Corrected")
    editor.press("n")


def test_the_tools_erase_undo_zoom_pan_and_change_the_display(clinic, open_editor):
    case = clinic.queued()
    before, editor = clinic.labels(case), open_editor(fresh=True)
    plain = shown(editor, (0, 0))
    tinted = shown(editor, (7, 9))
    assert np.sign(np.subtract(tinted, plain)).tolist() == np.sign(np.subtract(colour(1), plain)).tolist()
    for keys, expected in [("h", plain), ("h", tinted), ("o", plain), ("o", tinted)]:
        editor.press(keys)
        assert shown(editor, (7, 9)) == expected
    editor["window-3"].click()
    expect(editor["levels"]).to_have_text("Window -160 to 240 HU")
    assert shown(editor, (0, 0)) == (102, 102, 102)

    editor.stroke((2, 2))
    editor.paint((14, 0), (14, 19))
    editor.press("z", "Control+z", "y")
    mouse, (x, y), fitted = editor.page.mouse, editor.point((7, 9)), editor["picture"].bounding_box()
    mouse.move(x, y)
    mouse.wheel(0, -600)
    expect(editor["picture"]).not_to_have_css("width", f"{fitted['width']:g}px")
    mouse.down(button="right")
    mouse.move(x + 50, y - 30)
    mouse.up(button="right")
    assert np.allclose(editor.point((7, 9)), (x + 50, y - 30), atol=2)
    assert editor["picture"].bounding_box()["width"] > 3 * fitted["width"]
    editor.paint((7, 9), structure=0)
    editor.press("a")
    assert len(clinic.history(case)) == 1
    editor.save()
    dab = [(5, row, column) for row in (1, 2, 3) for column in (1, 2, 3)]
    assert changed(clinic, case, before) == [*dab, (5, 7, 9)]


def test_blind_and_unlabelled_slices_show_no_mask_and_save_as_manual(clinic, open_editor):
    blind, bare = clinic.case(role="test"), clinic.case(pseudo=False)
    clinic.enqueue((blind, 0, 5), (bare, 0, 5))
    editor = open_editor()
    expect(editor["state"]).to_have_text("Draw blind")
    assert shown(editor, (7, 9)) == shown(editor, (0, 0))
    editor.correct()
    assert (clinic.history(blind)[-1].source, clinic.labels(blind).sum()) == ("manual", 20)

    expect(editor["state"]).to_have_text("Unlabelled")
    editor.press("a")
    expect(editor["question"]).to_contain_text("Nothing is drawn")
    assert not clinic.history(bare)
    editor["confirm-yes"].click()
    expect(editor["empty"]).to_be_visible()
    assert [revision.source for revision in clinic.history(bare)] == ["manual"]


def test_a_drawing_survives_a_reload_and_a_new_round(clinic, open_editor):
    case, other = clinic.queued(), clinic.case()
    editor = open_editor()
    editor.paint((1, 1))
    clinic.predict(case, np.s_[:, 12:, :])
    clinic.enqueue((other, 0, 5))
    editor.reload()
    expect(editor["restored"]).to_be_visible()
    expect(editor["case"]).to_have_text(case.name)
    editor.paint((2, 2))
    assert "2 voxels changed" in editor.save()
    first, _, saved = clinic.history(case)
    assert saved.parent == first.id
    assert clinic.labels(case)[5].sum() == 16 + 2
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
    assert changed(clinic, case, before) == [(5, 1, 1)]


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
    expect(editor["disputed"]).to_have_text("2 voxels")
    expect(editor["first"]).to_have_attribute("aria-pressed", "true")
    assert tuple(colour(1)) in colours(editor, (1, 1)) and len(colours(editor, (3, 3))) == 1
    editor.page.mouse.move(*editor.point((7, 9)))
    expect(editor["value"]).to_contain_text("First: background · Second: septum")
    editor.press("a")
    expect(editor["question"]).to_contain_text("as the first version has it")
    editor["confirm-no"].click()
    editor.press("d")
    editor.reload()
    expect(editor["second"]).to_have_attribute("aria-pressed", "true")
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
    editor["second"].click()
    editor["first"].click()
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


def test_names_and_reasons_stay_text(clinic, open_editor):
    markup = '<img src=x onerror="window.ran=1"> **b** &amp; #?%20'
    case = clinic.case(markup, scope=[1])
    with clinic.project.ledger.write() as db:
        structures.rename(db, 2, markup)
    clinic.enqueue((case, 0, 5), reason=markup)
    editor = open_editor()
    for testid in ("case", "reason", "structure-2", "gaps"):
        expect(editor[testid]).to_contain_text(markup)
    assert markup in editor.correct()
    assert editor["editor"].locator("img").count() == 0
    assert editor.page.evaluate("window.ran") is None


def test_a_slice_that_cannot_be_opened_says_why_and_can_be_skipped(clinic, open_editor):
    case = clinic.case()
    clinic.enqueue((case, 0, 99), (case, 0, 5))
    editor = open_editor()
    expect(editor["message"]).to_contain_text("is not inside")
    editor.press("n")
    expect(editor["position"]).to_have_text("axial slice 6 of 12")
    editor.press("n")


def test_a_drawing_on_an_mr_scan_survives_a_server_restart(own_clinic, page):
    clinic = own_clinic("mr")
    case = clinic.queued(voxels=np.linspace(0, 0.5, 12 * 16 * 20, dtype=np.float32).reshape(12, 16, 20))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with dashboard(clinic.project.folder, port=port) as link:
        editor = Editor(page, link)
        assert "token" not in page.url
        assert (shown(editor, (0, 0)), shown(editor, (15, 19))) == ((0, 0, 0), (255, 255, 255))
        editor.paint((1, 1))
    editor.press("s")
    expect(editor["message"]).to_contain_text("Not saved")
    with dashboard(clinic.project.folder, port=port) as link:
        editor.press("s")
        expect(editor["message"]).to_contain_text("Open the link")
        assert "1 voxel changed" in Editor(page, link).save()
    assert review.view(clinic.project, case.name, Box((5, 1, 1), (6, 2, 2))).labels.item() == 1
