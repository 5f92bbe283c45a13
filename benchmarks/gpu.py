"""Antrum's loop and predictor beside stock MONAI with mixed precision, at 512 x 512. With torch, MONAI and einops:

PYTHONPATH=platform:workers python benchmarks/gpu.py
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from monai.inferers import SliceInferer
from monai.losses import DiceCELoss
from monai.networks.nets import DynUNet, SwinUNETR
from torch import Tensor, nn

from antrum.imaging.geometry import Geometry, Volume
from antrum_workers.inference.model import Model
from antrum_workers.inference.predictor import Predictor
from antrum_workers.losses import planned_loss
from antrum_workers.plan import Plan
from antrum_workers.training import loop
from antrum_workers.training.patches import Sampler
from antrum_workers.training.planner import make_plan
from antrum_workers.training.prepared import Prepared
from antrum_workers.training.targets import Example

STRUCTURES = {1: "bone"}
GPU_HOUR_CORE_MINUTES = 9000
INFERENCE_BATCH = 8


def shell(slices: int, size: int) -> tuple[Volume, np.ndarray]:
    """A noisy ring of bone around tissue that fills the picture, so that cropping saves nothing."""
    radius = np.hypot(*(np.indices((size, size)) - size / 2)) / size
    labels = np.broadcast_to((radius > 0.4) & (radius < 0.42), (slices, size, size)).astype(np.uint8)
    voxels = np.random.default_rng(0).normal(40, 20, labels.shape) + 900.0 * labels
    return Volume(voxels.astype(np.int16), Geometry.regular(labels.shape, (0, 0, 0), np.eye(3)[::-1] / 2)), labels


def seconds(work: Callable[[], object], times: int) -> float:
    """Of one call, after warming up."""
    marks = []
    for count in (2, times):
        for _ in range(count):
            work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        marks.append(time.perf_counter())
    return (marks[1] - marks[0]) / times


def stock(network: nn.Module, plan: Plan, scan: Volume, labels: np.ndarray, steps: int) -> tuple[float, float]:
    """Seconds a step, on a batch that is on the device already, and seconds for the scan."""
    device = next(network.parameters()).device
    loss, optimiser = DiceCELoss(to_onehot_y=True, softmax=True), torch.optim.AdamW(network.parameters())
    scaler = torch.GradScaler(device.type, enabled=device.type == "cuda")
    images = torch.randn(plan.batch, 1, *labels.shape[1:], device=device)
    targets = torch.from_numpy(labels[:1, None]).to(device).expand_as(images)

    def step() -> None:
        with torch.autocast(device.type, enabled=device.type == "cuda"):
            value = loss(network(images), targets)
        scaler.scale(value).backward()
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()

    @torch.inference_mode()
    def segment() -> np.ndarray:
        volume = torch.from_numpy(scan.voxels).to(device).float()[None, None] / 1000
        with torch.autocast(device.type, enabled=device.type == "cuda"):
            logits = SliceInferer(roi_size=labels.shape[1:], sw_batch_size=INFERENCE_BATCH)(volume, network)
        return logits.argmax(1).byte().cpu().numpy()

    training = seconds(step, steps)
    network.eval()
    return training, seconds(segment, 3)


def own(model: Model, example: Example, steps: int, device: torch.device) -> tuple[float, float]:
    """Seconds a step, with drawing and varying the patches, and seconds for the scan."""
    model.network.to(device)
    marks: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        Prepared.write(example, model.plan, Path(folder, "scan"))
        sampler = Sampler([[Prepared.read(Path(folder, "scan"))]], model.plan, 0, device)

        def step(network: nn.Module) -> Tensor:
            marks.append(time.perf_counter())
            inputs, allowed = sampler()
            return planned_loss(model.plan, network(inputs), allowed)

        loop.fit(model.network, step, loop.Budget(steps=2 * steps), model.plan.learning_rate, compiled=True)
    predictor = Predictor(model)
    return (marks[2 * steps - 1] - marks[steps - 1]) / steps, seconds(lambda: predictor.segment(example.scan), 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("size", 512), ("slices", 64), ("steps", 100), ("batch", 12)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    scan, labels = shell(given.slices, given.size)
    example = Example.of(scan, labels, np.ones_like(labels), [frozenset(), frozenset(STRUCTURES)], STRUCTURES)
    plan, swin = (
        replace(
            make_plan([example], "ct", GPU_HOUR_CORE_MINUTES, dimensions=2, network=name, size="published"),
            batch=given.batch,
        )
        for name in ("unet", "swinunetr")
    )
    strides = [1, *(list(stride) for stride in plan.strides)]
    pairs = {
        "default network, DynUNet": (
            Model.new(plan, STRUCTURES),
            DynUNet(2, 1, 2, [3] * len(strides), strides, strides[1:], plan.widths),
        ),
        "SwinUNETR": (Model.new(swin, STRUCTURES), SwinUNETR(1, 2, feature_size=swin.widths[0], spatial_dims=2)),
    }
    print(torch.cuda.get_device_name() if device.type == "cuda" else "CPU", "-", plan)
    for name, (model, theirs) in pairs.items():
        times = own(model, example, given.steps, device), stock(theirs.to(device), plan, scan, labels, given.steps)
        for what, ours, other in zip(("a step", f"{given.slices} slices"), *times, strict=True):
            print(f"{name}, {what}: {ours:.3f} s against {other:.3f} s, {other / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
