"""HTTP concerns that no single feature owns."""
