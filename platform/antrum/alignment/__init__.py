"""Bringing scans into the space of one template, as atlas methods need them."""
