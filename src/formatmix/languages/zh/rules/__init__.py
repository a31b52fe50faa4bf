"""The rules for Chinese."""

from formatmix.languages.zh.rules.sentences import sentence_of
from formatmix.languages.zh.rules.stems import stem_of

__all__ = ["sentence_of", "stem_of"]
