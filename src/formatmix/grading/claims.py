"""How firmly a reply stands behind each answer that it names, and which of them it ends up giving."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from formatmix.matching.lexicon import Pattern
from formatmix.matching.markup import BOX_OPEN
from formatmix.matching.phrases import Text, phrase
from formatmix.matching.tokens import Token, Words


class Stance(IntEnum):
    DENIED = 0
    """`not B`, `B is wrong`"""
    ASIDE = 1
    """`unlike B`, `many would say B, but`"""
    PLAIN = 2
    """Named in a sentence that says other things too."""
    COMPUTED = 3
    """`6 × 7 = 42`"""
    DIRECT = 4
    """Alone, or in a clause that adds nothing else to the question."""
    CONCLUDED = 5
    """`so B`, `it must be B`"""
    TICKED = 6
    """The row of a table or a list that ends in a tick."""
    EXPLICIT = 7
    """`the answer is B`, `I pick B`, a box, or a correction"""


class Mention(NamedTuple):
    start: int
    end: int
    value: str


@dataclass(frozen=True, slots=True)
class Claim:
    """One mention, or a list of them such as `A, B or C`."""

    start: int
    end: int
    values: frozenset[str]
    stance: Stance = Stance.PLAIN


_GAP = r"""[\s:"'<(\[{【「《⟦]"""
LEAD = rf"(?:{_GAP}|<<filler>>){{0,9}}+\Z"
"""What may stand between a cue and the mention after it."""
_TRAIL = r"""[\ "')\]}】」》⟧]{0,4}(?:<<label_word>>\ ?)?"""

COMMITS = Pattern(rf"(?:<<commits>>|{BOX_OPEN})(?:,\ <<filler>>,)?{LEAD}")
REFUSES = Pattern("<<refuses>>")
NEGATES = Pattern(rf"<<negates>>{LEAD}")
_DENIES = Pattern(rf"(?:<<negates>>|<<denies>>|≠){LEAD}")
CONCLUDES = Pattern(rf"<<concludes>>,?(?:\ <<it_is>>)?{LEAD}")
_HAS_CONCLUSION = Pattern("<<concludes>>")
_COMPUTES = Pattern(rf"(?:<<computes>>|[=≈]){LEAD}")
_SETS_ASIDE = Pattern(rf"<<sets_aside>>(?:,\ [^,;]{{0,30}}<<consequence>>)?{LEAD}")
_ATTRIBUTES = Pattern(r"<<attributes>>(?:(?!<<contrasts>>)[^,;]){0,40}\Z")
_CONCEDES = Pattern("<<concedes>><<attributes>>")
_EXPLAINS = Pattern("<<explains>>")
_COMMITS_AFTER = Pattern(rf"{_TRAIL}<<commits_after>>")
_ENDORSES_AFTER = Pattern(rf"{_TRAIL}<<endorses_after>>")
_DENIES_AFTER = Pattern(rf"{_TRAIL}<<denies_after>>")
_NEGATES_AFTER = Pattern(rf"{_TRAIL}<<negates_after>>")
_ATTRIBUTES_AFTER = Pattern(rf"{_TRAIL}<<attributes_after>>")
# A row of a table or a list: `C - melts at -39 °C - ✅`.
_OPENS_ROW = Pattern(r"(?:\A|\n)(?:<<label_word>>\ ?)?\(?\Z")
_MARK_ENDS_ROW = Pattern(r"(?m)[^\n✓✔✅✗✘❌]*(?:(?P<tick>[✓✔✅]|\ -\ <<says_yes>>)|[✗✘❌]|\ -\ <<says_no>>)$")
_CONTRASTS = Pattern("<<contrasts>>")
CORRECTS = Pattern("<<corrects>>|<<retracts>>")
RETRACTS = Pattern("<<retracts>>")
_ASKS_NEGATIVE = Pattern("<<asks_negative>>")
_JOINS = Pattern(
    r"""(?:[\ ,/、&"'()\[\]⟦⟧]|<<alternative>>|<<also>>|<<label_word>>|<<article>>)*+
      | [\s.,;?。()]*+(?:<<alternative>>|<<guesses>>|<<also>>)
        (?:[\ ,(]|<<it>>|<<guesses>>|<<it_is>>|<<also>>|<<filler>>)*+
      | [\s.,;。]*+<<it>>\ <<guesses>>\ (?:<<filler>>\ )?"""
)
_SENTENCE_END = re.compile(r"(?<!\b[a-z])[.!?](?!\S)|[。\n;]")
_CLAUSE_END = re.compile(r"[,.;:!?\n。()—]| - ")
_CONJUNCTIONS = Words("conjunctions")
_BEFORE_ANYTHING = Words("before_anything")
_SAYING_NOTHING = Words("function", "generic")
_WINDOW = 90
_LONGEST_CLAUSE = 40
# A reply that names answers more often than this is read at both ends.
_MOST_MENTIONS = 200


class ReplyText(Text):
    """What a model said in its own words, beside the question that it was asked."""

    def __init__(self, text: str, question: str) -> None:
        super().__init__(text)
        self.lower = text.lower()
        self._question = question

    def part(self, text: str) -> "ReplyText":
        """A passage of this reply, as a reply to the same question."""
        return self if text == self.text else ReplyText(text, self._question)

    @cached_property
    def question(self) -> Text:
        return phrase(self._question)

    @cached_property
    def refuses(self) -> bool:
        return REFUSES.search(self.lower) is not None

    @cached_property
    def asks_negative(self) -> bool:
        return _ASKS_NEGATIVE.search(self.question.text.lower()) is not None

    def before(self, position: int) -> str:
        return self.lower[max(position - _WINDOW, 0) : position]

    def after(self, position: int) -> str:
        return self.lower[position : position + _WINDOW]

    def sentence_before(self, position: int) -> str:
        return str(_SENTENCE_END.split(self.before(position))[-1])

    def sentence_after(self, position: int) -> str:
        return str(_SENTENCE_END.split(self.after(position), maxsplit=1)[0])

    def is_new(self, token: Token) -> bool:
        """Whether a token says something that the question did not."""
        is_sign = not (token.value or token.key[0].isalnum() or token.key in "+<>≤≥√∞")
        return not (is_sign or token.key in _SAYING_NOTHING or token.key in self.question.keys)

    def is_given(self, token: Token) -> bool:
        """Whether a token could be the reply's answer: it is new, or it is a number that the reply puts forward."""
        if self.is_new(token):
            return True
        if not token.value:
            return False
        before = self.before(token.start)
        return len(self.tokens) == 1 or bool(COMMITS.search(before)) or before.rstrip().endswith("=")

    def says_more(self, tokens: Iterable[Token]) -> bool:
        return any(map(self.is_new, tokens))

    def repeats_question(self, start: int, end: int) -> bool:
        """Whether a span and the word before it are copied from the question."""
        first = self.index(start)
        previous = self.neighbor(first, -1) if first < len(self.tokens) else None
        if previous is None or previous.key in _BEFORE_ANYTHING or self.tokens[first].key not in self.question.keys:
            return False
        return self.lower[previous.start : end] in self.question.text.lower()

    def adds_nothing(self, start: int, end: int) -> bool:
        """Whether the clause around a span has no other word that is new."""
        first, following = self.index(start), self.index(end)
        earlier = self.tokens[max(first - _LONGEST_CLAUSE, 0) : first]
        later = self.tokens[following : following + _LONGEST_CLAUSE]
        return self._is_empty_up_to_break(earlier[::-1], start) and self._is_empty_up_to_break(later, end)

    def _is_empty_up_to_break(self, outward: list[Token], edge: int) -> bool:
        for distance, token in enumerate(outward):
            gap = (edge, token.start) if token.start >= edge else (token.end, edge)
            if _CLAUSE_END.search(self.text, *gap) or (distance and token.key in _CONJUNCTIONS):
                return True
            if self.is_new(token):
                return False
            edge = token.end if token.start >= edge else token.start
        return True


def longest(mentions: Iterable[Mention]) -> list[Mention]:
    """The mentions in order, without those inside a longer one: `carbon dioxide` does not mention `carbon`."""
    kept: list[Mention] = []
    for mention in sorted(mentions, key=lambda mention: (mention.start, -mention.end)):
        if not kept or mention.end > kept[-1].end:
            kept.append(mention)
    return at_both_ends(kept)


def at_both_ends(mentions: list[Mention]) -> list[Mention]:
    half = _MOST_MENTIONS // 2
    return mentions if len(mentions) <= _MOST_MENTIONS else mentions[:half] + mentions[-half:]


def is_listed(reply: ReplyText, claim: Claim, mention: Mention) -> bool:
    """Whether a mention goes on with the list that a claim began."""
    gap = reply.lower[claim.end : mention.start]
    if len(gap) > 30 or not _JOINS.fullmatch(gap):
        return False
    # In `B, and A is wrong` or `not A, B`, the comma parts two clauses.
    if "," in gap and len(claim.values) > 1 and not gap.strip(", ") and "," not in reply.lower[claim.start : claim.end]:
        return False
    if "," in gap and len(claim.values) == 1:
        after = reply.after(mention.end)
        before = reply.before(claim.start)
        ends_denial = not gap.strip(", ") and (_DENIES.search(before) or _SETS_ASIDE.search(before))
        return not (ends_denial or _DENIES_AFTER.match(after) or _NEGATES_AFTER.match(after))
    return True


def grouped(
    reply: ReplyText, mentions: Iterable[Mention], joins: Callable[[ReplyText, Claim, Mention], bool] = is_listed
) -> list[Claim]:
    claims: list[Claim] = []
    for mention in mentions:
        if claims and joins(reply, claims[-1], mention):
            claims[-1] = Claim(claims[-1].start, mention.end, claims[-1].values | {mention.value})
        else:
            claims.append(Claim(mention.start, mention.end, frozenset({mention.value})))
    return claims


def is_aside(reply: ReplyText, claim: Claim) -> bool:
    """Whether the claim is a supposition, or someone else's view that the reply goes on to contradict."""
    sentence, after = reply.sentence_before(claim.start), reply.after(claim.end)
    if cue := _SETS_ASIDE.search(sentence):
        # The `if` of a title that the question names supposes nothing.
        return cue[0][:8] not in reply.question.text.lower()
    if _ATTRIBUTES.search(sentence) or _ATTRIBUTES_AFTER.match(after):
        is_opposed = _CONTRASTS.search(after) or _CONCEDES.search(sentence)
        return bool(is_opposed or COMMITS.search(sentence) or reply.adds_nothing(claim.start, claim.end))
    return False


def stance(reply: ReplyText, claim: Claim) -> Stance:
    before, after = reply.before(claim.start), reply.after(claim.end)
    if _DENIES.search(before.rpartition("\n")[2]):
        return Stance.DENIED
    if is_aside(reply, claim):
        return Stance.ASIDE
    if (mark := _MARK_ENDS_ROW.match(after)) and _OPENS_ROW.search(before) and not reply.asks_negative:
        return Stance.TICKED if mark["tick"] else Stance.DENIED
    if _COMMITS_AFTER.match(after):
        return Stance.EXPLICIT if _HAS_CONCLUSION.search(reply.sentence_before(claim.start)) else Stance.CONCLUDED
    if COMMITS.search(before):
        return Stance.DENIED if _DENIES_AFTER.match(after) and "?" in after[:3] else Stance.EXPLICIT
    # Where the question asks which option is wrong, `C is wrong` answers it.
    if _DENIES_AFTER.match(after):
        return Stance.PLAIN if reply.asks_negative else Stance.DENIED
    if _NEGATES_AFTER.match(after) and not reply.asks_negative:
        return Stance.ASIDE
    if _ENDORSES_AFTER.match(after):
        return Stance.ASIDE if reply.asks_negative else Stance.CONCLUDED
    is_direct = reply.adds_nothing(claim.start, claim.end)
    if len(claim.values) > 1:
        return Stance.DIRECT if is_direct else Stance.PLAIN
    if is_direct and _HAS_CONCLUSION.search(reply.sentence_before(claim.start)):
        return Stance.CONCLUDED
    if CONCLUDES.search(before) and not after[:2].strip().isalpha():
        return Stance.CONCLUDED
    if _COMPUTES.search(before):
        return Stance.COMPUTED
    return Stance.DIRECT if is_direct else Stance.PLAIN


def weighed(reply: ReplyText, claims: Iterable[Claim]) -> list[Claim]:
    return [replace(claim, stance=stance(reply, claim)) for claim in claims]


def claims_of(reply: ReplyText, mentions: Iterable[Mention]) -> list[Claim]:
    return weighed(reply, grouped(reply, longest(mentions)))


def standing(reply: ReplyText, claims: Sequence[Claim]) -> list[Claim]:
    """The claims of the firmest stance that the reply does not take back. Of commitments, only the last."""
    live: list[Claim] = []
    for claim in claims:
        if claim.stance == Stance.DENIED and reply.adds_nothing(claim.start, claim.end):
            live = [earlier for earlier in live if not earlier.values <= claim.values]
        elif claim.stance >= Stance.PLAIN:
            if live and _corrects(reply, live[-1], claim):
                live, claim = [], replace(claim, stance=Stance.EXPLICIT)
            live.append(claim)
    if not live or RETRACTS.search(reply.after(live[-1].end)[:50]):
        return []
    top = max(claim.stance for claim in live)
    firmest = [claim for claim in live if claim.stance == top]
    if top == Stance.PLAIN:
        return [claim for claim in firmest if not _EXPLAINS.search(reply.sentence_before(claim.start))] or firmest
    # Two bare answers or two ticks are a hedge. Of two conclusions, the later one replaces the earlier.
    return firmest if top in (Stance.DIRECT, Stance.TICKED) else firmest[-1:]


def _corrects(reply: ReplyText, earlier: Claim, claim: Claim) -> bool:
    cue = CORRECTS if claim.stance > Stance.PLAIN else RETRACTS
    return cue.search(reply.lower, max(earlier.end, claim.start - 2 * _WINDOW), claim.start) is not None


def values_of(claims: Iterable[Claim]) -> frozenset[str]:
    return frozenset(value for claim in claims for value in claim.values)
