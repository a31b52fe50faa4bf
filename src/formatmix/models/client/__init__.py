"""The client for OpenAI-compatible servers: the wire format, the retry policy and the rate of requests."""
