"""`train --from`."""

import shutil

import pytest
import safetensors.torch
import torch

from antrum import Project
from antrum.errors import AntrumError
from antrum_workers.inference.model import Model
from workers import toys

pytestmark = pytest.mark.usefixtures("no_ray")


def model_of(project, version):
    return Model.from_bytes(project.registry.content(version))


def test_another_projects_model_is_of_unknown_ancestry_and_so_are_its_descendants(trained, _imported, tmp_path):
    other = Project(shutil.copytree(_imported, tmp_path / "other"))
    (recipe := tmp_path / "still.yaml").write_text("learning_rate: 1e-9")
    outcome = other.train(steps=1, start=trained.folder, recipe=recipe)
    assert (outcome.parent, outcome.unknown_ancestry) == (None, True)
    torch.testing.assert_close(*(model_of(project, 1).network.head.weight for project in (other, trained)))
    assert other.round(steps=2).unknown_ancestry
    assert not other.train(steps=1).unknown_ancestry
    assert [model.unknown_ancestry for model in other.status().models] == [True, True, False]
    assert other.evaluate(2).unknown_ancestry
    with other.registry.client() as client:
        assert client.get_model_version(other.settings.name, "2").tags["antrum.ancestry"] == "unknown"


def test_a_copy_of_the_projects_own_model_is_known(trained, tmp_path):
    (file := tmp_path / "copy.safetensors").write_bytes(trained.registry.content(1))
    outcome = trained.train(steps=1, start=file)
    assert (outcome.parent, outcome.unknown_ancestry) == (1, False)
    with pytest.raises(AntrumError, match="its dimensions is 3, not 2"):
        trained.train(steps=1, start=1, recipe="slices")


def test_bare_weights_fill_the_recipes_network_or_are_refused(trained, tmp_path):
    weights = {f"module.{name}": w.contiguous() for name, w in model_of(trained, 1).network.state_dict().items()}
    safetensors.torch.save_file(weights, file := tmp_path / "bare.safetensors")
    assert trained.train(steps=1, start=file).unknown_ancestry
    with pytest.raises(AntrumError, match=r"fill \d+% of the network"):
        trained.train(steps=1, start=file, recipe="slices")


def test_a_pickled_checkpoint_is_never_opened(imported, tmp_path):
    torch.save({"weight": torch.ones(1)}, file := tmp_path / "checkpoint.pth")
    with pytest.raises(AntrumError, match="no pickled checkpoint"):
        imported.train(start=file)
    with pytest.raises(AntrumError, match="no file or folder"):
        imported.train(start=tmp_path / "missing.safetensors")


def test_another_projects_structures_are_matched_by_name():
    model = toys.untrained(mirror=(0, 2, 1, 3))
    adapted = model.adapted({1: "Middle", 2: "new"})
    assert adapted.network.head.weight[:2].equal(model.network.head.weight[[0, 3]])
    assert adapted.plan.mirror is None
