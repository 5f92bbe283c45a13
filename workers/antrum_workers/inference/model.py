"""A trained model, and the one safetensors file that holds all of it."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace

import safetensors.torch
import torch
from torch import Tensor, nn

from antrum.errors import AntrumError
from antrum.model_file import description
from antrum_workers import networks
from antrum_workers.atlas.carried import Atlas
from antrum_workers.inference.cleaning import Cleaning
from antrum_workers.plan import Plan

FORMAT = 1
NEW_CLASS_LOGIT = -4.0
"""A structure starts out rare, as in the scans, which spares the first steps from learning that."""
LEAST_BORROWED = 0.2
"""Of a network's weights. SwinUNETR's encoder, which is often published alone, is about a quarter."""


@dataclass
class Model:
    plan: Plan
    structures: dict[int, str]
    """By value, rising. Class 0 is the background, and the structures follow in this order."""
    network: nn.Module
    cleaning: dict[int, Cleaning] = field(default_factory=dict)
    """The post-processing of those structures that have any."""
    atlas: Atlas | None = None

    @classmethod
    def new(cls, plan: Plan, structures: dict[int, str]) -> "Model":
        network = networks.build(plan, 1 + len(structures))
        if plan.network in networks.NETWORKS:
            nn.init.constant_(network.get_parameter("head.bias")[1:], NEW_CLASS_LOGIT)
        return cls(plan, dict(sorted(structures.items())), network)

    def continued(self, structures: dict[int, str]) -> "Model":
        """A model to train on from these weights, for a project that may have gained structures since."""
        return self._with_head(structures, {value: value for value in self.structures})

    def adapted(self, structures: dict[int, str]) -> "Model":
        """The same for another project, whose structures are this model's only where they have its names."""
        values = {name.casefold(): value for value, name in structures.items()}
        return self._with_head(
            structures, {own: values[n.casefold()] for own, n in self.structures.items() if n.casefold() in values}
        )

    def borrow(self, weights: Mapping[str, Tensor]) -> None:
        """Take every tensor that has a name and a shape of this network's."""
        own = self.network.state_dict()
        given = {
            re.sub(r"^((module|_orig_mod|model|network)\.)+", "", name): tensor for name, tensor in weights.items()
        }
        fitting = {name: given[name] for name in own if name in given and given[name].shape == own[name].shape}
        if (share := sum(map(Tensor.numel, fitting.values())) / sum(map(Tensor.numel, own.values()))) < LEAST_BORROWED:
            raise AntrumError(
                f"those weights fill {share:.0%} of the network ({self.plan}). Give a recipe with their network, "
                "size and dimensions."
            )
        self.network.load_state_dict(fitting, strict=False)

    def _with_head(self, structures: dict[int, str], becomes: dict[int, int]) -> "Model":
        """`becomes` gives the new value of each structure that is kept."""
        rows = {0: 0} | {1 + [*self.structures].index(a): 1 + sorted(structures).index(b) for a, b in becomes.items()}
        # Nothing says what a new structure becomes in a mirror.
        mirror = (
            self.plan.mirror
            if [*rows] == [*rows.values()] and len(rows) == 1 + len(structures) == 1 + len(self.structures)
            else None
        )
        walls = tuple((rows[number], weight) for number, weight in self.plan.walls if number in rows)
        model = Model.new(replace(self.plan, mirror=mirror, walls=walls), structures)
        weights, fresh = self.network.state_dict(), model.network.state_dict()
        for name in ("head.weight", "head.bias"):
            fresh[name][[*rows.values()]] = weights[name][[*rows]].to(fresh[name].device)
            weights[name] = fresh[name]
        model.network.load_state_dict(weights)
        return model

    def to_bytes(self) -> bytes:
        about = {
            "format": FORMAT,
            "plan": asdict(self.plan),
            "structures": self.structures,
            "cleaning_mm3": {value: cleaning._asdict() for value, cleaning in self.cleaning.items()},
        }
        tensors = self.network.state_dict()
        if self.atlas:
            about["atlas"], tensors = self.atlas.about(), tensors | self.atlas.tensors()
        weights = {name: tensor.cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()}
        return safetensors.torch.save(weights, {"antrum": json.dumps(about)})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Model":
        try:
            weights = safetensors.torch.load(content)
        except safetensors.SafetensorError:
            raise AntrumError("this model's file is damaged, or is not a safetensors file.") from None
        if (about := description(content)) is None:
            raise AntrumError("this file holds bare weights, and no model of Antrum's. `train --from` takes such.")
        if about["format"] > FORMAT:
            raise AntrumError(f"this model has format {about['format']}, from a newer Antrum. Upgrade Antrum.")
        structures = {int(value): name for value, name in about["structures"].items()}
        model = cls.new(Plan.from_json(about["plan"]), structures)
        if "atlas" in about:
            model.atlas = Atlas.taken_from(about["atlas"], weights)
        model.network.load_state_dict(weights)
        model.network.eval()
        model.cleaning = {int(value): Cleaning(**volumes) for value, volumes in about["cleaning_mm3"].items()}
        return model
