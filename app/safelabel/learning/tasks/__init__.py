"""What a target is. `task` has what the rest asks of one, and `classification` answers."""
