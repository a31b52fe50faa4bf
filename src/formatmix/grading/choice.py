"""Read which option a reply picks."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from formatmix.core.records import LETTERS
from formatmix.grading.claims import (
    COMMITS,
    CORRECTS,
    Claim,
    Mention,
    ReplyText,
    Stance,
    at_both_ends,
    grouped,
    is_listed,
    longest,
    standing,
    values_of,
    weighed,
)
from formatmix.grading.proof import is_firm
from formatmix.grading.task import Grade, Task
from formatmix.matching.lexicon import Pattern
from formatmix.matching.phrases import phrase
from formatmix.matching.tokens import Words
from formatmix.matching.units import Quantity

# A letter or a run such as `AC`, but not that of `°C`, `U.S.`, `x-ray`, `E = mc^2` or `f(x)`.
_LETTERS = re.compile(
    r"(?<![A-Za-z0-9°^_])(?<![A-Za-z][.'-])(?:[A-Z]{1,10}|[a-z])"
    r"(?![A-Za-z0-9^_]|[.-][a-z]|\.[A-Z]\.| ?[=≈+*<]| >|\(\w|'[a-z])"
)
# What follows a label: the `) ` of `C) Shark`, the end of `C.`, or the start of the entry `C. Shark`.
_LABEL_MARK = re.compile(r"[.):\]、】]{1,2} ?| ?[-,:(—–] ?|[)\]] ?[-,:—–] ?| ")
_MARKED = re.compile(r"[.):\]、】\n]|\Z")
_ENTRY = re.compile(r"[.):\]、】] ?\S| - ")
# A label on a line of its own or in brackets, and `C. Otter` where Otter is another option.
_SET_OFF = re.compile(r"(?<=\n)[A-Z][.)\n]|(?<=\s\()[A-Z]\)")
_MISMATCH = Pattern(r"[A-Z][.):]\ (?!<<alternative>>|<<also>>)\w(?:(?!\b[A-Z][.)]\ ).)+")
_FINISHED = re.compile(r"[.!。]")
# What makes a letter a label (`option C`), or part of a name (`vitamin C`, `5 J`, `B cells`, `John F`).
_LABELLED = Pattern(r"<<label_word>>[\ (]*\Z")
_NAMED = Pattern(r"(?:<<before_name>>\ ?|\d\ |[a-z\d]\()\Z")
_NAMES = Pattern(r"\ ?<<after_name>>")
_IS_WORD = Pattern("<<word_letter>>")
_MID_SENTENCE = re.compile(r"[a-z,] \Z")
_AFTER_FIRST_NAME = re.compile(r"\w [A-Z][a-z]+ \Z")
_OPENS_LINE = Pattern(r"(?:\A|\n)(?:<<label_word>>\ ?)?[(\[【]?\Z")
_ENDS_CLAUSE = re.compile(r"""[ )\]"']*(?:[.,;!\n。]|\Z)""")
_ORDINAL_OPTION = Pattern(r"\ ?<<ordinal_option>>")
_ORDINAL = Pattern("<<ordinal>>")
_COMMON_WORDS = Words("function", "common")
_REJECTS_ALL = Pattern("<<rejects_all>>")
_UNCOMMITTED = (Stance.PLAIN, Stance.COMPUTED, Stance.DIRECT)
_LONG_REPLY = 70
_LONG_REFUSAL = 25
_CLOSING_CHARACTERS = 160


def read_choice(task: Task, reply: ReplyText) -> Grade | None:
    """The grade of the option that the reply picks, or None where it names none."""
    if (bare := reply.text.removesuffix(".")) in tuple(LETTERS[: len(task.options)]):
        return _grade(task, bare, sure=True)
    # An option's whole text before its own letter, whatever other options or letters that text holds.
    text, _, label = bare.rpartition(" ")
    for letter, option in zip(LETTERS, task.options, strict=False):
        if label == f"({letter})" and text == phrase(option).text:
            return _grade(task, letter, sure=True)
    claims = _claims(task, reply)
    picks = standing(reply, claims)
    values = values_of(picks)
    gold_is_named = task.answer in values_of(claim for claim in claims if claim.stance >= Stance.PLAIN)
    if not values:
        return None
    if picks[0].stance < Stance.DIRECT and _rejects_every_option(task, reply):
        return Grade("no_answer", False, "rejects every option")
    if len(values) > 1:
        is_one_list = len(picks) == 1 and picks[0].stance >= Stance.DIRECT
        is_mismatch = len(picks) == 1 and _MISMATCH.fullmatch(reply.text, picks[0].start, picks[0].end)
        cause = "gives the letter of one option and the text of another" if is_mismatch else "names several options"
        reason = f"{cause}: {', '.join(sorted(values))}"
        # Whichever option was meant, the reply earns nothing unless the gold one is among them.
        is_certain = not gold_is_named or (is_one_list and len(values) > 2)
        return Grade("no_answer", is_certain, reason)
    (letter,) = values
    # The result of a calculation may be an option's number by chance.
    is_certain = picks[0].stance != Stance.COMPUTED and is_firm(reply, picks[0])
    is_certain = is_certain and not _contradicts_itself(reply, claims, picks[0])
    return _grade(task, letter, sure=is_certain)


