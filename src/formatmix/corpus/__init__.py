"""From items to a corpus: duplicates, splits, screening, and rewriting by rules or by a pool."""
