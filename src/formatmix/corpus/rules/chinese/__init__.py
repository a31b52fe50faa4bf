"""The rules for Chinese. A question word stands where its answer would, so the work is to choose and to find it."""

import re
import unicodedata
from collections.abc import Sequence

from formatmix.corpus.rules.frame import (
    LEANS,
    LONG_ANSWER,
    NO_SENTENCE,
    NOT_A_PHRASE,
    SEVERAL_BLANKS,
    Frame,
    Screen,
    clear_distractors,
    read_table,
)
from formatmix.formats import UnfitError, reveals
from formatmix.records import Item
from formatmix.text import BLANK, HAN, tidy

MAX_ANSWER_CHARACTERS = 10

_TABLE = read_table(__file__, "words.toml")
_SCREEN = Screen.of(_TABLE["screen"])
_WORDS = _TABLE["patterns"]
_SINGLING = re.compile(_WORDS["singling"])
_ONE_OF_MANY = re.compile(_WORDS["one_of_many"])
_NAMING_END = re.compile(f"(?:{_WORDS['naming_end']})$")
_LOCATING_END = re.compile(f"{_WORDS['locating_end']}$")
_PERSON_END = re.compile(f'(?:{_WORDS["person_noun"]})[”"]?(?:应该?|可能|就)?[是为]$')
_PERSON_VERB = re.compile(_WORDS["person_verb"])
_SURNAME = re.compile(_WORDS["surname"])
_TRANSLITERATED = re.compile(_WORDS["transliterated"])
_TIME = re.compile(_WORDS["time"])
_PLACE = re.compile(_WORDS["place"])
_ASKED = re.compile(
    rf"(?x) (?:哪一?[个位种座条颗部本类]?|什么) (?P<noun>{_WORDS['asked_noun']}) | 谁 | 什么(?=$|的) | 哪[里儿] | 哪一?[个位种]$"
    r"| (?:多少|几)(?P<unit>[个种条次年天岁米位颗块对层类级章]?)"
)
_ANY_QUESTION_WORD = re.compile(
    r"什么|哪|谁|多少|几(?![乎何内])|怎|如何|为何|何[种时处地人谓者]|是否|吗|多[大长久远高]"
)
_GAP = re.compile(r"_{2,}|[(（\[【] ?_* ?[)）\]】]")
_RADICAL = re.compile(r"[\u2f00-\u2fdf]")
_SPACE_IN_HAN = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef]) (?=[\u3000-\u9fff\uff00-\uffef_])|(?<=_) ")
_QUANTITY = re.compile(
    r"[约≥≤<>＜＞±+\-−]?\d[\d.,/:～~\-—×^%％ ]*[^\d，、和]{0,5}(?:[～~\-—]\d\S{0,8})?|[一二两三四五六七八九十百千万]+[个种条次年天岁倍级类层]?"
)
_MARKS = "。？?：:.．，, "


def frame(item: Item) -> Frame:
    _SCREEN.check(item)
    options = [item.gold, *clear_distractors(item)]
    claims = [_plain(option).rstrip("。；;.") for option in options]
    if len(HAN.findall(claims[0])) > MAX_ANSWER_CHARACTERS:
        raise UnfitError(LONG_ANSWER)
    if not claims[0] or re.search(r"[，；;：\\$]|,\D", claims[0]):
        raise UnfitError(NOT_A_PHRASE)
    question, sentence = _read(_stem(item.question), claims)
    unit = sentence.partition(BLANK)[2][:1]
    statements = {
        option: sentence.replace(BLANK, claim.removesuffix(unit) if _QUANTITY.fullmatch(claim) else claim) + "。"
        for option, claim in zip(options, claims, strict=True)
        if claim and (option == item.gold or not reveals(sentence, claim))
    }
    return Frame(f"{question}？", f"{sentence}。", statements)


def _plain(text: str) -> str:
    """Text copied from a PDF has radicals in place of the characters that look like them, and stray spaces."""
    return _SPACE_IN_HAN.sub("", _RADICAL.sub(lambda found: unicodedata.normalize("NFKC", found[0]), tidy(text)))


def _stem(question: str) -> str:
    """The stem without its last mark. A blank at the end only shows where to write, and is dropped too."""
    stem = _plain(_GAP.sub(BLANK, tidy(question))).rstrip(_MARKS).removesuffix(BLANK).rstrip(_MARKS)
    if stem.count(BLANK) > 1 or re.search("分别|依次|各[是为有]|[？?]", stem):
        raise UnfitError(SEVERAL_BLANKS)
    unpaired = any(
        sum(map(stem.count, left)) != sum(map(stem.count, right))
        for left, right in (("(（", ")）"), ("“", "”"), ("《", "》"))
    )
    if unpaired or "\\" in stem or "$" in stem:
        raise UnfitError(NO_SENTENCE)
    return stem


def _read(stem: str, claims: Sequence[str]) -> tuple[str, str]:
    """The open question and the sentence with a blank, without their last marks."""
    unquoted = re.sub(r"“[^“”]*”|《[^《》]*》", lambda found: "〇" * len(found[0]), stem)
    asking = list(_ANY_QUESTION_WORD.finditer(unquoted))
    if len(asking) > 1 or (asking and BLANK in stem):
        raise UnfitError(SEVERAL_BLANKS)
    if asking:
        return stem, _blank_for_question_word(stem, asking[0].start(), claims)
    before, _, after = stem.partition(BLANK)
    if not before and after.startswith("是") and not re.search("[，,。]", after):
        return _unfinished(f"{after[1:]}是", claims), stem
    if after:
        return _question_word_for_blank(before, after, claims), stem
    return _unfinished(stem, claims), stem + BLANK


