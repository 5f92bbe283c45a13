"""Scans, masks and geometry, with one reader or writer per file format."""
