"""The Ray jobs behind `train`, `round`, `search` and `study`."""
