"""What the paper's methods share: exact kernels over all rows, solvers, and its model selection."""
