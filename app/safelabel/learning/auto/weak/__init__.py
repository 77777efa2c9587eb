"""Supervision beyond labels: weak sources, class names and pairs."""
