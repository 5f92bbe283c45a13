"""The loader module of a registered model: what `mlflow.pyfunc.load_model` calls. Nothing is pickled."""

import base64
import binascii
from pathlib import Path
from typing import Any

import numpy as np
import torch

from antrum.errors import AntrumError
from antrum.imaging.discovery import read_only_scan, read_scan_bytes
from antrum_workers.inference.choosing import predictor_for
from antrum_workers.inference.model import Model
from antrum_workers.inference.predictor import Predictor


class ScanModel:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        """A scan's mask: uint8 (slice, row, column) on the scan's own grid, in the structures' values.

        Args:
            data: a `Path` to a file or a DICOM series, or a file's bytes. Text, which is all that a request to a
                served model can hold, is taken as those bytes in base64 and never as a path.
        """
        if isinstance(data, Path):
            return self.predictor.segment(read_only_scan(data, self.predictor.modality))
        content = bytes(data) if isinstance(data, bytes | bytearray | memoryview) else _from_request(data)
        return self.predictor.segment(read_scan_bytes(content, self.predictor.modality))

    def get_raw_model(self) -> Predictor:
        return self.predictor


def _from_request(data: Any) -> bytes:
    try:
        return base64.b64decode(np.asarray(data, object).item(), validate=True)
    except (binascii.Error, TypeError, ValueError):
        raise AntrumError(
            "the model takes one scan: a pathlib.Path, a file's bytes, or those in base64. "
            "Text is never opened as a path."
        ) from None


def load_predictor(content: bytes) -> Predictor:
    model = Model.from_bytes(content)
    model.network.to("cuda" if torch.cuda.is_available() else "cpu")
    return predictor_for(model)


def _load_pyfunc(path: str | Path) -> ScanModel:
    return ScanModel(load_predictor(Path(path).read_bytes()))
