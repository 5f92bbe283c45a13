"""Active learning for segmenting sinus CT."""

import os
from typing import TYPE_CHECKING, Any

from antrum.errors import AntrumError

if TYPE_CHECKING:
    from antrum.project import Project

__all__ = ["AntrumError", "Project"]

# MLflow reads this when it is imported, which any module below may cause.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


def __getattr__(name: str) -> Any:
    """Import `Project` on first use, so that array code can use `antrum.imaging.geometry` with NumPy alone."""
    if name != "Project":
        raise AttributeError(f"module 'antrum' has no attribute {name!r}")
    from antrum.project import Project

    return Project
