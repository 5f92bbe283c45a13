"""Overview, Cases, Models and Jobs, in a real browser."""

import numpy as np
import pytest
from playwright.sync_api import expect

from antrum.cluster import PrivateRay
from antrum.ledger import flags, structures
from browser import REVIEWER, Editor, dashboard
from making import cut
from running import phantom_project, run_here, wait_for

MARKUP = '<img src=x onerror="window.ran=1"> **b** [a](b) :smile: www.example.invalid $x$ &amp; #?%20'


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """After two rounds."""
    project = phantom_project(tmp_path_factory.mktemp("pages"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PrivateRay, "run", run_here)
        project.train(steps=1)
        project.round(steps=2)
    return project


@pytest.fixture(scope="module")
def address(project, tab):
    with dashboard(project.folder) as link:
        yield link


def visit(page, name):
    page.get_by_test_id("stTopNavLink").filter(has_text=name).click()
    expect(page.get_by_test_id("title")).to_have_text(name)


def button(page, name):
    return page.get_by_role("button", name=name).locator("visible=true")


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).first.click()


def test_every_page_of_an_empty_project_says_what_to_do(page, link):
    expect(Editor(page, link)["no-cases"]).to_contain_text("antrum import")
    for name, advice in {"Overview": "import", "Cases": "import", "Models": "round", "Jobs": "round"}.items():
        visit(page, name)
        expect(page.get_by_test_id("note")).to_contain_text(f"antrum {advice}")


def test_cases_are_filtered_by_a_link_and_reverted_and_names_and_comments_stay_text(clinic, page, link):
    case, _ = clinic.case(MARKUP), clinic.case("plain", pseudo=False)
    first = clinic.draw(clinic.view(case), {(1, 1): 1}, MARKUP)
    clinic.draw(clinic.view(case), {(1, 1): 2}, "ben")
    with clinic.project.ledger.write() as db:
        flags.add(db, case, cut(5, shape=case.shape), MARKUP, MARKUP)
        structures.rename(db, 2, MARKUP)

    def is_text(table):
        expect(page.get_by_test_id(table)).to_contain_text(MARKUP)
        assert not page.locator("img, .katex, a[href*=example]:not([href^='/'])").count() and not page.evaluate(
            "window.ran"
        )

    page.goto(link.replace("/?", "/overview?"))
    is_text("flags")
    visit(page, "Cases")
    expect(page.get_by_test_id("cases").get_by_role("row")).to_have_count(3)
    choose(page, "Masks", "flagged")
    page.wait_for_url("**/cases?with=flagged")
    page.reload()
    expect(page.get_by_test_id("cases").get_by_role("row")).to_have_count(2)
    is_text("cases")
    page.get_by_role("link", name=MARKUP).click()
    is_text("history")
    expect(page.get_by_test_id("title")).to_have_text(MARKUP)
    choose(page, "Revision", f"{first.id}: corrected")
    button(page, "Revert to it").click()
    expect(page.get_by_test_id("note")).to_contain_text("It changed 1 voxel")
    assert (clinic.labels(case)[5, 1, 1], clinic.history(case)[-1].author) == (1, REVIEWER)
    button(page, "Resolve flag").click()
    expect(page.get_by_test_id("flags")).to_contain_text(REVIEWER)
    page.get_by_test_id("planes").locator("a.corrected").click()
    expect(page.get_by_test_id("position")).to_have_text("axial 5 / 11")


def test_models_are_shown_compared_promoted_and_rolled_back(project, address, page):
    project.promote(2)
    page.goto(address.replace("/?", "/models?"))
    expect(page.get_by_test_id("scores")).to_contain_text("phantom-004")
    for view, shown in {
        "Worst slices": page.get_by_test_id("worst0").get_by_role("link", name="phantom-004, axial"),
        "Compare": page.get_by_test_id("means").get_by_role("cell", name="bone"),
        "Lineage": page.get_by_test_id("lineage").get_by_role("link", name="version 1"),
        "3D surface": page.get_by_test_id("stPlotlyChart").or_(page.get_by_text("found nothing")),
        "Searches": page.get_by_text("No search has finished"),
    }.items():
        page.get_by_test_id("stButtonGroup").get_by_text(view).click()
        expect(shown).to_be_visible()
        if view == "3D surface":
            page.get_by_text("Surface error").click()
            expect(page.get_by_text("coloured by its distance").or_(page.get_by_text("found nothing"))).to_be_visible()
    page.get_by_test_id("versions").get_by_role("link", name="version 1").click()
    button(page, "Promote version 1").click()
    expect(page.get_by_test_id("note").first).to_contain_text("Version 1 is now the champion")
    assert project.status().champion == 1
    button(page, "Roll back to version 2").click()
    expect(page.get_by_test_id("note").first).to_contain_text("Version 2 is the champion again")
    assert project.status().champion == 2


def test_an_admin_starts_a_round_and_cancels_it_and_a_reviewer_can_do_neither(project, address, page, other_page):
    page.goto(address.replace("/?", "/overview?"))
    expect(page.get_by_test_id("stVegaLiteChart")).to_have_count(2)
    user = project.add_user("ana")
    other_page.goto(user.link.replace("/?", "/overview?"))
    expect(button(other_page, "Start a round")).to_be_disabled()
    button(page, "Start a round").click()
    expect(page.get_by_test_id("heading").filter(has_text="running")).to_be_visible()
    visit(other_page, "Jobs")
    expect(button(other_page, "Cancel the job")).to_be_disabled()
    button(page, "Cancel the job").click()
    expect(page.get_by_test_id("jobs")).to_contain_text(f"{REVIEWER} cancelled the job")
    wait_for(lambda: not project.status().job_running)
    assert len(project.status().models) == 2

    project.revoke_user("ana")
    other_page.get_by_test_id("stTopNavLink").filter(has_text="Cases").click()
    expect(other_page.get_by_test_id("fault")).to_contain_text("revoked")
    expect(other_page.get_by_test_id("cases")).to_have_count(0)


def test_a_round_keeps_its_uncertainty_for_the_editor(project):
    from antrum import review

    item = next(item for item in project.queue() if "unsure" in item.reason)
    assert np.any(review.doubt(project, item.case, item.box))


def test_the_overview_suggests_first_slices_and_opens_them(own_clinic, page):
    (clinic := own_clinic()).case("new", pseudo=False)
    with dashboard(clinic.project.folder) as link:
        page.goto(link.replace("/?", "/overview?"))
        button(page, "Suggest first slices").click()
        expect(page.get_by_test_id("reason")).to_contain_text("There is no model yet")
