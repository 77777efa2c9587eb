"""The rows of a dataset as they now stand, on their way out."""
