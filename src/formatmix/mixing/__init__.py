"""What to train on: which questions go into a mix, and their targets."""
