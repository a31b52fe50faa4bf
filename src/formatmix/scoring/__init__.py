"""Which formats of which items a model solved. It lies below `storage`, whose tables show that too."""
