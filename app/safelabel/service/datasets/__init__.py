"""Batches, reviews and votes, and the rows that they come to."""
