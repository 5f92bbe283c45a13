"""The predictor that suits a model."""

from antrum_workers.inference.model import Model
from antrum_workers.inference.predictor import Predictor


def predictor_for(model: Model) -> Predictor:
    if model.atlas is None:
        return Predictor(model)
    from antrum_workers.atlas.predictor import AtlasPredictor  # which needs SimpleITK

    return AtlasPredictor(model, model.atlas)
