"""A look at a table before it has a dataset."""
