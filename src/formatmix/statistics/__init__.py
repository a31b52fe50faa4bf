"""Scores, confidence intervals and paired tests, computed from graded replies."""
