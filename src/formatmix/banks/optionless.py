"""Records with an answer and no options: true/false statements, and questions with a written answer.

A multiple-choice file whose option columns were not recognised looks the same, so its signs are looked for first.
"""

import re
from collections import Counter
from collections.abc import Sequence

from formatmix.banks.answers import names_letters, small_number
from formatmix.banks.columns import listing, series_in
from formatmix.banks.options import BankOptions, parsed
from formatmix.banks.raw import RawItem
from formatmix.banks.words import answer_words
from formatmix.core.text import fold

TRUE_FALSE = ("True", "False")

# Each word's place in TRUE_FALSE.
_TRUTHS = dict.fromkeys(answer_words("true"), 0) | dict.fromkeys(answer_words("false"), 1)
_PERHAPS_TRUTHS = dict.fromkeys(answer_words("perhaps_true"), 0) | dict.fromkeys(answer_words("perhaps_false"), 1)
_NEARLY_ALL = 0.8
# GSM8K ends each worked solution with "#### 72".
_FINAL_ANSWER = re.compile(r"####[ \t]*([^\n#]+)\Z")
_NUMBERED_OPTION = re.compile(r"(?<!\S)\(?[0-9][.)]\s|[①-⑨]")
_ADVICE = "Name them with --option-columns or --distractor-columns or, if there are none, pass --answer-as text"


def settle_optionless(records: Sequence[RawItem], *, others: int, forced: bool, indexed: bool) -> None:
    """Give each record its options, which are True and False or the answer alone, or else a fault.

    `others` of the table's records have options, and `indexed` says that their answers are numbers. `forced` says that
    the user vouches for the answers being texts.
    """
    bits = {"1": 0, "0": 1} if not others and {record.answer for record in records} == {("0",), ("1",)} else {}
    words = _TRUTHS | _PERHAPS_TRUTHS | bits
    truths = [_truth(record, words) for record in records]
    true_false = sum(truth is not None for truth in truths) >= _NEARLY_ALL * len(records)
    doubt = "" if forced or others else _sign_of_options(records, true_false)
    for record, truth in zip(records, truths, strict=True):
        truth = truth if true_false else _truth(record, _TRUTHS)
        if not record.answer:
            record.fault = "the answer is empty"
        elif doubt or (record.columns.is_generic and not forced):
            record.fault = _no_options(record, doubt or "columns so named can hold any task")
        elif truth is not None:
            record.options = BankOptions(TRUE_FALSE, right=(truth,))
        elif not forced and others and _lost_its_options(record, outnumbered=others >= len(records), indexed=indexed):
            record.fault = _no_options(record, "other records have them")
        elif not forced and true_false:
            record.fault = "the answer is neither true nor false, as the other records' are"
        else:
            _take_written_answer(record)


def _truth(record: RawItem, words: dict[str, int]) -> int | None:
    return words.get(fold(record.answer[0]).rstrip(".。")) if len(record.answer) == 1 else None


def _number(record: RawItem) -> int | None:
    return small_number(record.answer[0]) if record.answer else None


def _no_options(record: RawItem, reason: str) -> str:
    where = f"lettered in the question or in the columns {listing(record.columns.names)}"
    return f"no options, {where}, and {reason}. {_ADVICE}"


def _lost_its_options(record: RawItem, *, outnumbered: bool, indexed: bool) -> bool:
    """Where options stand inside the questions, a question in which none were found is more likely misread."""
    points = names_letters(record.answer) or (indexed and _number(record) is not None)
    return points or (outnumbered and not (record.columns.options or record.columns.distractors))


def _take_written_answer(record: RawItem) -> None:
    gold, *aliases = record.answer
    if final := _FINAL_ANSWER.search(gold):
        gold = final[1].strip()
    record.options = BankOptions((gold,), right=(0,))
    wordings = dict.fromkeys([*aliases, *(record.details.get("aliases") or ())])
    record.details["aliases"] = tuple(wording for wording in wordings if wording != gold) or None


def _sign_of_options(records: Sequence[RawItem], true_false: bool) -> str:
    """Why the table seems to be multiple choice after all, if it does."""
    records = [record for record in records if record.answer]
    if not records:
        return ""
    candidates = [_candidates(record) for record in records]
    pairs = list(zip(records, candidates, strict=True))
    # Without any candidate, only a long run of small numbers shows an index.
    fewest = 5 if len(records) >= 8 and not true_false else 0
    if sum(_may_be_index(record, max(fewest, len(cells))) for record, cells in pairs) >= _NEARLY_ALL * len(records):
        return "the answers look like options' numbers"
    if true_false:
        return ""
    if 2 * sum(names_letters(record.answer) for record in records) > len(records):
        return "the answers look like options' letters"
    holders = [name for record, cells in pairs for name, text in cells if fold(text) == fold(record.answer[0])]
    in_list = any(Counter(name for name, _ in candidates[0])[name] > 1 for name in holders)
    if 2 * len(holders) > len(records) and (in_list or len(set(holders)) > 1):
        return f"the answers also stand in {listing(list(dict.fromkeys(holders)))}"
    if series := series_in(list(dict.fromkeys(name for name, _ in candidates[0]))):
        return f"{listing(max(series, key=len))} look like options"
    sizes = {len(set(record.answer)) for record in records}
    if len(records) > 1 and len(sizes) == 1 and min(sizes) > 2 and "answers" in records[0].answers:
        return "the answers look like lists of options with none marked as right"
    if len(records) > 2 and len({record.answer for record in records}) == 1:
        return "every record has the same answer, as where a test split's answers are withheld"
    return ""


def _candidates(record: RawItem) -> list[tuple[str, str]]:
    """The unused values that could be options, each with its column's name."""
    found = []
    for name, cell in record.unused.items():
        value = parsed(cell)
        if isinstance(value, str):
            value = re.split(r"[|;；\n]", value)
        members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
        found += [
            (name, str(member).strip()) for member in members if isinstance(member, str | int | float) and member != ""
        ]
    return found


def _may_be_index(record: RawItem, candidates: int) -> bool:
    number, options = _number(record), max(min(candidates, 10), len(_NUMBERED_OPTION.findall(record.question)))
    return number is not None and options > 1 and number <= options
