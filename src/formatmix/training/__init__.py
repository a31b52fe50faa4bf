"""Training mixes and the trainer."""
