"""Moved. This file goes with its last importer."""

from formatmix.core.secrets import (
    HIDDEN,
    LIKE_A_KEY,
    SECRET_PARAMETER,
    any_spelling,
    hide_secret_fields,
    hide_secrets,
    secret_fields,
)

__all__ = [
    "HIDDEN",
    "LIKE_A_KEY",
    "SECRET_PARAMETER",
    "any_spelling",
    "hide_secret_fields",
    "hide_secrets",
    "secret_fields",
]
