"""Whether two texts or numbers say the same."""
