"""Requests to train, and the queue that carries them to workers."""
