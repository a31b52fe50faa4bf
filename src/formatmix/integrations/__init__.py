"""Files for other tools, and replies that other tools collected."""
