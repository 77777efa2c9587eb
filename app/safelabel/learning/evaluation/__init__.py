"""What is read off any method's fit: risks, cautions, thresholds, discoveries, comparisons."""

"""What held-out labels say of any method: probabilities, risks, the verdict, comparisons."""
