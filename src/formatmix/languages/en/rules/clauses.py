"""Turning the inverted clause of a question back into the order of a statement. None means uncertain."""

from collections.abc import Sequence
from itertools import pairwise

from formatmix.languages.en.rules.parsing import base_verb, before_adverbs, participle, words_of
from formatmix.languages.en.rules.words import AUXILIARIES, CLOSED, LISTS, conjugate, word


def is_predicate(tokens: Sequence[str]) -> bool:
    """Whether what follows "is" describes the answer ("used to make glass") and does not name a subject."""
    words = words_of(tokens)
    at = 0
    while words[at].adverb or words[at].text in ("most", "more", "less"):
        at += 1
    first, second = words[at], words[at + 1]
    if first.among("preposition") or first.text == "being":
        return True
    if first.noun and (second.text in ("of", "that", "") or first.text.endswith("ing")):
        return False
    describes = first.adjective or bool(first.forms & {"VBN", "VBG"})
    return describes and (second.text in CLOSED or second.among("particle", "adverb") or not _may_be_named(tokens[at:]))


def _may_be_named(tokens: Sequence[str]) -> bool:
    """Whether a participle may modify what follows: "melted rock"."""
    return len(tokens) > 1 and (word(tokens[1]).noun or word(tokens[1]).adjective) and word(tokens[0]).verb != "call"


def is_inverted(predicate: Sequence[str]) -> bool:
    """Whether a subject follows the auxiliary, as in "can plants make" but not in "can make food"."""
    auxiliary, following = words_of(predicate[:2])[:2]
    if not auxiliary.among("do", "modal") or following.text in ("not", "be", "have"):
        return False
    return auxiliary.among("do") or not (following.adverb or ("VB" in following.forms and following.usual_verb))


def is_stranded(tokens: Sequence[str]) -> bool:
    """Whether the clause ends in a preposition that awaits the answer."""
    return tokens[-1] in LISTS["preposition"] and tokens[-1] not in ("off", "inside", "outside", "around", "over")


def verb_number(predicate: Sequence[str]) -> bool | None:
    """True if the first verb is plural, False if it is singular, None if it takes any subject."""
    verb = next((word(token) for token in predicate if not word(token).adverb), word(""))
    if verb.text in ("is", "was", "has", "does") or "VBZ" in verb.forms:
        return False
    return True if verb.text in ("are", "were", "have", "do") or verb.forms == {"VB"} else None


def in_plural(predicate: Sequence[str]) -> str | None:
    """The predicate "causes tides" as "cause tides"."""
    verb = word(predicate[0])
    plural = {"is": "are", "was": "were", "has": "have"}.get(verb.text, verb.verb if "VBZ" in verb.forms else None)
    if plural is None or {"and", "or", "but", "its", "it", "itself", "a", "an"} & set(predicate):
        return None
    return " ".join([plural, *predicate[1:]])


def restore_stranded(be: str, tokens: Sequence[str]) -> str | None:
    """The words "glass mostly made of" as "glass is mostly made of"."""
    words = words_of(tokens)
    at = len(tokens) - 2
    at -= words[at].among("particle") or words[at].adverb
    if at < 1 or not ("VBN" in words[at].forms or words[at].among("governing")):
        return None
    if words[at].noun and at > 2 and words[at - 2].text in ("a", "an") and words[at - 1].adjective:
        at -= 1
    while at > 1 and (words[at - 1].adverb or words[at - 1].text in ("a", "an", "most")):
        at -= 1
    if words[at - 1].text in AUXILIARIES or words[at - 1].text in ("be", "that", "which"):
        return None
    return " ".join([*tokens[:at], be, *tokens[at:]])


def restore_verb(predicate: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """The words "does the liver make daily" as "the liver makes" and "daily"."""
    auxiliary, tokens = predicate[0], predicate[1:]
    at = base_verb(tokens)
    if at is None or "do" in tokens:
        return None
    rest = list(tokens[at + 1 :])
    if auxiliary in LISTS["modal"] or tokens[at - 1] == "not":
        start = before_adverbs(words_of(tokens), at)
        return [*tokens[:start], auxiliary, *tokens[start : at + 1]], rest
    if auxiliary != "do" and _has_second_verb(tokens[at:]):
        return None
    verb = tokens[at].rstrip(",")
    return [*tokens[:at], conjugate(verb, auxiliary) + tokens[at][len(verb) :]], rest


def _has_second_verb(tokens: Sequence[str]) -> bool:
    return any(
        (before in ("and", "or", "but") or before.endswith(","))
        and word(token).usual_verb
        and "VB" in word(token).forms
        for before, token in pairwise(tokens)
    )


def statement(predicate: Sequence[str]) -> str | None:
    """The words "was the theorem proved" as "the theorem was proved", and so for "do" and the modals."""
    if predicate[0] in LISTS["be"]:
        at = participle(predicate[1:])
        return " ".join([*predicate[1 : at + 1], predicate[0], *predicate[at + 1 :]]) if at else None
    restored = restore_verb(predicate) if is_inverted(predicate) else None
    return " ".join([*restored[0], *restored[1]]) if restored else None


def is_noun_phrase(tokens: Sequence[str]) -> bool:
    """Whether the words are a subject and no more: "the boiling point of water", but not "water used in cooling"."""
    words = words_of(tokens)
    if not tokens or words[0].adverb or words[0].among("pronoun", "preposition"):
        return False
    for before, this in pairwise(words[: len(tokens)]):
        if this.among("subordinator") or before.text in ("for", "to"):
            return True
        if this.text in AUXILIARIES or this.text in ("able", "not", "considered", "like"):
            return False
    return words[len(tokens) - 1].text not in ("called", "named", "termed", "doing")
