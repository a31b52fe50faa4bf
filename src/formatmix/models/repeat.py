"""Moved. This file goes with its last importer."""

from formatmix.storage.commands import repeat_command

__all__ = ["repeat_command"]
