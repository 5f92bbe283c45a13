"""What the losses are made of, from logits and the classes that each voxel may be."""

from typing import NamedTuple

from torch import Tensor


class Voxels(NamedTuple):
    """Each is (batch, classes or 1, voxels)."""

    labelled: Tensor
    truth: Tensor
    """One-hot where the class is known exactly, and else zero."""
    likelihood: Tensor
    """The probability of all that a voxel may be."""
    surprise: Tensor
    """Its negative logarithm."""
    wrong: Tensor
    """The probability of each class that a voxel cannot be."""

    @classmethod
    def of(cls, logits: Tensor, allowed: Tensor) -> "Voxels":
        # The CPU's softmax and sums over a short class axis are several times faster with the classes outermost.
        probabilities = logits.contiguous().flatten(2).float().softmax(1)
        allowed = allowed.flatten(2).byte().float()
        choices = allowed.sum(1, keepdim=True)
        labelled, possible = choices < allowed.shape[1], probabilities * allowed
        likelihood = possible.sum(1, keepdim=True)
        surprise = -likelihood.clamp_min(1e-20).log() * labelled
        return cls(labelled, allowed * (choices == 1), likelihood, surprise, probabilities - possible)

    def mean(self, costs: Tensor) -> Tensor:
        """Over the labelled voxels, of costs that are zero on the others."""
        return costs.sum() / self.labelled.sum().clamp_min(1)

    def overlaps(self) -> tuple[Tensor, Tensor, Tensor]:
        """For each image and class, the soft counts of voxels: true, rightly found and wrongly found."""
        return self.truth.sum(2), (self.truth * self.likelihood).sum(2), self.wrong.sum(2)
