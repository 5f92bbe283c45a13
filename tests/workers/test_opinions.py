from dataclasses import replace

import numpy as np
import pytest
import torch

from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry, Volume
from antrum.selection.tiles import Tiling
from antrum_workers.inference.model import Model
from antrum_workers.inference.opinions import Opinions, _Varied
from antrum_workers.inference.predictor import Predictor
from antrum_workers.networks import NETWORKS
from antrum_workers.training.planner import make_plan
from workers.toys import STRUCTURES, example, fitted, head, untrained


def measured(model, needs, scan, teacher=None):
    tiling = Tiling(scan.geometry, Box.whole(scan.geometry.shape), [0, 1, 2], "slice", 0)
    return Opinions(model, needs, teacher).of(scan, tiling)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_doubt_by_class_lies_where_the_class_does_however_the_scan_is_stored(tmp_path, dimensions):
    model, scan = fitted(tmp_path, dimensions, 60), head(5)[0]
    stored = scan.voxels.transpose(2, 0, 1)[::-1]
    turned = Volume(stored, Geometry.regular(stored.shape, (0, 0, 0), [[-1, 0, 0], [0, 0, 1], [0, 1, 0]]))
    own, other = (measured(model, "class_doubt", volume)[2] for volume in (scan, turned))
    sagittal = own.class_doubt[own.plane == 2]
    assert sagittal[:, 0].argmax() < 15 < sagittal[:, 2].argmax() < 25 < sagittal[:, 1].argmax()
    assert (own.class_doubt.sum(1) <= 1.05 * own.doubt + 0.2).all()
    np.testing.assert_allclose(other.class_doubt[other.plane == 2][::-1], sagittal, atol=1e-3)


@pytest.mark.parametrize(("dimensions", "plane"), [(2, 0), (2, 2), (3, 0), (3, 2)])
def test_a_varied_view_comes_back_to_the_scans_own_voxels_and_sides(dimensions, plane):
    """The network here looks at one voxel and its side, so no shift or mirror may change its answer."""

    class BySide(torch.nn.Conv2d if dimensions == 2 else torch.nn.Conv3d):
        def forward(self, inputs):
            dark, side = -inputs[:, (inputs.shape[1] - 2) // 2], inputs[:, -1]
            return torch.stack([0 * dark + 1, dark - side / 9, dark + side / 9, -dark], 1)

    model = untrained(dimensions, plane=plane, mirror=(0, 2, 1, 3))
    model, scan = replace(model, network=BySide(1, 1, 1)), head()[0]
    labels = Predictor(model).segment(scan)
    assert {*labels.flat} == {0, 1, 2, 7}
    np.testing.assert_array_equal(_Varied(model, 3, 1, True).segment(scan), labels)


def test_a_model_disagrees_with_another_and_not_with_itself():
    scan, model = head()[0], untrained()
    assert not measured(model, "teacher", scan, model)[2].disagreement.any()
    assert measured(model, "teacher", scan, untrained(2))[2].disagreement.any()


@pytest.mark.parametrize("network", NETWORKS)
def test_every_network_gives_features_and_the_same_mask_with_them(network):
    scan, labels = head(shape=(4, 28, 40))
    model = Model.new(make_plan([example(scan, labels)], "ct", 1, dimensions=2, network=network), STRUCTURES)
    torch.nn.init.zeros_(model.network.get_parameter("head.bias"))
    found, _, measures = measured(model, "features", scan)
    np.testing.assert_array_equal(found, Predictor(model).segment(scan))
    assert np.isfinite(measures.features).all()
    assert measures.features.std(0).any()
