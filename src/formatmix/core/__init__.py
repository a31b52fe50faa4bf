"""What every stage shares: records, settings, text, errors and progress."""
