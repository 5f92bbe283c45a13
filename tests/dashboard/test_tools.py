"""The editor's views and tools, in a real browser. A test may go on in the page that the one before left."""

import numpy as np
import pytest
from playwright.sync_api import expect

from antrum.imaging.box import Box
from antrum.imaging.colours import colour
from browser import Editor

# Slices run to the patient's right, rows to the feet and columns to the front.
SAGITTAL_STEPS = [(-3, 0, 0), (0, 0, -1), (0, -2, 0)]
MARKS = {"axial": "RLAP", "coronal": "RLSI", "sagittal": "APSI"}
ADDED, REMOVED = (86, 180, 233), (213, 94, 0)


def block(rows, columns, index=5):
    return [(index, row, column) for row in rows for column in columns]


def near(shown, wanted):
    return np.abs(np.subtract(shown, wanted)).max() < 40


@pytest.mark.parametrize(
    ("stored", "views"),
    [
        # By plane: the width and the height in mm, and the voxels under the pixels (1, 2) to (1, 4).
        (
            {},
            {
                "axial": ((20, 16), [(5, 1, 2), (5, 1, 3), (5, 1, 4)]),
                "coronal": ((20, 24), [(10, 5, 2), (10, 5, 3), (10, 5, 4)]),
                "sagittal": ((16, 24), [(10, 2, 5), (10, 3, 5), (10, 4, 5)]),
            },
        ),
        (
            {"steps": SAGITTAL_STEPS},
            {
                "sagittal": ((40, 16), [(5, 1, 17), (5, 1, 16), (5, 1, 15)]),
                "axial": ((36, 40), [(9, 5, 18), (8, 5, 18), (7, 5, 18)]),
                "coronal": ((36, 16), [(9, 1, 5), (8, 1, 5), (7, 1, 5)]),
            },
        ),
    ],
)
def test_a_one_pixel_stroke_at_800_percent_changes_exactly_those_voxels_in_each_view(
    clinic, open_editor, stored, views
):
    scan = np.full((12, 16, 20), -1000, np.int16)
    for _, voxels in views.values():
        scan[voxels[0]] = 1500
    case = clinic.case(voxels=scan, **stored)
    clinic.enqueue((case, 0, 0))
    editor = open_editor()
    for plane, ((width, height), voxels) in views.items():
        while (position := editor["position"].text_content().split())[:2] != [plane, "5"]:
            editor.press("v" if position[0] != plane else "ArrowRight" if int(position[1]) < 5 else "ArrowLeft")
        assert "".join(editor[f"mark-{s}"].text_content() for s in ("left", "right", "top", "bottom")) == MARKS[plane]
        editor.zoom(800, around=(1, 3))
        picture = editor["picture"].bounding_box()
        assert picture["width"] / picture["height"] == pytest.approx(width / height, 0.01)
        assert min(np.divide((picture["height"], picture["width"]), editor.shape())) == pytest.approx(8, 0.01)
        assert (editor.shown((1, 2)), editor.shown((1, 3))) == ((255, 255, 255), (0, 0, 0))
        before = clinic.labels(case)
        editor.paint((1, 2), (1, 4), structure=2)
        assert f"{plane} 5 as corrected" in (message := editor.save()) and "3 voxels changed" in message
        assert clinic.changed(case, before) == sorted(voxels)
        assert {clinic.labels(case)[voxel] for voxel in voxels} == {2}
    editor.press("n")


