"""Which language a reply is read in, and whether the rules can read it at all."""

import re

from formatmix.core.text import HAN, language_of
from formatmix.grading.claims import ReplyText
from formatmix.grading.task import Task
from formatmix.languages import FALLBACK
from formatmix.matching.lexicon import ALWAYS_READ, FILES
from formatmix.matching.markup import without_accents
from formatmix.matching.tokens import FUNCTION_WORDS, Token, Words

_TELLTALE = Words("telltale")
_TELLTALE_BY_LANGUAGE = {lang: frozenset(file["words"].get("telltale", "").split()) for lang, file in FILES.items()}
_WORD = re.compile(r"[^\W\d_]+")
_KANA = re.compile(r"[\u3041-\u30fa]")
_CHARACTERS_READ = 500


def language_to_read(task: Task, response: str) -> str:
    """The task's language. Where that is unknown or always read, the question's or the reply's words may add one."""
    if task.lang and task.lang not in ALWAYS_READ:
        return task.lang
    suggested = map(_suggested_language, (task.question, response))
    return next((lang for lang in suggested if lang and lang not in ALWAYS_READ), task.lang)


def _suggested_language(text: str) -> str | None:
    """The language with the most telltale words in the text. Replies are often too short for a statistical guess."""
    words = set(_WORD.findall(without_accents(text[:_CHARACTERS_READ]).lower()))
    counts = {lang: len(words & telltale) for lang, telltale in _TELLTALE_BY_LANGUAGE.items()}
    best = max(counts, key=lambda lang: (counts[lang], lang == FALLBACK))
    return best if counts[best] else None


def is_known_language(reply: ReplyText, tokens: list[Token]) -> bool:
    """Whether these words of a reply are in a language that is being read. An unknown word might mean `not`."""
    unknown = {token.key for token in tokens if token.key.isalpha() and token.key not in FUNCTION_WORDS}
    if not unknown or any(token.key in _TELLTALE for token in tokens):
        return True
    # Japanese has Han characters too, but it also has kana.
    is_chinese = HAN.search(reply.text) and not _KANA.search(reply.text)
    restates_question = reply.question.keys & _TELLTALE and len(reply.question.keys & unknown) > 1
    return bool(is_chinese or restates_question)


def unreadable_language(task: Task, reply: ReplyText) -> str | None:
    """The task's language, if it has no folder and the reply has words that may be in it."""
    if task.lang in FILES:
        return None
    # A very short word proves little: `is` and `of` are Dutch too, and `I` is Polish.
    is_known = any(key in _TELLTALE and len(key) > 2 for key in reply.keys)
    has_words = any(key.isalpha() and (len(key) > 1 or not key.isascii()) for key in reply.keys)
    if is_known or not has_words:
        return None
    if task.lang:
        return task.lang
    # The identifier is slow to load, so it runs only where the question's own words have not settled it.
    lang = _suggested_language(task.question) or language_of(task.question)
    return None if lang in FILES else lang
