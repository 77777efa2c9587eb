"""Predictions, their log, and drift."""
