"""The parts of `SafeLabelClassifier`: its labels, and its rows as a matrix or as a table."""
