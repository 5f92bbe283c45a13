"""Agreement between masks, as pure functions of arrays."""
