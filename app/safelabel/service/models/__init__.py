"""Versions, their samples and their aliases."""
