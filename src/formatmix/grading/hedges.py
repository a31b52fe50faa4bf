"""Tell one answer from a list of guesses, where the other guesses are not known beforehand."""

from formatmix.grading.claims import Claim, ReplyText
from formatmix.matching.lexicon import Pattern
from formatmix.matching.phrases import Text

_ASKS_SEVERAL = Pattern("<<asks_several>>")
_GUESSES = Pattern("<<guesses>>")
_RENAMES = Pattern("<<renames>>")
# `Toronto or `, `Toronto/` and `maybe Toronto, maybe ` before the answer. After a pause, `or` brings in another name.
_ANOTHER_BEFORE = Pattern(
    r"""(?:(?:[^\W_]["']?[\ ?]*|(?:,|<<alternative>>)[^,]+,\ )<<alternative>>(?:[\ "']|<<guesses>>|<<filler>>)*+
    | [^\W\d]\ ?[/|]\ ? | <<guesses>>\ ?\w+(?:\ \w+)?,\ ?<<guesses>>\ ?)\Z"""
)
# `, Calgary or Toronto`, `/Toronto`, `, or perhaps Toronto` and `, but it might be Toronto` after it.
_ANOTHER_AFTER = Pattern(
    r"""["']?(?:(?:[,、]\ ?[^\W_]++(?:\ \w++)??){1,6}?,?)?\ ?<<alternative>>(?!\ ?<<no_alternative>>)
    | \ ?[/|]\ ?(?:[^\W\d]{3}|[^\x00-\x7f]) | [,.?。]?\ ?\(?<<alternative>>\ ?<<guesses>>
    | ,\ ?(?:<<contrasts>>\ )?(?:it\ )?<<guesses>>\ ?\w+(?:\ \w+)?[.。]?\Z"""
)
# `52, 53, 54`, `between `
_LISTS = Pattern(r"<<alternative>>|,\ \d+,|\d\ \d|、")
_RANGE = Pattern(r"<<range_from>>\Z")
# What parts the entries of `1. Lima` or `Lima; Quito`, and what ends such a list.
_ENTRY_END = Pattern(r"(?m)^\d\d?[.)]\ |[,;、/?\n]|<<also>>|<<alternative>>")
_LIST_END = Pattern(r"(?<=\w\w)[.!](?=\ )|[:。(]|\n\n|<<not_after_comma>>")


def is_one_guess(reply: ReplyText, claim: Claim, *, has_rival: bool) -> bool:
    """Whether the answer stands among alternatives. `has_rival` says that the claim also holds another number."""
    before, after = reply.sentence_before(claim.start), reply.sentence_after(claim.end)
    is_guessing = _GUESSES.search(before + after) is not None
    if _RENAMES.search(before) and not is_guessing:
        return False
    if is_guessing and "、" in before[-1:] + after[:1]:
        return True
    if has_rival and (_LISTS.search(reply.lower, claim.start, claim.end) or _RANGE.search(before)):
        return True
    if _ANOTHER_BEFORE.search(before) or _ANOTHER_AFTER.match(reply.after(claim.end)):
        return True
    return _is_among_bare_words(reply, claim) or (len(reply.text) <= 300 and _is_bare_list(reply, claim, is_guessing))


def _is_among_bare_words(reply: ReplyText, claim: Claim) -> bool:
    """`Cusco Lima Quito`: other words on both sides or three on one, and no grammar between them."""
    before = reply.text[: claim.start].split()
    after = reply.text[claim.end :].rstrip(".。").split()
    others = reply.between(0, claim.start) + reply.between(claim.end, len(reply.text))
    are_bare = all(map(str.isalnum, before + after)) and all(map(reply.is_new, others))
    # A mix of names and ordinary words is a phrase, and not a list.
    has_mixed_case = len({word.islower() for word in reply.text.split()[1:]}) > 1
    # Chinese puts no spaces inside a phrase, so there two other words already make a list.
    fewest = 2 if (before and after) or not reply.text.isascii() else 3
    return are_bare and not has_mixed_case and len(before + after) >= fewest


def _is_bare_list(reply: ReplyText, claim: Claim, is_guessing: bool) -> bool:
    """Three or more short entries and little else, where the question asks for one thing."""
    *earlier, own_start = _ENTRY_END.split(_LIST_END.split(reply.lower[: claim.start])[-1])
    own_end, *later = _ENTRY_END.split(_LIST_END.split(reply.lower[claim.end :])[0])
    if len(earlier + later) < 2 or (_ASKS_SEVERAL.search(reply.question.text.lower()) and not is_guessing):
        return False
    others = [entry for entry in map(Text, earlier + later) if reply.says_more(entry.tokens)]
    short = [entry for entry in others if len(entry.tokens) <= (2 if entry.text.isascii() else 4)]
    stands_alone = is_guessing or not reply.says_more(Text(f"{own_start} {own_end}").tokens)
    # A list of guesses may open with one longer entry, such as `It could be one of these`.
    long_entries_allowed = 1 if is_guessing else 0
    return stands_alone and len(short) >= max(2, len(others) - long_entries_allowed)
