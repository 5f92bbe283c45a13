"""Choosing what people should label next, as pure functions of arrays."""
