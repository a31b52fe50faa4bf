"""The rules for English: split off the last sentence, find where its answer goes, and fill the options in."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from formatmix.corpus.rules.english import fronted, in_place
from formatmix.corpus.rules.english.claims import Claim, Cloze, claims_of, fill
from formatmix.corpus.rules.english.words import AUXILIARIES, LISTS, PATTERNS, TABLE, capitalised, word
from formatmix.corpus.rules.frame import (
    LONG_ANSWER,
    NEEDS_MATERIAL,
    NO_DISTRACTOR,
    NO_SENTENCE,
    NOT_A_PHRASE,
    SEVERAL_BLANKS,
    Frame,
    Screen,
    clear_distractors,
)
from formatmix.formats import UnfitError, reveals
from formatmix.records import Item
from formatmix.text import BLANK, tidy

MAX_ANSWER_WORDS = 5

_SCREEN = Screen.model_validate(TABLE["screen"])
_GAP = re.compile(r"_{2,}(?: _+)*|(?<!\S)_(?!\S)|\( ?\)|\.{4,}")
_SENTENCE_END = re.compile(r"(?<=[\w)%\"”]{2}[.!?])(?<!\b(?:Mr|Dr|St|vs|Mt|Ms|No)\.)(?<!\b(?:Mrs|etc)\.) (?=[A-Za-z_])")
_SPACE_BEFORE_MARK = re.compile(r" (?=[,;:?]|\.(?!\d))")
# "Which of the following" is harmless where the rest of the question names one thing.
_HARMLESS_CHOICE = re.compile(
    r"(?i)(?:(?<=called )|(?<=known as )|(?<=termed ))which of (?:the following|these)(?=\W*$)"
    r"|^which of (?:the following|these)"
    r"(?= is the (?:\w+ )?(?:term|name|capital|symbol|formula|unit|author) (?:of|for) )"
)
# LaTeX, a list without its "and", or a verb with its object.
_NO_PHRASE = re.compile(r"[\\;]|^(?!.* (?:and|or) ).*[a-z], [a-z]|^\w+ing (?:the|an?|their|its|them|it) ")
_WH = ("what", "which", "who", "whom", "where", "when", "how", "why")


def frame(item: Item) -> Frame:
    stem = _HARMLESS_CHOICE.sub("what", item.question)
    _SCREEN.check(stem, item)
    options = [item.gold, *clear_distractors(item)]
    context, sentence = _split(stem)
    claims = claims_of(options, sentence)
    gold = claims[0]
    if len(gold.text.split()) > MAX_ANSWER_WORDS:
        raise UnfitError(LONG_ANSWER)
    if gold.shape == "clause" or _NO_PHRASE.search(gold.text):
        raise UnfitError(NOT_A_PHRASE)
    if PATTERNS["run_on"].search(sentence) or PATTERNS["garbled"].search(sentence):
        raise UnfitError(NO_SENTENCE)
    reason = NO_SENTENCE
    for question, cloze in _readings(sentence, gold):
        if (_is_disguised_adjective(claims) and not cloze.modifies) or not (filled := fill(cloze, claims)):
            continue
        blanked, statements = filled
        fitting = {
            option: _finish(context, statement, ".")
            for option, claim, statement in zip(options, claims, statements, strict=True)
            if statement and (claim is gold or not reveals(sentence, claim.text))
        }
        if len(fitting) > 1:
            return Frame(_finish(context, question, "?"), _finish(context, blanked, "."), fitting)
        reason = NO_DISTRACTOR
    raise UnfitError(reason)


def _is_disguised_adjective(claims: list[Claim]) -> bool:
    """Whether the gold word passes for a noun though its rivals are adjectives: "carotid", "coronary", "renal"."""
    gold, *rivals = claims
    adjectives = sum(rival.shape == "adjective" for rival in rivals)
    return gold.shape == "noun" and " " not in gold.text and not gold.plural and 2 * adjectives > len(rivals)


def _split(stem: str) -> tuple[str, str]:
    """The sentences that lead up to the question, and the question without its last mark."""
    stem = _SPACE_BEFORE_MARK.sub("", _GAP.sub(BLANK, tidy(stem)))
    *context, sentence = _SENTENCE_END.split(stem)
    if stem.count(BLANK) > 1 or any(each.endswith("?") for each in context):
        raise UnfitError(SEVERAL_BLANKS)
    if context and stem[0].islower() and sentence[0].islower():
        raise UnfitError(f"{NEEDS_MATERIAL}: it begins in the middle of a sentence")
    sentence = sentence.rstrip("?.:… ")
    unpaired = sentence.count("(") != sentence.count(")") or sentence.count('"') % 2
    if not sentence or unpaired or BLANK in "".join(context) or "?" in sentence or ";" in sentence:
        raise UnfitError(NO_SENTENCE)
    return " ".join(map(capitalised, context)), sentence


def _finish(context: str, sentence: str, mark: str) -> str:
    return f"{context} {capitalised(_SPACE_BEFORE_MARK.sub('', tidy(sentence)))}{mark}".lstrip()


def _readings(sentence: str, gold: Claim) -> Iterator[tuple[str, Cloze]]:
    """Pairs of an open question and its sentence with a blank, the best first."""
    tokens = sentence.split()
    asking = [at for at in range(len(tokens)) if _asks(tokens, at)]
    if BLANK in sentence:
        before, _, after = sentence.partition(BLANK)
        attached = before[-1:].strip() or (after[:1] not in " ,")
        if not asking and not attached and (reading := in_place.with_blank(before.strip(), after.strip())):
            yield reading
    elif len(asking) > 1:
        raise UnfitError(SEVERAL_BLANKS)
    elif asking:
        yield from ((sentence, cloze) for cloze in _wh_clozes(tokens, asking[0], gold))
    elif not _hides_question(tokens):
        lead = " ".join(tokens[:-1]) if tokens[-1] in ("this", "these") else sentence
        if not word(tokens[0]).among("be", "do", "modal", "command") and (reading := in_place.with_blank(lead, "")):
            yield reading


def _hides_question(tokens: list[str]) -> bool:
    """Whether a wh-word that was taken to begin a clause may ask after all: "In a lab which tool should be used"."""
    return any(
        token in ("what", "how", "why") or (token == "which" and word(following).noun and not word(following).only_verb)
        for token, following in pairwise(tokens)
    )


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


def _wh_clozes(tokens: list[str], at: int, gold: Claim) -> Iterator[Cloze]:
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
