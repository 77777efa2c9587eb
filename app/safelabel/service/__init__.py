"""All that needs HTTP or SQL."""
