"""Antrum beside its baselines. See docs/performance.md."""
