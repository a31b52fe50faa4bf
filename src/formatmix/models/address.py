"""Moved. This file goes with its last importer."""

from formatmix.core.address import SERVED_MODEL, Address, public_name

__all__ = ["SERVED_MODEL", "Address", "public_name"]
