"""A trained model, and the one safetensors file that holds all of it."""

import json
from dataclasses import asdict, dataclass, field, replace

import safetensors.torch
import torch
from torch import nn

from antrum.errors import AntrumError
from antrum_workers import networks
from antrum_workers.inference.cleaning import Cleaning
from antrum_workers.plan import Plan

FORMAT = 1
NEW_CLASS_LOGIT = -4.0
"""A structure starts out rare, as in the scans, which spares the first steps from learning that."""


@dataclass
class Model:
    plan: Plan
    structures: dict[int, str]
    """By value, rising. Class 0 is the background, and the structures follow in this order."""
    network: nn.Module
    cleaning: dict[int, Cleaning] = field(default_factory=dict)
    """The post-processing of those structures that have any."""

    @classmethod
    def new(cls, plan: Plan, structures: dict[int, str]) -> "Model":
        network = networks.build(plan, 1 + len(structures))
        nn.init.constant_(network.get_parameter("head.bias")[1:], NEW_CLASS_LOGIT)
        return cls(plan, dict(sorted(structures.items())), network)

    def continued(self, structures: dict[int, str]) -> "Model":
        """A model to train on from these weights, for a project that may have gained structures since."""
        rows = [0, *(1 + sorted(structures).index(value) for value in self.structures)]
        # Nothing says what a new structure becomes in a mirror.
        mirror = self.plan.mirror if len(structures) == len(self.structures) else None
        walls = tuple((rows[number], weight) for number, weight in self.plan.walls)
        model = Model.new(replace(self.plan, mirror=mirror, walls=walls), structures)
        weights, fresh = self.network.state_dict(), model.network.state_dict()
        for name in ("head.weight", "head.bias"):
            fresh[name][rows] = weights[name].to(fresh[name].device)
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
        weights = {
            name: tensor.cpu().clone(memory_format=torch.contiguous_format)
            for name, tensor in self.network.state_dict().items()
        }
        return safetensors.torch.save(weights, {"antrum": json.dumps(about)})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Model":
        weights = safetensors.torch.load(content)
        # safetensors gives a file's metadata but not that of bytes: it is in the JSON after the header's length.
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        about = json.loads(header["__metadata__"]["antrum"])
        if about["format"] > FORMAT:
            raise AntrumError(f"this model has format {about['format']}, from a newer Antrum. Upgrade Antrum.")
        structures = {int(value): name for value, name in about["structures"].items()}
        model = cls.new(Plan.from_json(about["plan"]), structures)
        model.network.load_state_dict(weights)
        model.network.eval()
        model.cleaning = {int(value): Cleaning(**volumes) for value, volumes in about["cleaning_mm3"].items()}
        return model
