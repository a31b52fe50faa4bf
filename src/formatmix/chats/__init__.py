"""Conversations as users keep them for training: their layouts, their files, and the exam questions in them."""
