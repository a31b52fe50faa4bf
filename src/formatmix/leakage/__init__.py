"""Find test items in training data, by their content."""