def test_the_views_share_a_crosshair_and_show_each_others_unsaved_strokes(clinic, open_editor):
    scan = np.zeros((12, 16, 20), np.int16)
    scan[5, 2, 3] = 777
    case = clinic.queued(voxels=scan)
    before, editor = clinic.labels(case), open_editor()
    page = editor.page
    page.keyboard.down("Shift")
    page.mouse.move(*editor.point((2, 3)))
    page.keyboard.up("Shift")
    expect(editor["value"]).to_have_text("777 HU")
    expect(editor["side-0-picture"]).to_have_attribute("data-slice", "coronal 2")
    expect(editor["side-1-picture"]).to_have_attribute("data-slice", "sagittal 3")
    plain = editor.shown((6, 5), "side-0-")
    editor.paint((2, 5))
    editor.until(lambda: editor.shown((6, 5), "side-0-") != plain)

    page.mouse.wheel(0, -100)
    expect(editor["position"]).to_have_text("axial 6 / 11")
    page.mouse.click(*editor.point((1, 5), "side-0-"))
    expect(editor["position"]).to_have_text("axial 10 / 11")
    editor.wait()
    editor.press("a")
    expect(editor["question"]).to_contain_text("The queue's item is axial 5")
    editor.press("Escape")
    editor["side-0-enlarge"].click()
    expect(editor["position"]).to_have_text("coronal 2 / 15")
    editor.wait()
    expect(editor["edited"]).to_be_hidden()
    editor.paint((6, 5), (6, 6), structure=2)
    editor.save()
    assert clinic.changed(case, before) == [(5, 2, 5), (5, 2, 6)]
    editor.press("h")
    editor.paint((2, 6), structure=0)
    editor.save()
    assert clinic.changed(case, before) == [(5, 2, 5)] and clinic.labels(case)[5, 2, 5] == 2
    assert not clinic.waiting()


def test_the_display_zooms_pans_and_changes_its_window_and_overlay(clinic, open_editor):
    case = clinic.queued()
    before, editor = clinic.labels(case), open_editor(fresh=True)
    plain, tinted = editor.shown((0, 0)), editor.shown((7, 9))
    assert np.sign(np.subtract(tinted, plain)).tolist() == np.sign(np.subtract(colour(1), plain)).tolist()
    for keys, expected in [("g", plain), ("g", tinted), ("o", plain), ("o", tinted)]:
        editor.press(keys)
        assert editor.shown((7, 9)) == expected
    editor.press("u")
    editor.until(lambda: editor.shown((12, 0)) != plain)
    assert editor.shown((11, 0)) == plain
    editor.press("u", "p", "p")
    expect(editor["levels"]).to_have_text("Window -160 to 240 HU")
    assert editor.shown((0, 0)) == (102, 102, 102)
    keyboard, mouse, (x, y) = editor.page.keyboard, editor.page.mouse, editor.point((7, 9))
    keyboard.down("Control")
    mouse.move(x, y)
    mouse.down()
    mouse.move(x + 200, y)
    mouse.up()
    expect(editor["levels"]).to_have_text("Window -360 to 440 HU")
    fitted = editor["picture"].bounding_box()
    mouse.move(x, y)
    mouse.wheel(0, -300)
    keyboard.up("Control")
    editor.until(lambda: editor["picture"].bounding_box()["width"] > 1.9 * fitted["width"])
    mouse.down(button="middle")
    mouse.move(x + 50, y - 30)
    mouse.up(button="middle")
    assert np.allclose(editor.point((7, 9)), (x + 50, y - 30), atol=2)
    editor.press("r")
    assert editor["picture"].bounding_box() == fitted
    editor["window-1"].click()

    editor.stroke((2, 2))
    editor.paint((14, 0), (14, 19))
    editor.press("z", "Control+z", "y")
    editor.paint((7, 9), structure=0)
    editor.press("d")
    editor.until(lambda: near(editor.shown((2, 2)), ADDED))
    assert near(editor.shown((7, 9)), REMOVED) and editor.shown((6, 8)) == plain
    editor.press("?")
    expect(editor["keys"]).to_contain_text("Flood fill")
    editor.press("Escape", "a")
    assert len(clinic.history(case)) == 1
    editor.save()
    assert clinic.changed(case, before) == [*block((1, 2, 3), (1, 2, 3)), (5, 7, 9)]


def test_a_contour_fills_a_cut_erases_and_an_island_goes_whole(clinic, open_editor):
    case = clinic.queued()
    before, editor = clinic.labels(case), open_editor()
    editor.paint((14, 1), (14, 2))
    editor.paint((15, 3))
    editor.press("3")
    editor.click((0, 0), (0, 5), (9, 19))
    editor.press("x")
    editor.click((4, 5), (4, 0))
    editor.press("Enter")
    editor.click((12, 12), (12, 15), (15, 15))
    for key in ("s", "ArrowUp"):
        editor.press(key)
        expect(editor["message"]).to_contain_text("A contour is open")
    editor.press("Escape", "8")
    editor.stroke((1, 1), (1, 2), (2, 2), (2, 1), (1, 1))
    editor.press("6")
    editor.click((14, 1), (7, 9))
    editor.save()
    filled = set(block(range(5), range(6))) - set(block((1, 2), (1, 2)))
    assert clinic.changed(case, before) == sorted([*filled, *block(range(6, 10), range(8, 12))])


