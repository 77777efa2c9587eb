"""Erasing rows and deleting datasets, with all that was made of them."""
