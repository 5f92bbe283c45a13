"""A trained model as one file, and segmenting with it."""
