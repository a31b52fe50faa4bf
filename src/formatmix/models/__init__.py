"""Models behind one protocol: servers, local weights and Ray, all reached through a session's cache."""
