"""Erasing rows for good, from a dataset and from all that was made of it."""
