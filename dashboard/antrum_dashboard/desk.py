"""What the editor's routes do. Each takes a request's header and its arrays, and gives a frame."""

from functools import lru_cache
from math import inf
from typing import Any

import numpy as np
from sqlalchemy import Connection

from antrum import review
from antrum.imaging.box import Box
from antrum.imaging.colours import colour
from antrum.ledger import cases, flags, leases, queue, revisions, structures, tallies
from antrum.ledger.masks import Origin, latest_pseudo
from antrum.ledger.records import Case, QueueItem
from antrum.services import Services
from antrum_dashboard import wire
from antrum_dashboard.screen import Screen

KEPT_SCREENS = 64


class Desk:
    def __init__(self, services: Services) -> None:
        self._services, self._ledger, self._settings = services, services.ledger, services.settings
        self._screen = lru_cache(KEPT_SCREENS)(lambda scan: Screen(services.store.get_geometry(scan)))

    def next(self, asked: wire.Next, _: bytes) -> bytes:
        kinds = queue.due(self._settings.require_second_reader)
        left = inf if asked.seconds_left is None else asked.seconds_left
        with self._ledger.write() as db:
            hand = leases.take(
                db, asked.reviewer, ["second"] if asked.second else kinds, self._settings.lease_minutes, left
            )
        with self._ledger.read() as db:
            items = {name: self._item(db, item) for name in ("item", "ahead") if (item := getattr(hand, name))}
        return wire.pack(vars(hand) | items)

    def hold(self, asked: wire.OfItem, _: bytes) -> bytes:
        with self._ledger.write() as db:
            return wire.pack({"other": leases.renew(db, asked.item, asked.reviewer, self._settings.lease_minutes)})

    def skip(self, asked: wire.OfItem, _: bytes) -> bytes:
        with self._ledger.write() as db:
            queue.skip(db, asked.item, asked.reviewer, asked.seconds)
        return wire.pack({})

    def case(self, asked: wire.OfCase, _: bytes) -> bytes:
        case, screen = self._found(asked)
        with self._ledger.read() as db:
            history, raised, known = revisions.of_case(db, case), flags.listed(db, case), structures.listed(db)
        newest, blind = history[-1].id if history else None, review.is_blind(case)
        history = [revision for revision in history if not (blind and revision.source == "pseudo")]
        sources, guess = tallies.sources(history, case.shape), latest_pseudo(history)
        about = ("id", "source", "author", "model", "created", "excluded")
        return wire.pack(
            {
                "name": case.name,
                "role": case.role,
                "excluded": case.excluded,
                "newest": newest,
                "doubted": bool(guess and guess.parts[0].doubt),
                "shape": screen.shape,
                "edges": [screen.edges(axis).tolist() for axis in range(3)],
                "reversed": [axis in screen.turn.flipped for axis in range(3)],
                "acquired": screen.turn.axes.index(0),
                "sources": [sources[axis] for axis in screen.turn.axes],
                "structures": [
                    {"value": value, "name": name, "colour": colour(value)} for value, name in known.items()
                ],
                "revisions": [
                    {name: getattr(r, name) for name in about} | {"boxes": [screen.box(part.box) for part in r.parts]}
                    for r in history
                ],
                "flags": [vars(flag) | {"box": screen.box(flag.box)} for flag in raised if not flag.resolved_by],
            }
        )

    def slice(self, asked: wire.Slice, _: bytes) -> bytes:
        """Values, then labels. A disputed slice's labels follow once more, with the later one on disputed voxels."""
        case, screen = self._found(asked)
        view = review.view(self._services, case.name, screen.stored(Box(*asked.box)))
        part = review.part_of(view, screen.stored(Box(*asked.within))) if asked.within else view
        short = np.can_cast(view.image.dtype, np.int16)
        arrays, rivals = [view.image.astype("<i2" if short else "<f4", copy=False), view.labels], []
        counts = np.bincount(part.origin.ravel(), minlength=len(Origin))
        if counts[Origin.DISPUTED]:
            arrays.append(np.where(view.origin == Origin.DISPUTED, view.rival, view.labels))
            with self._ledger.read() as db:
                rivals = review.rivals(revisions.of_case(db, case), part.box)
        shown = {
            "parent": view.parent,
            "blind": view.blind,
            "origins": {origin.name.lower(): int(counts[origin]) for origin in Origin if counts[origin]},
            "covered": sorted(part.covered),
            "rivals": [{"id": rival.id, "author": rival.author, "created": rival.created} for rival in rivals],
        }
        return wire.pack({"short": short, "shown": shown}, *map(screen.turn.upright, arrays))

    def layer(self, asked: wire.Layer, _: bytes) -> bytes:
        case, screen = self._found(asked)
        box = screen.stored(Box(*asked.box))
        if asked.revision is not None:
            layer = review.as_saved(self._services, case.name, box, asked.revision)
        elif (doubt := review.doubt(self._services, case.name, box)) is not None:
            layer = doubt
        else:
            layer = np.zeros(box.shape, np.uint8)
        return wire.pack({}, screen.turn.upright(layer))

    def between(self, asked: wire.Between, labels: bytes) -> bytes:
        from antrum.imaging.between import between

        screen, box = self._found(asked)[1], Box(*asked.box).cut(asked.plane, 0)
        screen.stored(box)
        ends = (screen.turn.upright(screen.voxels(half, box)) for half in (labels[: box.size], labels[box.size :]))
        first, last = (end.squeeze(asked.plane) for end in ends)
        spacing = np.delete(screen.geometry.spacing[list(screen.turn.axes)], asked.plane).tolist()
        return wire.pack({}, between(first, last, asked.shares, spacing))

    def flag(self, asked: wire.Flag, _: bytes) -> bytes:
        case, screen = self._found(asked)
        with self._ledger.write() as db:
            flags.add(db, case, screen.stored(Box(*asked.box)), asked.reviewer, asked.comment, asked.key)
        return wire.pack({})

    def save(self, asked: wire.Save, labels: bytes) -> bytes:
        """Answers once the ledger has committed."""
        (case, screen), box = self._found(asked), Box(*asked.box)
        revision = review.save(
            self._services,
            case.name,
            stored := screen.stored(box),
            screen.voxels(labels, box),
            parent=asked.parent,
            scope=asked.scope,
            author=asked.reviewer,
            key=asked.key,
            seconds=asked.seconds,
            replaces=asked.unanswered,
        )
        with self._ledger.read() as db:
            previous = revisions.newest(db, case, before=revision.id)
            disputes = [item for item in queue.open_items(db, ["dispute"], case) if item.box.overlap(stored)]
        done = {"revision": revision.id, "source": revision.source, "changed": revision.changed}
        return wire.pack(done | {"previous": previous, "disputed": any(i.cause == revision.id for i in disputes)})

    def _found(self, asked: wire.OfCase) -> tuple[Case, Screen]:
        with self._ledger.read() as db:
            case = cases.get(db, asked.case)
        return case, self._screen(case.scan)

    def _item(self, db: Connection, item: QueueItem) -> dict[str, Any]:
        screen = self._screen((case := cases.get(db, item.case)).scan)
        placed = {"box": screen.box(item.box), "plane": screen.plane(item.box)}
        return vars(item) | placed | {"newest": revisions.newest(db, case)}
