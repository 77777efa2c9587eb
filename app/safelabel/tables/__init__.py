"""From the bytes of a file to typed columns, and back."""
