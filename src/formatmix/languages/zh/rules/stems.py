"""Whether a Chinese item has one short answer without its options."""

import re
import unicodedata
from collections.abc import Sequence

from formatmix.core.records import Item
from formatmix.core.text import BLANK, HAN
from formatmix.languages.forms import Stem
from formatmix.languages.options import UnfitError
from formatmix.languages.screening import (
    LEANS,
    LONG_ANSWER,
    MANY_ANSWERS,
    NO_QUESTION,
    NOT_A_PHRASE,
    SEVERAL_BLANKS,
    WordTable,
    clear_distractors,
    refuse,
)

MAX_ANSWER_CHARACTERS = 10
MARKS = "。？?：:.．，, \n"

_TABLE = WordTable.of("zh")
PATTERNS = {name: re.compile(pattern) for name, pattern in _TABLE.patterns.items()}
QUESTION_WORD = re.compile(
    r"什么|哪|谁|多少|几(?![乎何内])|怎|如何|为何|何[种时处地人谓者]|是否|吗|(?<![许很众])多[大长久远高]"
)
QUANTITY = re.compile(
    r"[约≥≤<>＜＞±+\-−]?\d[\d.．,/:～~\-—×^%％ ]*[^\d，、和]{0,5}(?:[～~\-—]\d\S{0,8})?"
    r"|[一二两三四五六七八九十百千万]+[个种条次年天岁倍级类层]?"
)
_GAP = re.compile(r"_{2,}|(?<![A-Za-z\\])[(（\[【] ?_* ?[)）\]】]")
_RADICAL = re.compile(r"[\u2f00-\u2fdf]")
_SPACE_IN_HAN = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef]) +(?=[\u3000-\u9fff\uff00-\uffef_])|(?<=__) +")
_NO_PHRASE = re.compile(r"[，；;：]|,\D|\S\s+\S*[\u4e00-\u9fff]|^(?:是|为了|属于|因为|由于|一[种个])")
_QUOTED = re.compile(r"“[^“”]*”|《[^《》]*》")


def stem_of(item: Item) -> Stem:
    _TABLE.screen.check_item(item)
    text = _plain(_GAP.sub(BLANK, item.question)).lstrip("，,：:")
    text = text.replace(f"={BLANK}$", f"=${BLANK}")
    body = text.rstrip(MARKS).removesuffix(BLANK).rstrip(MARKS)
    asking = next((each for each in body.split("。") if BLANK in each), body.rpartition("。")[2])
    options = [item.gold, *clear_distractors(item)]
    claims = {option: _plain(option).rstrip("。；;.") for option in options}
    gold = claims[item.gold]
    quantity = _is_quantity(gold)
    _TABLE.screen.check_question(body, asking)
    refuse(PATTERNS["mentions_choices"], body, LEANS)
    asks = list(QUESTION_WORD.finditer(unquoted(asking)))
    if (
        body.count(BLANK) + len(asks) > 1
        or re.search("分别|依次|各[是为有]", asking)
        or re.search("[？?]", unquoted(body))
    ):
        raise UnfitError(SEVERAL_BLANKS)
    if not gold or (_NO_PHRASE.search(gold) and not gold.startswith("$")):
        raise UnfitError(NOT_A_PHRASE)
    if not (quantity and PATTERNS["limit"].search(asking)):
        refuse(PATTERNS["negated"], asking, LEANS)
    if not quantity:
        _check_term(asking, list(claims.values()), bool(asks))
    claims = {option: claim for option, claim in claims.items() if _is_quantity(claim) == quantity and claim}
    if asks:
        return Stem(f"{body}？", claims)
    if BLANK in body:
        unit = body.partition(BLANK)[2][:1] if quantity else ""
        return Stem(f"{body}。", {option: claim.removesuffix(unit) for option, claim in claims.items()})
    if quantity and not HAN.search(body) and f"，{BLANK}" in text:
        return Stem(f"{body}，{BLANK}。", claims)
    if quantity and PATTERNS["command"].search(asking):
        return Stem(f"{body}。", claims)
    if not quantity or PATTERNS["naming_end"].search(body) or PATTERNS["takes_quantity"].search(body):
        return Stem(f"{body}{BLANK}。", claims)
    raise UnfitError(NO_QUESTION)


def unquoted(text: str) -> str:
    """The text with its titles and quotations blotted out, at the same length."""
    return _QUOTED.sub(lambda found: "〇" * len(found[0]), text)


def mostly(pattern: re.Pattern[str], claims: Sequence[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(claim)) for claim in claims) > len(claims)


def are_people(claims: Sequence[str]) -> bool:
    return mostly(PATTERNS["surname"], claims) or any("·" in claim and "《" not in claim for claim in claims)


def _plain(text: str) -> str:
    """Text copied from a PDF has stray spaces, and radicals in place of the characters that look like them."""
    text = _RADICAL.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text.strip())
    return _SPACE_IN_HAN.sub("", text)


def _is_quantity(claim: str) -> bool:
    """Whether it is a number, with at most a unit, or a formula."""
    return bool(QUANTITY.fullmatch(claim) or (not HAN.search(claim) and re.search(r"[\d$\\=/]", claim)))


def _check_term(asking: str, claims: Sequence[str], asks: bool) -> None:
    gold = claims[0]
    if len(HAN.findall(gold)) > MAX_ANSWER_CHARACTERS:
        raise UnfitError(LONG_ANSWER)
    if all(map(PATTERNS["direction"].fullmatch, claims[:2])):
        return
    refuse(PATTERNS["open_ended"], asking, MANY_ANSWERS)
    if asking.endswith("属于"):
        # Any class would do, unless the options name classes of one kind.
        category = PATTERNS["category"].search(gold)
        if not category or not all(claim.endswith(category[0]) for claim in claims):
            raise UnfitError(f"{LEANS}: 属于")
    elif (
        not asks
        and BLANK not in asking
        and not (PATTERNS["naming_end"].search(asking) or PATTERNS["takes_name"].search(asking))
    ):
        raise UnfitError(MANY_ANSWERS)
    _refuse_one_of_many(asking, claims)


def _refuse_one_of_many(sentence: str, claims: Sequence[str]) -> None:
    """Refuse 属于右心房的结构是, which has one answer among the options and many without them."""
    singled = PATTERNS["singling"].search(sentence)
    found = None if singled else PATTERNS["one_of_many"].search(sentence)
    if not PATTERNS["pinning"].search(sentence) and not (
        PATTERNS["person_verb"].search(sentence) and are_people(claims)
    ):
        found = found or re.search("的[是为]$", sentence)
    # 《史记》是 could go on in any way, and so could a bare subject before a list of its qualities.
    if "、" in claims[0] and "的" not in sentence and not singled:
        found = found or re.search("[是为]$", sentence)
    if found := found or re.search("[”》他她们都]是$", sentence):
        raise UnfitError(f"{LEANS}: {found[0][-6:]}")