def _blank_for_question_word(stem: str, at: int, claims: Sequence[str]) -> str:
    asked = _ASKED.match(stem, at)
    if not asked or stem[:at].endswith(("为", "第", "凭")) and not stem[:at].endswith(("称为", "誉为")):
        raise UnfitError(NO_SENTENCE)
    before, after = stem[:at], stem[asked.end() :]
    if asked["unit"] is not None:
        counted = all(
            re.fullmatch(rf"[\d.一二两三四五六七八九十]+{asked['unit']}?" if asked["unit"] else r"[\d.]+", claim)
            for claim in claims
        )
        if not (counted or (not after and _mostly(_QUANTITY, claims))):
            raise UnfitError(NO_SENTENCE)
        return f"{before}{BLANK}{asked['unit'] if counted else ''}{after}"
    _refuse_one_of_many(before + after if after else before)
    if not before and asked["noun"] and not re.search("[，,。]", after):
        return f"{after[1:]}是{BLANK}" if after.startswith("是") else f"{after}的{asked['noun']}是{BLANK}"
    if after == "的" or (asked["noun"] and not (before.endswith(tuple("是于在为自的")) or after)):
        if not before.count("是"):
            raise UnfitError(NO_SENTENCE)
    if after and any(claim.endswith(after[:2]) for claim in claims):
        raise UnfitError(NO_SENTENCE)
    return f"{before}{BLANK}{after}"


def _question_word_for_blank(before: str, after: str, claims: Sequence[str]) -> str:
    if _mostly(re.compile(r"[\d.]+"), claims) and re.match("[个种条次天岁米倍%％]", after):
        return f"{before}多少{after}"
    nominal = before.endswith(("是", "属于", "以", "称为")) and re.fullmatch(r"[的为]?[\u4e00-\u9fff]{2,8}", after)
    if not nominal or any(claim.endswith(after[:2]) or claim.endswith(("的", after[0])) for claim in claims):
        raise UnfitError(NO_SENTENCE)
    _refuse_one_of_many(before)
    if _are_people(claims) and after[0] == "的":
        return f"{before}谁{after}"
    if after[0] == "的" or _mostly(_QUANTITY, claims) or _mostly(_TIME, claims) or _looks_foreign(claims):
        raise UnfitError(NO_SENTENCE)
    return f"{before}什么{after}"


def _unfinished(stem: str, claims: Sequence[str]) -> str:
    """The stem as a question: 女性生殖腺是 becomes 女性生殖腺是什么."""
    if _LOCATING_END.search(stem):
        if _mostly(_TIME, claims):
            return f"{stem}什么时候"
        if _mostly(_PLACE, claims):
            return f"{stem}哪里"
    if not _NAMING_END.search(stem) or len(stem) < 3:
        raise UnfitError(NO_SENTENCE)
    _refuse_one_of_many(stem)
    if any(re.match("[是为]|属于|因为|由于", claim) for claim in claims):
        raise UnfitError(NO_SENTENCE)
    return stem + _question_word(stem, claims)


def _refuse_one_of_many(stem: str) -> None:
    """ "属于右心房的结构是" has one answer among the options and many without them."""
    sentence = stem.rpartition("。")[2]
    found = _ONE_OF_MANY.search(sentence)
    headless = sentence.endswith(("的是", "的为")) and not re.search("指的是|[用映现述调]的是$", sentence)
    if (found or (headless and not _PERSON_VERB.search(sentence))) and not _SINGLING.search(sentence):
        raise UnfitError(f"{LEANS}: {found[0] if found else '的是'}")


def _question_word(stem: str, claims: Sequence[str]) -> str:
    if all(re.fullmatch(r"(?:公元前?)?\d{3,4} ?年", claim) for claim in claims):
        return "哪一年"
    if (
        re.search("(?:时间|时期|年代|日期|时候)[是为]$", stem)
        and _mostly(_TIME, claims)
        and not _mostly(_QUANTITY, claims)
    ):
        return "什么时候"
    if _mostly(_QUANTITY, claims):
        return "多少"
    if stem.endswith("位于") or re.search("(?:地点|地方|地区|部位|产地|发源地|故乡|首都|省会)[是为]$", stem):
        return "哪里"
    if named := re.search("(国家|城市|朝代|民族|省份)[是为]$", stem):
        return f"哪个{named[1]}"
    if _PERSON_END.search(stem) and (_are_people(claims) or _looks_foreign(claims) or "作者" in stem[-4:]):
        return "谁"
    if stem.endswith(("的是", "的为")) and _are_people(claims):
        return "谁"
    if all(claim.endswith(("国", "族")) or _looks_foreign([claim]) for claim in claims) and stem.endswith("的是"):
        raise UnfitError(NO_SENTENCE)
    if (_looks_foreign(claims) and stem.endswith("的是")) or _PERSON_END.search(stem):
        raise UnfitError(NO_SENTENCE)
    return "什么"


def _mostly(pattern: re.Pattern[str], claims: Sequence[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(claim)) for claim in claims) > len(claims)


def _are_people(claims: Sequence[str]) -> bool:
    return _mostly(_SURNAME, claims) or any("·" in claim and "《" not in claim for claim in claims)


def _looks_foreign(claims: Sequence[str]) -> bool:
    return 2 * sum(bool(_TRANSLITERATED.search(claim)) for claim in claims) > len(claims)
