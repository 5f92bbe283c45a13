"""A project, a server and a browser for each file of tests. Each test brings its own cases and queue."""

import uuid
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from antrum import Project, review
from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry, Volume
from antrum.ledger import cases, jobs, models, queue, revisions, schema, splits
from antrum.recipes import Recipe
from browser import Editor, chromium, dashboard

SHAPE = (12, 16, 20)
AXIAL_STEPS = [(0, 0, 2), (0, 1, 0), (1, 0, 0)]


class Clinic:
    """Fills a project as an import and a round would."""

    def __init__(self, folder, modality="ct"):
        self.project = Project.init(folder, {1: "bone", 2: "septum"}, modality)

    def case(self, name=None, *, steps=AXIAL_STEPS, voxels=None, pseudo=True, role=None, scope=(1, 2)):
        """Its pseudo mask is bone in the block [4:8, 6:10, 8:12]."""
        name = name or uuid.uuid4().hex
        voxels = np.zeros(SHAPE, np.int16) if voxels is None else voxels
        scan = Volume(voxels, Geometry.regular(voxels.shape, (0, 0, 0), steps))
        digest = self.project.store.put_scan(scan)
        with self.project.ledger.write() as db:
            case = cases.add(db, name, patient=name, scan=digest, fingerprint=name, shape=voxels.shape, attributes={})
            if role:
                splits.assign(db, name, role)
            case = cases.get(db, name)
        if pseudo:
            self.predict(case, np.s_[4:8, 6:10, 8:12], scope)
        return case

    def predict(self, case, bone, scope=(1, 2)):
        """The model is unsure of row 12."""
        doubt = np.zeros(case.shape, np.uint8)
        doubt[:, 12] = 224
        doubt = self.project.store.put_array(doubt)
        labels = np.zeros(case.shape, np.uint8)
        labels[bone] = 1
        digest = self.project.store.put_array(labels)
        with self.project.ledger.write() as db:
            job = jobs.add(db, "round", jobs.Request(recipe=Recipe(), workers=1, parent=None, address=None), digest)
            version = len(models.listed(db)) + 1
            models.add(db, models.Model(version, job.id, None, digest, digest, ()))
            revisions.add_pseudo(db, case, digest, structures=scope, model=version, doubt=doubt)
            jobs.end(db, job.id, "finished")

    def enqueue(self, *slices, reason="The model is unsure here."):
        """Replace all of the queue with these (case, axis, index) or (case, box)."""
        picks = [queue.Pick(c, Box.whole(c.shape).cut(*at) if at[1:] else at[0], reason) for c, *at in slices]
        with self.project.ledger.write() as db:
            db.execute(schema.queue.update().where(schema.queue.c.state == "open").values(state="replaced"))
            queue.refill(db, picks)

    def queued(self, **options):
        """A new case, whose axial slice 5 is the whole queue."""
        case = self.case(**options)
        self.enqueue((case, 0, 5))
        return case

    def draw(self, view, pixels, author):
        """Save a view of an axial slice with these labels, by (row, column)."""
        labels = view.labels.copy()
        for pixel, label in pixels.items():
            labels[0][pixel] = label
        return self.project.save(view, labels, author=author)

    def view(self, case):
        """Of axial slice 5."""
        return self.project.view(case.name, Box.whole(case.shape).cut(0, 5))

    def waiting(self):
        with self.project.ledger.read() as db:
            return queue.open_items(db)

    def history(self, case):
        with self.project.ledger.read() as db:
            return revisions.of_case(db, case)

    def labels(self, case):
        return review.view(self.project, case.name).labels

    def changed(self, case, before):
        return sorted(map(tuple, np.argwhere(self.labels(case) != before).tolist()))

    def invite(self, link, role="reviewer"):
        """A new user of the dashboard at `link`."""
        return self.project.add_user(uuid.uuid4().hex[:8], role, port=urlsplit(link).port)


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    return Clinic(tmp_path_factory.mktemp("dashboard") / "project")


@pytest.fixture
def own_clinic(tmp_path):
    """Makes a project that no server has open."""
    return lambda modality="ct": Clinic(tmp_path / "own", modality)


@pytest.fixture(scope="module")
def link(clinic):
    with dashboard(clinic.project.folder) as link:
        yield link


@pytest.fixture(scope="module")
def app():
    with chromium() as app:
        yield app


@pytest.fixture(scope="module")
def tab(app):
    return app.new_page(viewport={"width": 1366, "height": 768})


@pytest.fixture
def other_page(app):
    """In a browser profile of its own."""
    with app.new_context(viewport={"width": 1366, "height": 768}) as profile:
        yield profile.new_page()


@pytest.fixture
def page(tab):
    """Fails the test if a script raises or a request goes anywhere but to loopback."""
    errors, urls = [], []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
    tab.on("request", lambda request: urls.append(request.url))
    tab.on("websocket", lambda socket: urls.append(socket.url))
    yield tab
    tab.evaluate("localStorage.clear(), sessionStorage.clear()")
    assert not errors
    assert all(url.removeprefix("blob:").startswith(("http://127.0.0.1:", "ws://127.0.0.1:")) for url in urls), urls


@pytest.fixture
def open_editor(clinic, page, link):
    """Loading the page takes seconds, so one that the last test left on an empty queue is used again."""

    def open_editor(*, fresh=False):
        editor = Editor(page)
        if fresh or not link.startswith(page.url) or not editor["empty"].is_visible():
            return Editor(page, link)
        editor["refresh"].dispatch_event("click")
        expect(editor["editor"]).to_have_attribute("data-item", str(clinic.waiting()[0].id))
        editor.wait()
        return editor

    return open_editor
