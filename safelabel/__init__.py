"""The public Python API. Everything under `app` is internal."""

from safelabel.classifier import SafeLabelClassifier

__all__ = ["SafeLabelClassifier"]
