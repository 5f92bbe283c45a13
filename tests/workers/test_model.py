import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors
import torch

from antrum.errors import AntrumError
from antrum_workers.inference import model as model_file
from antrum_workers.inference.cleaning import Cleaning
from antrum_workers.inference.model import Model
from antrum_workers.inference.predictor import Predictor
from workers import toys


@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_model_comes_back_whole_from_its_bytes(dimensions):
    model, scan = toys.untrained(dimensions, mirror=(0, 2, 1, 3)), toys.head()[0]
    model.cleaning = {7: Cleaning(12.5, 3)}
    again = Model.from_bytes(model.to_bytes())
    assert (again.plan, again.structures, again.cleaning) == (model.plan, model.structures, {7: (12.5, 3, 0, 0, False)})
    assert toys.same_weights(again, model)
    np.testing.assert_array_equal(Predictor(again).segment(scan), Predictor(model).segment(scan))


def test_the_bytes_are_plain_safetensors_and_json_with_no_pickle(tmp_path):
    (tmp_path / "model").write_bytes(toys.untrained().to_bytes())
    with safetensors.safe_open(tmp_path / "model", "numpy") as file:
        assert json.loads(file.metadata()["antrum"])["structures"] == {"1": "right", "2": "left", "7": "middle"}
        assert file.get_tensor("head.bias").shape == (4,)


def test_a_model_from_a_newer_antrum_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT", model_file.FORMAT + 1)
        content = toys.untrained().to_bytes()
    with pytest.raises(AntrumError, match="Upgrade"):
        Model.from_bytes(content)


def test_continuing_with_a_new_structure_keeps_the_logits_of_the_old_ones():
    model = toys.untrained()
    grown, images = model.continued(toys.STRUCTURES | {4: "new"}), torch.randn(2, 2, 8, 8, 8)
    assert list(grown.structures) == [1, 2, 4, 7]
    torch.testing.assert_close(grown.network.eval()(images)[:, [0, 1, 2, 4]], model.network(images))


def test_mirroring_goes_on_after_a_renaming_and_stops_with_a_new_structure():
    model = toys.untrained(mirror=(0, 2, 1, 3))
    assert model.continued(toys.STRUCTURES | {7: "septum"}).plan.mirror == (0, 2, 1, 3)
    assert model.continued(toys.STRUCTURES | {4: "new"}).plan.mirror is None


def test_loading_the_predictor_loads_neither_torchs_compiler_nor_monai():
    code = "import sys, antrum_workers.inference.pyfunc; sys.exit(len({'torch._dynamo', 'monai'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