def test_the_range_and_the_lock_limit_the_brush_and_the_flood(clinic, open_editor):
    scan = np.zeros((12, 16, 20), np.int16)
    scan[5, 1, 2:5] = scan[5, 12:14, 2:4] = scan[5, 14, 4] = 500
    scan[5, 1, 5] = 900
    case = clinic.queued(voxels=scan)
    before, editor = clinic.labels(case), open_editor()
    editor["range-high"].fill("600")
    editor.press("Enter")
    editor.paint((1, 0), (1, 19))
    editor.press("5")
    editor.click((12, 2))
    editor.press("i", "w", "l", "2")
    editor.stroke((7, 7), (7, 12))
    editor.press("Space", "4")
    editor.stroke((7, 11), (7, 12))
    editor.press("l")
    editor.save()
    assert clinic.changed(case, before) == sorted([*block([1], (2, 3, 4)), (5, 7, 7), *block((12, 13), (2, 3))])


def test_a_pen_draws_with_its_tip_and_erases_with_its_end_and_a_finger_draws_nothing(clinic, open_editor):
    case = clinic.queued()
    before, editor = clinic.labels(case), open_editor()
    editor.paint((0, 0))
    chrome = editor.page.context.new_cdp_session(editor.page)
    for kind, pixel in (("mousePressed", (2, 2)), ("mouseMoved", (2, 3)), ("mouseReleased", (2, 3))):
        x, y = editor.point(pixel)
        event = {"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1, "pointerType": "pen", "force": 0.5}
        chrome.send("Input.dispatchMouseEvent", event)
    x, y = editor.point((12, 12))
    chrome.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]})
    chrome.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    x, y = editor.point((7, 9))
    for kind in ("pointerdown", "pointerup"):  # Chromium's own input has no way to turn a pen round
        editor["canvas"].dispatch_event(kind, {"clientX": x, "clientY": y, "button": 5, "pointerId": 1})
    editor.save()
    assert clinic.changed(case, before) == [(5, 0, 0), (5, 2, 2), (5, 2, 3), (5, 7, 9)]


def test_a_scan_with_no_model_is_drawn_by_copying_and_filling_between_and_each_slice_is_saved_alone(clinic, page, link):
    case = clinic.case(pseudo=False)
    editor = Editor(page, f"{link}&case={case.name}&plane=axial&slice=2")
    expect(editor["state"]).to_have_text("Unlabelled")
    editor.press("7")
    expect(editor["message"]).to_contain_text("draw or accept two slices")
    editor.paint((2, 2), (2, 6))
    editor.save()
    expect(editor["state"]).to_have_text("Manual")
    editor.press("f", ",", "f", "f", "f", "f")
    editor.paint((6, 2), (6, 6))
    editor.press("7", "z", "y")
    expect(editor["drafts"].get_by_role("button")).to_have_count(4)
    editor.press("s")
    assert len(clinic.history(case)) == 2
    page.wait_for_url("**/?case=*")
    editor.reload()
    editor.press("Shift+S")
    editor["confirm-yes"].click()
    expect(editor["message"]).to_contain_text("4 slices")
    walls = [(2, 2), (3, 2), (4, 3), (5, 4), (6, 5), (7, 6)]
    assert clinic.changed(case, 0) == [(index, row, column) for index, row in walls for column in range(2, 7)]
    assert [(r.source, r.parts[0].box.shape) for r in clinic.history(case)] == [("manual", (1, 16, 20))] * 6

    editor.paint((10, 10))
    editor.save()
    editor.reload()
    editor.paint((11, 11))
    editor.save()
    assert {voxel[1:] for voxel in clinic.changed(case, 0)} >= {(10, 10), (11, 11)}


def test_an_item_that_is_a_box_is_saved_alone(clinic, open_editor):
    case, box = clinic.case(), Box((5, 4, 6), (6, 9, 10))
    clinic.enqueue((case, box))
    before, editor = clinic.labels(case), open_editor()
    assert editor.shown((3, 6)) < editor.shown((4, 6))
    editor.paint((4, 0), (4, 19))
    editor.save()
    assert clinic.changed(case, before) == block([4], range(6, 10))
    assert clinic.history(case)[-1].parts[0].box == box and not clinic.waiting()
