"""Whether a model got worse: the release gates, and the check for forgetting."""
