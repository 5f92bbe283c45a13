"""Weights from outside a job. The command puts them in the store, so that workers need no network and no other file."""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from antrum.config import SETTINGS_FILE, Settings
from antrum.errors import AntrumError, unknown
from antrum.ledger import models
from antrum.ledger.jobs import Start
from antrum.model_file import description
from antrum.recipes import ATLAS, Recipe, value_worded
from antrum.services import Services, located
from antrum.store import Store

CLASSIFIER = ("fc.", "head.", "pre_logits.", "classifier.")
"""The layers that follow an ImageNet encoder. They are most of VGG16's weights."""
FOLD_MODELS = "fold-models"
"""The store's notes, by digest, on whose voxels each model of a study has seen."""


def fetched(name_or_path: str, files: Sequence[str]) -> Path:
    """The first of `files` that a folder or a model on Hugging Face has."""
    if (path := Path(name_or_path).expanduser()).is_file():
        return path
    if path.is_dir():
        if found := next((path / file for file in files if (path / file).is_file()), None):
            return found
        raise AntrumError(f"the folder {name_or_path} holds no {files[0]}.")
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # What was downloaded once serves for good: it needs no network, and a resumed study gets the same weights.
    for file in files:
        with suppress(ValueError):
            if isinstance(cached := try_to_load_from_cache(name_or_path, file), str):
                return Path(cached)
    causes = []
    for file in files:
        try:
            return Path(hf_hub_download(name_or_path, file))
        except (OSError, ValueError) as error:
            causes.append(type(error).__name__)
    raise AntrumError(
        f"{name_or_path} is no folder, and Hugging Face gave no {files[0]} for it ({causes[0]}). "
        "Check the name, or download the model elsewhere and name its folder."
    )


def encoders(store: Store, recipes: Iterable[Recipe]) -> dict[str, str]:
    """The digests of the ImageNet encoders that these recipes start from, by `Recipe.encoder_weights`."""
    digests = {}
    for source in {source for recipe in recipes if (source := recipe.encoder_weights)}:
        with _opened(fetched(source, ["model.safetensors"])) as file:
            names = [name for name in file.keys() if not name.startswith(CLASSIFIER)]  # noqa: SIM118
            digests[source] = store.put_bytes(save({name: file.get_tensor(name) for name in names}))
    return digests


def start(services: Services, model: str | int | Path) -> Start:
    """What `--from` names. A copy of a model that this project trained is known by its content, wherever it lies."""
    with services.ledger.read() as db:
        known = models.listed(db)
    content = _outside(services, model)
    if content is None:
        if (version := services.registry.own_version(model) or 0) not in known:
            raise unknown("model version", str(version), map(str, known))
        digest = known[version].content
    else:
        digest = services.store.put_bytes(content)
    if own := [version for version in known if known[version].content == digest]:
        with services.ledger.read() as db:
            return Start(content=digest, version=own[0], **models.ancestry(db, own[0])._asdict())
    return Start(content=digest, **services.store.peek(FOLD_MODELS, digest) or {})


def _outside(services: Services, model: str | int | Path) -> bytes | None:
    path = Path(str(model)).expanduser()
    if (path / SETTINGS_FILE).is_file():
        other = Services(located(Settings.read(path / SETTINGS_FILE), path.resolve()))
        with other.ledger.read() as db:
            known = models.listed(db)
        other.ledger.close()
        if (champion := other.registry.champion()) not in known:
            raise AntrumError(f"the project in {model} has trained no model yet.")
        return other.store.get_bytes(known[champion].content)
    if path.is_file():
        with _opened(path):
            return path.read_bytes()
    if isinstance(model, str | Path) and path.suffix and not str(model).startswith("models:/") and not path.exists():
        raise AntrumError(f"there is no file or folder {model}.")
    return None if services.registry.own_version(model) else services.registry.content(model)


def _opened(path: Path) -> safe_open:
    try:
        return safe_open(path, "numpy")
    except SafetensorError:
        raise AntrumError(
            f"{path} is not a safetensors file. Antrum opens no pickled checkpoint, which can run code: "
            "save its state dict with safetensors.torch.save_file."
        ) from None


def misfit(content: bytes, recipe: Recipe, modality: str) -> str | None:
    """How a model differs from what a recipe asks of its shape, if it does. Bare weights say nothing of theirs."""
    if (about := description(content)) is None:
        return None
    has = about["plan"] | dict(about["plan"].get("asked", ()))
    other = {"network": "unet"} if has["network"] == ATLAS else {}  # only a recipe that names it goes on from one
    for name, wanted in json.loads(json.dumps({"modality": modality} | other | recipe.shape)).items():
        if has.get(name) != wanted:
            had, asked = (value_worded("none" if value is None else value) for value in (has.get(name), wanted))
            return f"its {name} is {had}, not {asked}"
    return None


def refuse_misfit(content: bytes, recipe: Recipe, modality: str) -> None:
    if differs := misfit(content, recipe, modality):
        raise AntrumError(f"the model to start from does not fit: {differs}. Change the recipe, or start from none.")
