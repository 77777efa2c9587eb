"""Evidence on a version, advice on what to label, and the report."""
