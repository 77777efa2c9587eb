"""From cells as people write them to numbers, dates and vectors."""
