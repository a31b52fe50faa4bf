"""The replies that are kept on disk, and the check that a served model would still give them."""
