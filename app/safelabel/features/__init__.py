"""From typed columns to the blocks of numbers that a learner takes."""
