"""The default learner for scikit-learn."""
