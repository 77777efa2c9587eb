"""Comparing methods on the same held-out labels. `app.audit` compares versions of a model."""
