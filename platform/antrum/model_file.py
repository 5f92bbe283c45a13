"""What can be read from a model's file without torch."""

import json
from typing import Any


def description(content: bytes) -> dict[str, Any] | None:
    """What a model's file says of itself. None for bare weights."""
    # safetensors gives a file's metadata but not that of bytes: it is in the JSON after the header's length.
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return json.loads((header.get("__metadata__") or {}).get("antrum", "null"))
