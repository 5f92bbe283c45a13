"""Small cases, masks and model records, made without an importer or any training."""

import zlib

import numpy as np

from antrum import review
from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry, Volume
from antrum.ledger import cases, exclusions, jobs, models, revisions, snapshots, splits, structures
from antrum.ledger.masks import compose
from antrum.recipes import Recipe

SHAPE = (12, 6, 6)
BONE, SEPTUM = 1, 2


def grid(shape=SHAPE, spacing=(1, 1, 1)):
    """An upright, even grid."""
    return Geometry.regular(shape, (0, 0, 0), np.diag(spacing)[:, ::-1])


def case(project, name="a", *, patient=None, role=None, shape=SHAPE, geometry=None, **attributes):
    voxels = np.random.default_rng(zlib.crc32(name.encode())).integers(-1000, 2000, shape, np.int16)
    scan = project.store.put_scan(Volume(voxels, geometry or grid(shape)))
    with project.ledger.write() as db:
        if role:
            splits.assign(db, patient or name, role)
        return cases.add(
            db, name, patient=patient or name, scan=scan, fingerprint=scan, shape=shape, attributes=attributes
        )


def cut(index, axis=0, shape=SHAPE):
    return Box.whole(shape).cut(axis, index)


def marks(*values, box=None):
    """Labels for `box`, by default a slice, whose first voxels are `values` and whose others are zero."""
    labels = np.zeros((box or cut(0)).shape, np.uint8)
    labels.flat[: len(values)] = values
    return labels


def history(project, case):
    with project.ledger.read() as db:
        return revisions.of_case(db, case)


def draw(project, case, *values, box=None, parent="newest", scope=None, author="ana", key=None):
    """Save `marks(*values)`, by default on the first slice, for every structure, having seen all there is."""
    box = box or cut(0, shape=case.shape)
    with project.ledger.read() as db:
        scope = structures.listed(db) if scope is None else scope
    if parent == "newest":
        parent = max((revision.id for revision in history(project, case)), default=None)
    labels = marks(*values, box=box)
    return review.save(project, case.name, box, labels, parent=parent, scope=scope, author=author, key=key)


def draw_slices(project, case, indices, *values):
    return [draw(project, case, *values, box=cut(index, shape=case.shape)) for index in indices]


def model(project, *, parent=None, patients=(), snapshot=""):
    """The version of a new model record, whose job has finished."""
    with project.ledger.write() as db:
        job = jobs.add(db, "round", jobs.Request(recipe=Recipe(), workers=1, parent=parent, address=None), snapshot)
        version = len(models.listed(db)) + 1
        models.add(db, models.Model(version, job.id, parent, snapshot, "", tuple(patients)))
        jobs.end(db, job.id, "finished")
    return version


def pseudo(project, case, *values, scope=(BONE, SEPTUM), version=None):
    """A model's mask with `marks(*values)` on every slice."""
    labels = project.store.put_array(marks(*values, box=cut(0, shape=case.shape)).repeat(case.shape[0], 0))
    version = version or model(project)
    with project.ledger.write() as db:
        return revisions.add_pseudo(db, case, labels, structures=scope, model=version)


def mask(project, case, box=None, *, pseudo=False):
    return compose(project.store, history(project, case), box or cut(0, shape=case.shape), pseudo=pseudo)


def first(array, count):
    return array.ravel()[:count].tolist()


def exclude(project, case, revision=None, *, excluded=True):
    with project.ledger.write() as db:
        found = cases.get(db, case.name)
        exclusions.record(db, found, revision and revision.id, excluded=excluded, author="ana", reason="blurred")


def snapshot(project):
    with project.ledger.write() as db:
        return snapshots.take(db, project.store, project.settings)
