"""An English stem as a question and a sentence: find where its answer goes, and fill the options in."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from formatmix.core.text import BLANK, tidy
from formatmix.languages.en.rules import fronted, in_place
from formatmix.languages.en.rules.claims import Cloze, Filler, fill
from formatmix.languages.en.rules.stems import split_sentences
from formatmix.languages.en.rules.words import AUXILIARIES, LISTS, PATTERNS, capitalised, word
from formatmix.languages.forms import Forms, Stem, worded
from formatmix.languages.options import reveals

_LONGEST_STEM = 600
_LONGEST_SENTENCE = 30
"""In words. A longer one is too hard to follow once it is turned around."""
_SPACE_BEFORE_MARK = re.compile(r" (?=[,;:?]|\.(?!\d))")
# Marks after which a parse is in doubt: a second sentence, a second clause, a formula.
_UNPARSED = re.compile(r"[?;\\=]|\.\s")
_WH = ("what", "which", "who", "whom", "where", "when", "how", "why")


def sentence_of(stem: Stem) -> Forms | None:
    if len(stem.text) > _LONGEST_STEM or "\n" in stem.text:
        return None
    *before, last = split_sentences(_SPACE_BEFORE_MARK.sub("", tidy(stem.text)))
    context, sentence = "".join(f"{each} " for each in before), last.rstrip("?.:… ")
    gold, *_ = claims = [Filler.of(claim) for claim in stem.claims.values()]
    if BLANK in context or "?" in context or gold.shape == "clause" or not _is_plain(sentence) or "\\" in gold.text:
        return None
    for question, cloze in _readings(sentence, gold):
        if (_is_disguised_adjective(claims) and not cloze.modifies) or not (filled := fill(cloze, claims)):
            continue
        blanked, statements = filled
        fitting = {
            option: worded("en", context, _finish(statement, "."))
            for option, claim, statement in zip(stem.claims, claims, statements, strict=True)
            if statement and (claim is gold or not reveals(sentence, claim.text))
        }
        if len(fitting) > 1:
            return Forms(context + _finish(question, "?"), context + _finish(blanked, "."), fitting)
    return None


def _is_plain(sentence: str) -> bool:
    paired = sentence.count("(") == sentence.count(")") and not sentence.count('"') % 2
    slips = any(pattern.search(sentence) for pattern in (_UNPARSED, PATTERNS["run_on"], PATTERNS["garbled"]))
    return 0 < len(sentence.split()) <= _LONGEST_SENTENCE and paired and not slips


def _is_disguised_adjective(claims: list[Filler]) -> bool:
    """Whether the gold word passes for a noun though its rivals are adjectives: "carotid", "coronary", "renal"."""
    gold, *rivals = claims
    adjectives = sum(rival.shape == "adjective" for rival in rivals)
    return gold.shape == "noun" and " " not in gold.text and not gold.plural and 2 * adjectives > len(rivals)


def _finish(sentence: str, mark: str) -> str:
    return capitalised(_SPACE_BEFORE_MARK.sub("", tidy(sentence))) + mark


def _readings(sentence: str, gold: Filler) -> Iterator[tuple[str, Cloze]]:
    """Pairs of an open question and its sentence with a blank, the best first."""
    tokens = sentence.split()
    asking = [at for at in range(len(tokens)) if _asks(tokens, at)]
    if BLANK in sentence:
        before, _, after = sentence.partition(BLANK)
        attached = before[-1:].strip() or (after[:1] not in " ,")
        # A name after a preposition may be a person's, and "what" cannot ask for a person.
        person = (
            gold.is_name
            and word(before.strip().rpartition(" ")[2]).among("preposition")
            and not before.endswith(" as ")
        )
        if (
            not asking
            and not attached
            and not person
            and (reading := in_place.with_blank(before.strip(), after.strip()))
        ):
            yield reading
    elif len(asking) == 1:
        yield from ((sentence, cloze) for cloze in _wh_clozes(tokens, asking[0], gold))


def _asks(tokens: list[str], at: int) -> bool:
    """Whether the word asks, and does not begin a clause as in "the layer in which we live" or "what is called"."""
    this = word(tokens[at]).text
    if this not in _WH:
        return False
    following = [word(token) for token in tokens[at + 1 : at + 4]] or [word("")]
    opens = _clause_start(tokens, at) is not None
    if this == "what":
        said = " ".join(each.text for each in following)
        return opens or not re.match(
            r"(?:is|are) (?:\w+ )?(?:called|known|termed|referred)|(?:we|you|they|it|the|an?) ", said
        )
    if this == "which":
        others = any(word(token).text == "what" for token in tokens)
        if at == 0 or (at == 1 and opens):
            return True
        last = opens or not any(word(token).text in AUXILIARIES or word(token).only_verb for token in tokens[at + 1 :])
        return not others and last and following[0].text not in AUXILIARIES and not _is_relative(tokens, at)
    if this in ("when", "where"):
        return opens and (following[0].text in AUXILIARIES or (this == "where" and following[0].text == "in"))
    return at == 0 or (opens and this != "who") or (this == "how" and following[0].text in ("many", "much"))


def _is_relative(tokens: list[str], at: int) -> bool:
    if at == len(tokens) - 1 or any(word(token).text in _WH for token in tokens[:2]):
        return True
    following = word(tokens[at + 1])
    return not (following.noun or following.adjective) or following.only_verb or following.adverb


def _clause_start(tokens: list[str], at: int) -> int | None:
    """Where the question proper begins, if the wh-word or its preposition stands first or after a comma."""
    for start in (at, at - 1):
        first = start == 0 or (start > 0 and tokens[start - 1].endswith((",", ":")))
        if first and (start == at or tokens[start].lower() in LISTS["preposition"]):
            return start
    return None


def _wh_clozes(tokens: list[str], at: int, gold: Filler) -> Iterator[Cloze]:
    start = _clause_start(tokens, at)
    if start is not None:
        if not start or _is_adverbial(tokens[:start]):
            lead = " ".join(tokens[:start])
            for cloze in fronted.clozes(tokens[start:], gold):
                yield replace(cloze, text=f"{lead} {cloze.text}".lstrip())
    elif word(tokens[at]).text in ("what", "which") and tokens[at][0].isalpha():
        after = tokens[at + 1 :]
        if tokens[at].endswith(","):
            after = [",", *after]
        yield from in_place.with_wh(tokens[:at], after, gold)
    elif tokens[at : at + 2] == ["how", "many"] and tokens[at + 2 :] and not set(tokens[at:]) & AUXILIARIES:
        text = " ".join([*tokens[:at], BLANK, *tokens[at + 2 :]])
        if gold.text not in ("one", "1") and gold.text.isalnum():
            yield Cloze(text, ("number",), modifies=word(tokens[at + 2]).text)


def _is_adverbial(lead: list[str]) -> bool:
    """Whether the words before the question can as well stand before a statement: "In plants," or "When ice melts,"."""
    first = word(lead[0])
    opens = (
        first.among("preposition", "subordinator")
        or (first.adverb and len(lead) < 3)
        or first.text in ("according", "other", "due")
    )
    spliced = any(before.endswith(",") and word(token).among("pronoun") for before, token in pairwise(lead))
    return opens and lead[-1].endswith(",") and not spliced