def _contradicts_itself(reply: ReplyText, claims: list[Claim], pick: Claim) -> bool:
    """Whether the reply first committed to another option, and never said that it changed its mind."""
    earlier = [claim for claim in claims if claim.stance == Stance.EXPLICIT and claim.end <= pick.start]
    if not earlier or earlier[-1].values == pick.values:
        return False
    return not CORRECTS.search(reply.lower, earlier[-1].end, pick.start)


def _rejects_every_option(task: Task, reply: ReplyText) -> bool:
    """Whether the reply says `none of these`, where that is not itself an option."""
    is_an_option = any(_REJECTS_ALL.search(phrase(option).text.lower()) for option in task.options)
    return _REJECTS_ALL.search(reply.lower) is not None and not is_an_option


def _grade(task: Task, pick: str, *, sure: bool) -> Grade:
    return Grade("correct" if pick == task.answer else "incorrect", sure, f"picks {pick}", picked=pick)


def _claims(task: Task, reply: ReplyText) -> list[Claim]:
    options = {letter: phrase(option).text.lower() for letter, option in zip(LETTERS, task.options, strict=False)}
    labels = list(_labels(reply, options))
    texts = list(_texts(task, reply))
    mentions = longest([*labels, *texts, *_ordinals(reply, len(options))])
    claims = weighed(reply, grouped(reply, mentions, _joins))
    listed = _walked_through(reply, [label for label in labels if label in mentions])
    label_starts = {label.start for label in labels}
    claims = [
        replace(claim, stance=_in_context(reply, claim, claim.start in listed, claim.start in label_starts))
        for claim in claims
    ]
    # After an opening `C.`, another option's text is part of the explanation, unless the reply commits to it.
    if claims and claims[0].start <= 1 and claims[0].start in label_starts and claims[0].stance == Stance.DIRECT:
        claims = [claim if claim.start in label_starts else _as_explanation(claim) for claim in claims]
    # Beside one option, a list of others is discussion: `A, B and D breathe air; only C has gills`.
    singles = values_of(claim for claim in claims if len(claim.values) == 1 and claim.stance >= Stance.PLAIN)
    return [
        claim
        for claim in claims
        if len(claim.values) == 1 or not singles or claim.values & singles or claim.stance not in _UNCOMMITTED
    ]


def _as_explanation(claim: Claim) -> Claim:
    return replace(claim, stance=Stance.PLAIN) if claim.stance == Stance.CONCLUDED else claim


def _in_context(reply: ReplyText, claim: Claim, is_entry: bool, is_label: bool) -> Stance:
    """The claim's stance, given the list that it is in or the working around it."""
    if is_entry and (claim.stance in _UNCOMMITTED or reply.before(claim.start).endswith(":\n")):
        return Stance.ASIDE
    if not Stance.PLAIN <= claim.stance < Stance.EXPLICIT:
        return claim.stance
    is_long = len(reply.tokens) > (_LONG_REFUSAL if reply.refuses else _LONG_REPLY)
    if is_long and is_label and reply.text[claim.start].islower():
        return Stance.ASIDE
    if is_label and _MARKED.match(reply.text, claim.start + 1) and claim.start <= 1:
        return max(claim.stance, Stance.DIRECT)
    if is_long and not _answers_long_reply(reply, claim, is_label):
        return Stance.ASIDE
    repeats_question = not is_label and reply.lower[claim.start : claim.end] in reply.question.text.lower()
    return Stance.ASIDE if repeats_question and claim.stance < Stance.DIRECT else claim.stance


def _answers_long_reply(reply: ReplyText, claim: Claim, is_label: bool) -> bool:
    """Long working is full of variables, and of numbers that happen to be options."""
    before, after = reply.sentence_before(claim.start), reply.sentence_after(claim.end)
    is_finished = _FINISHED.fullmatch(reply.text, claim.end + len(after))
    ends_reply = is_finished or claim.end == len(reply.text)
    if not is_label:
        opens_reply = len(before) == claim.start and not reply.text[claim.start].isdecimal()
        return claim.stance >= Stance.DIRECT and "=" not in after and bool(opens_reply or ends_reply)
    opens_reply = not reply.says_more(reply.tokens[: reply.index(claim.start)])
    is_near_an_end = opens_reply or len(reply.text) - claim.end < _CLOSING_CHARACTERS
    is_set_off = _LABELLED.search(before) or _SET_OFF.match(reply.text, claim.start)
    is_last_word = ends_reply and not after and (is_finished or claim.stance > Stance.PLAIN)
    return bool((is_set_off and is_near_an_end) or is_last_word)


