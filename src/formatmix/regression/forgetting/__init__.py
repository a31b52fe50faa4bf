"""The guard: how a tuned model differs from its base on ordinary prompts."""
