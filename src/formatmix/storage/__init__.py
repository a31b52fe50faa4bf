"""Folders with a manifest: how they are written, checked and opened."""