def _labels(reply: ReplyText, options: dict[str, str]) -> Iterator[Mention]:
    """Each letter that stands for an option, with that option's text where it follows."""
    letters = options.keys() or set(LETTERS[:10])
    found = [
        Mention(*match.span(), match[0]) for match in _LETTERS.finditer(reply.text) if {*match[0].upper()} <= letters
    ]
    for start, end, written in at_both_ends(found):
        if len(written) > 1:
            is_run = all(a < b for a, b in pairwise(written)) and (start == 0 or COMMITS.search(reply.before(start)))
            if is_run and written.lower() not in options.values():
                yield from (Mention(start + i, start + i + 1, letter) for i, letter in enumerate(written))
            continue
        letter = written.upper()
        mark = _LABEL_MARK.match(reply.text, end)
        option = options.get(letter, "").rstrip(".。")
        has_text = mark and option and reply.lower.startswith(option, mark.end())
        if mark and has_text and (mark[0] != " " or _is_label(reply, start)):
            yield Mention(start, mark.end() + len(option), letter)
        elif _is_label(reply, start):
            yield Mention(start, end, letter)


def _is_label(reply: ReplyText, position: int) -> bool:
    """Whether a letter is an option's label, and not an article, a pronoun, a unit, an initial or part of a name."""
    before, letter = reply.before(position), reply.text[position]
    written_before = reply.text[max(position - 20, 0) : position]
    if letter.isupper() and _LABELLED.search(before):
        return True
    if _NAMED.search(before) or _NAMES.match(reply.lower, position + 1) or _AFTER_FIRST_NAME.search(written_before):
        return False
    if _IS_WORD.match(reply.lower, position):
        return letter == "A" and _MID_SENTENCE.search(written_before) is not None
    if letter.isupper():
        return True
    is_bracketed = before.endswith(("(", "[", "【"))
    closes = _ENDS_CLAUSE.match(reply.lower, position + 1) and reply.adds_nothing(position, position + 1)
    return bool(is_bracketed or closes or any(cue.search(before) for cue in (_OPENS_LINE, COMMITS, _LABELLED)))


def _texts(task: Task, reply: ReplyText) -> Iterator[Mention]:
    """Each place that gives an option's text."""
    options = dict(zip(LETTERS, map(phrase, task.options), strict=False))
    by_text = {option.text.rstrip(".。"): letter for letter, option in options.items()}
    if letter := by_text.get(reply.text.rstrip(".。")):
        yield Mention(0, len(reply.text), letter)
        return
    for letter, option in options.items():
        is_slight = all(token.key in _COMMON_WORDS or token.key == "1" for token in option.core)
        for start, end in reply.find(option.core):
            if not is_slight or (reply.adds_nothing(start, end) and _ENDS_CLAUSE.match(reply.text, end)):
                # Options may differ only in case, as genotypes do.
                yield Mention(start, end, by_text.get(reply.text[start:end], letter))


def _ordinals(reply: ReplyText, count: int) -> Iterator[Mention]:
    """`the second option`"""
    for token in reply.tokens:
        if isinstance(token.value, Quantity) and token.value.value in range(1, count + 1):
            noun = _ORDINAL_OPTION.match(reply.lower, token.end)
            written = reply.lower[max(token.start - 1, 0) : token.end]
            if noun and _ORDINAL.search(written):
                yield Mention(token.start, noun.end(), LETTERS[int(token.value.value) - 1])


def _joins(reply: ReplyText, claim: Claim, mention: Mention) -> bool:
    """Lists join, and so does a letter with the text after it, even another option's."""
    gap = reply.text[claim.end : mention.start]
    if claim.end - claim.start == 1 and _LABEL_MARK.fullmatch(gap) and gap.strip() not in (",", "、"):
        return mention.value in claim.values or _ENDS_CLAUSE.match(reply.text, mention.end) is not None
    return is_listed(reply, claim, mention)


def _walked_through(reply: ReplyText, labels: list[Mention]) -> set[int]:
    """Where labels head the entries of a list of options, which the reply copies or goes through."""
    heads = [
        label
        for label in labels
        if _ENTRY.match(reply.text, label.start + 1)
        and (label.end - label.start > 2 or _OPENS_LINE.search(reply.before(label.start)))
    ]
    steps = [(first, second) for first, second in pairwise(heads) if ord(second.value) == ord(first.value) + 1]
    return {label.start for step in steps for label in step}
