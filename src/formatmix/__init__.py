"""Measure whether a language model's knowledge survives a change of question format, and train it to."""

__version__ = "0.1.0"
