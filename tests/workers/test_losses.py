"""What every loss must do."""

import sys

import pytest
import torch
from torch.nn.functional import binary_cross_entropy, one_hot

from antrum_workers.losses import LOSSES


@pytest.fixture(params=LOSSES)
def loss(request):
    torch.manual_seed(0)
    return LOSSES[request.param]


def labelled(*size):
    return one_hot(torch.randint(3, (2, *size)), 3).movedim(-1, 1).bool()


def slope(loss, logits, allowed):
    return torch.autograd.grad(loss(logits.requires_grad_(), allowed), logits)[0]


@pytest.mark.parametrize("size", [(8, 8), (4, 6, 8)])
def test_the_right_answer_costs_nothing_and_a_wrong_one_much(loss, device, size):
    allowed = labelled(*size).to(device)
    assert loss(20.0 * allowed, allowed).item() == pytest.approx(0, abs=1e-3)
    assert loss(20.0 * allowed.roll(1, 1), allowed) > 0.5


def test_unlabelled_voxels_add_nothing(loss):
    allowed, logits = labelled(8, 8), torch.randn(2, 3, 8, 8)
    allowed[..., 4:] = True
    torch.testing.assert_close(loss(logits, allowed), loss(logits[..., :4], allowed[..., :4]))
    assert not slope(loss, logits, allowed)[..., 4:].any()


def test_a_batch_with_no_label_costs_and_teaches_nothing(loss):
    allowed, logits = torch.ones(2, 3, 8, 8, dtype=torch.bool), torch.randn(2, 3, 8, 8)
    assert loss(logits, allowed) == 0
    assert not slope(loss, logits, allowed).any()


def test_a_partly_covered_voxel_may_be_any_structure_that_it_was_not_labelled_for(loss):
    allowed = labelled(8, 8)
    answers = [20.0 * allowed for _ in range(3)]
    allowed[..., 4:] = torch.tensor([True, False, True]).view(3, 1, 1)
    for answer, logits in zip(answers, 20 * torch.eye(3), strict=True):
        answer[..., 4:] = logits.view(3, 1, 1)
    background, ruled_out, uncovered = (loss(answer, allowed).item() for answer in answers)
    assert uncovered == pytest.approx(background, abs=1e-4)
    assert ruled_out > background + 0.1


def test_a_tiny_structure_that_is_thought_impossible_still_pulls():
    loss = LOSSES["dice_ce"]
    allowed = torch.zeros(1, 2, 200, 200, dtype=torch.bool)
    allowed[0, 1, 0, :4] = True
    allowed[0, 0] = ~allowed[0, 1]
    logits = torch.tensor([12.0, -12.0]).view(1, 2, 1, 1).repeat(1, 1, 200, 200)
    assert slope(loss, logits, allowed)[0, 1, 0, :4].sum() < -0.01


def test_extreme_half_precision_logits_give_a_finite_slope(loss):
    assert slope(loss, (1e4 * torch.randn(2, 3, 8, 8)).bfloat16(), labelled(8, 8)).isfinite().all()


FOREGROUND, TRUTH = torch.tensor([0.9, 0.6, 0.2, 0.1]), torch.tensor([True, True, False, False])
RIGHT = torch.where(TRUTH, FOREGROUND, 1 - FOREGROUND)
SOFT_DICE = 1 - (2 * 1.5 + 1) / (1.8 + 2 + 1)


def worked(name):
    logits, allowed = torch.stack([1 - FOREGROUND, FOREGROUND]).log(), torch.stack([~TRUTH, TRUTH])
    return LOSSES[name](logits[None], allowed[None]).item()


@pytest.mark.parametrize(("tversky_share", "value"), [(0.5, 0.215469), (0, 0.105739), (1, 0.325200)])
def test_the_unified_focal_loss_and_its_terms_have_their_worked_values(tversky_share, value, monkeypatch):
    monkeypatch.setattr(sys.modules["antrum_workers.losses.unified_focal"], "TVERSKY_SHARE", tversky_share)
    assert worked("unified_focal") == pytest.approx(value, abs=1e-6)


def test_the_hybrid_loss_is_soft_dice_plus_focal():
    assert worked("hybrid") == pytest.approx(SOFT_DICE - (0.25 * (1 - RIGHT) ** 2 * RIGHT.log()).mean().item())


def test_dice_bce_is_soft_dice_plus_torchs_binary_cross_entropy():
    assert worked("dice_bce") == pytest.approx(SOFT_DICE + binary_cross_entropy(FOREGROUND, TRUTH.float()).item())
