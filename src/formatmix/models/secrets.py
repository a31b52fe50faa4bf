"""Moved. This file goes with its last importer."""

from formatmix.core.secrets import HIDDEN, SECRET_PARAMETER, LIKE_A_KEY, hide_secrets, any_spelling, secret_fields, hide_secret_fields

__all__ = ['HIDDEN', 'LIKE_A_KEY', 'SECRET_PARAMETER', 'any_spelling', 'hide_secret_fields', 'hide_secrets', 'secret_fields']
