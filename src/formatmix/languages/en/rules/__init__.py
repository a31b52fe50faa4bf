"""The rules for English."""

from formatmix.languages.en.rules.sentences import sentence_of
from formatmix.languages.en.rules.stems import stem_of

__all__ = ["sentence_of", "stem_of"]
