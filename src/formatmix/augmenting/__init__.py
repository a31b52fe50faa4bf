"""Add the other formats of its multiple-choice questions to a team's own training file."""
