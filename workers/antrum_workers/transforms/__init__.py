"""Turning scans into what a network sees, and varying it."""
