"""Ask a model, grade its replies and store the run."""
