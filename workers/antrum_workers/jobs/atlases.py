"""From an order to a trained atlas model."""

import tempfile
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import cast

import numpy as np
import safetensors.torch
import torch

from antrum.alignment.cohort import Cohort, cohort_of, load_template
from antrum.imaging.face import face
from antrum.ledger.records import SnapshotCase
from antrum.submitting import Progress
from antrum.training import Aligned
from antrum_workers.atlas import steps
from antrum_workers.atlas.carried import Atlas
from antrum_workers.atlas.networks import DeepAtlas
from antrum_workers.atlas.pairs import Kept, Pairs, Scan
from antrum_workers.atlas.planner import atlas_plan
from antrum_workers.atlas.predictor import fingerprint
from antrum_workers.atlas.views import Placing
from antrum_workers.atlas.warping import folding
from antrum_workers.inference.model import Model
from antrum_workers.jobs.fitting import Fitting, trained_by
from antrum_workers.training import loop

FOLDING_PAIRS = 8


def trained_atlas(fitting: Fitting) -> tuple[Model, Aligned]:
    order, recipe, team = fitting.order, fitting.order.recipe, fitting.team
    team.tell(Progress("aligning scans"))
    cohort = cohort_of(fitting.store, order.snapshot, scaled=recipe.scaled)
    model, atlas = _starting(fitting, cohort)
    aligned = [entry for entry in fitting.snapshot.with_role("train") if entry.case.id in cohort.matrices]
    labelled = sorted((e for e in aligned if e.revisions), key=lambda e: e.case.name != cohort.template_case)
    pool = [entry for entry in aligned if not entry.revisions and atlas.registers]
    networks = cast(DeepAtlas, model.network)
    with tempfile.TemporaryDirectory(prefix="antrum-") as scratch:
        mine = team.each("preparing scans", labelled + pool[team.rank :: team.size])
        kept = [
            Kept.of(_placed(fitting, model, atlas, cohort, entry), Path(scratch, str(n)))
            for n, entry in enumerate(mine)
        ]
        pairs = Pairs(kept, model.plan, [recipe.seed, team.rank], fitting.device)
        epoch = steps.REGISTRATION_STEPS + steps.SEGMENTATION_STEPS
        budget = loop.Budget(
            recipe.minutes and 60 * recipe.minutes, recipe.steps or (recipe.epochs or 0) * epoch or None
        )
        turns = (networks.segmentation, 1.0), (networks.registration, steps.REGISTRATION_RATE)
        step = steps.Steps(networks, pairs, _weights(fitting, model, budget))
        fitting.descend("training both networks" if atlas.registers else "training", model, step, budget, turns=turns)
        folded = _finished(networks, atlas, kept, min(len(labelled), recipe.atlases), fitting.device)
    fitting.unaligned |= cohort.faults
    fitting.also_seen |= {entry.case.patient for entry in aligned}  # if only by choosing the template
    return model, Aligned(cohort.template_case, len(aligned), folded)


def _weights(fitting: Fitting, model: Model, budget: loop.Budget) -> steps.Weights:
    usual, asked = steps.WEIGHTS[model.plan.size], fitting.order.recipe.anatomy_weight
    warm_up = 0 if fitting.continued else min(usual.warm_up, budget.steps // 4 if budget.steps else usual.warm_up)
    return usual._replace(anatomy=usual.anatomy if asked is None else asked, warm_up=warm_up)


def _starting(fitting: Fitting, cohort: Cohort) -> tuple[Model, Atlas]:
    """The grid follows today's labels, so only the weights come from a parent."""
    recipe, structures = fitting.order.recipe, fitting.drawn
    torch.manual_seed(recipe.seed)
    surveyed = fitting.planned({"dimensions": 3})
    plan, grid = atlas_plan(surveyed, np.array(cohort.region), fitting.core_minutes, recipe.size, recipe.patch)
    model = Model.new(trained_by(plan, recipe), structures)
    if weights := fitting.parent_weights():
        model.borrow(safetensors.torch.load(weights))
        fitting.continued = True
    template, nothing = load_template(fitting.store, cohort.template), torch.empty(0)
    settings = recipe.scaled, grid, recipe.registers
    model.atlas = Atlas(template.grid, *settings, torch.from_numpy(template.voxels), nothing, nothing)
    fitting.team.plan = str(model.plan)
    model.network.to(fitting.device)
    return model, model.atlas


def _placed(fitting: Fitting, model: Model, atlas: Atlas, cohort: Cohort, entry: SnapshotCase) -> Scan:
    placing = Placing(atlas.grid, np.array(cohort.matrices[entry.case.id]))
    example = fitting.examples.read(entry, model.structures) if entry.revisions else None
    scan = example.scan if example else fitting.store.get_scan(entry.case.scan)
    atlas.known[fingerprint(scan)] = placing.matrix
    return Scan(placing.images(scan, face(scan, model.plan.modality)), placing.labels(example) if example else None)


@torch.no_grad()
def _finished(networks: DeepAtlas, atlas: Atlas, kept: list[Kept], count: int, device: torch.device) -> float | None:
    """Give the model its atlases, with the gaps in their labels filled. Returns the first one's folding."""
    images, labels = [], []
    for scan in (one.read(device) for one in kept[:count]):
        images.append(scan.images[1].half().cpu())
        whole = steps.completed(networks.probabilities(scan.images[:1])[0], scan.labels)
        labels.append((whole.max(0).indices * (scan.images[2] > 0)).byte().cpu())
    atlas.images, atlas.labels = torch.stack(images), torch.stack(labels)
    if not atlas.registers:
        return None
    moving = atlas.images[:1].to(device).float()
    fixed = (one.read(device).images[1:2] for one in islice(reversed(kept[1:] or kept), FOLDING_PAIRS))
    return fmean(folding(networks.displacement(moving, image)) for image in fixed)
