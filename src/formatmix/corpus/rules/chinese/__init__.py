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
_SCREEN = Screen.model_validate(_TABLE["screen"])
_WORDS = _TABLE["patterns"]
_SINGLING = re.compile(_WORDS["singling"])
_ONE_OF_MANY = re.compile(_WORDS["one_of_many"])
_NAMING_END = re.compile(f"(?:{_WORDS['naming_end']})$")
_LOCATING_END = re.compile(f"{_WORDS['locating_end']}$")
_PERSON_END = re.compile(f'(?:{_WORDS["person_noun"]})[”"]?(?:应该?|可能|就)?[是为]$')
_VERB_BEFORE_WEI = re.compile(_WORDS["verb_before_wei"])
_PINNING = re.compile(_WORDS["pinning"])
_CATEGORY = re.compile(f"(?:{_WORDS['category']})$")
_PERSON_VERB = re.compile(_WORDS["person_verb"])
_SURNAME = re.compile(_WORDS["surname"])
_TRANSLITERATED = re.compile(_WORDS["transliterated"])
_TIME = re.compile(_WORDS["time"])
_PLACE = re.compile(_WORDS["place"])
_ASKED = re.compile(
    rf"(?x) (?:哪一?[个位种座条颗部本类]?|什么) (?P<noun>{_WORDS['asked_noun']})"
    r"| 谁 | 什么(?=$|的) | 哪[里儿] | 哪一?[个位种条部座颗本]$"
    r"| (?:多少|几)(?P<unit>[个种条次年天岁米位颗块对层类级章]?)"
)
_ANY_QUESTION_WORD = re.compile(
    r"什么|哪|谁|多少|几(?![乎何内])|怎|如何|为何|何[种时处地人谓者]|是否|吗|多[大长久远高]"
)
_GAP = re.compile(r"_{2,}|[(（\[【] ?_* ?[)）\]】]")
_RADICAL = re.compile(r"[\u2f00-\u2fdf]")
_SPACE_IN_HAN = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef]) (?=[\u3000-\u9fff\uff00-\uffef_])|(?<=_) ")
_QUANTITY = re.compile(
    r"[约≥≤<>＜＞±+\-−]?\d[\d.,/:～~\-—×^%％ ]*[^\d，、和]{0,5}(?:[～~\-—]\d\S{0,8})?"
    r"|[一二两三四五六七八九十百千万]+[个种条次年天岁倍级类层]?"
)
_NO_PHRASE = re.compile(r"[，；;：\\$^=√]|,\D|^(?:是|为了|属于|因为|由于|一[种个])")
_COUNT = re.compile(r"[\d.一二两三四五六七八九十]+")
_MARKS = "。？?：:.．，, "


def frame(item: Item) -> Frame:
    _SCREEN.check(_without_radicals(item.question), item)
    options = [item.gold, *clear_distractors(item)]
    claims = [_plain(option).rstrip("。；;.") for option in options]
    if len(HAN.findall(claims[0])) > MAX_ANSWER_CHARACTERS:
        raise UnfitError(LONG_ANSWER)
    if not claims[0] or _NO_PHRASE.search(claims[0]):
        raise UnfitError(NOT_A_PHRASE)
    question, sentence = _read(_stem(item.question), claims)
    unit = sentence.partition(BLANK)[2][:1]
    statements = {
        option: sentence.replace(BLANK, claim.removesuffix(unit) if _QUANTITY.fullmatch(claim) else claim) + "。"
        for option, claim in zip(options, claims, strict=True)
        if option == item.gold or _fits(claim, claims[0], sentence)
    }
    return Frame(f"{question}？", f"{sentence}。", statements)


def _fits(claim: str, gold: str, sentence: str) -> bool:
    """Whether a distractor is as short a phrase as the gold answer, of its kind, and new to the sentence."""
    alike = bool(_QUANTITY.fullmatch(claim)) == bool(_QUANTITY.fullmatch(gold)) and len(claim) <= 2 * len(gold) + 3
    return bool(claim) and alike and not _NO_PHRASE.search(claim) and not reveals(sentence, claim)


def _without_radicals(text: str) -> str:
    """Text copied from a PDF has radicals in place of the characters that look like them."""
    return _RADICAL.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)


def _plain(text: str) -> str:
    return _SPACE_IN_HAN.sub("", _without_radicals(tidy(text)))


def _stem(question: str) -> str:
    """The stem without its last mark. A blank at the end only shows where to write, and is dropped too."""
    stem = (
        _plain(_GAP.sub(BLANK, tidy(question)))
        .replace("请问", "")
        .lstrip("，,：:")
        .rstrip(_MARKS)
        .removesuffix(BLANK)
        .rstrip(_MARKS)
    )
    if stem.count(BLANK) > 1 or re.search("分别|依次|各[是为有]|[？?]", stem):
        raise UnfitError(SEVERAL_BLANKS)
    unpaired = any(
        sum(map(stem.count, left)) != sum(map(stem.count, right))
        for left, right in (("(（", ")）"), ("“", "”"), ("《", "》"))
    )
    if unpaired or re.search(r"[\\$]|[你您]认为", stem):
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
    # 为什么 and 凭什么 ask why, and 第几 asks for a rank.
    if not asked or (stem[:at].endswith(("为", "第", "凭")) and not stem[:at].endswith(("称为", "誉为"))):
        raise UnfitError(NO_SENTENCE)
    before, after = stem[:at], stem[asked.end() :]
    if asked["unit"] is not None:
        counted = all(_COUNT.fullmatch(claim.removesuffix(asked["unit"])) for claim in claims)
        if not counted and (after or not _mostly(_QUANTITY, claims)):
            raise UnfitError(NO_SENTENCE)
        return f"{before}{BLANK}{asked['unit'] if counted else ''}{after}"
    _refuse_one_of_many(before + after, claims)
    if not before and asked["noun"] and after and not re.search("[，,。]", after):
        return f"{after[1:]}是{BLANK}" if after.startswith("是") else f"{after}的{asked['noun']}是{BLANK}"
    dangles = after == "的" or (asked["noun"] and not after and not before.endswith(tuple("是于在为自的")))
    if (dangles and "是" not in before) or (after and any(claim.endswith(after[:2]) for claim in claims)):
        raise UnfitError(NO_SENTENCE)
    return f"{before}{BLANK}{after}"


def _question_word_for_blank(before: str, after: str, claims: Sequence[str]) -> str:
    if _mostly(_COUNT, claims) and re.match("[个种条次天岁米倍%％]", after):
        return f"{before}多少{after}"
    if before.endswith("是") and _are_people(claims) and re.fullmatch("的..|(?:提出|发明|写|创作|创立)的", after):
        return f"{before}谁{after}"
    classifies = before.endswith(("是", "属于")) and re.fullmatch("[^的中之所]{2}", after)
    if not classifies or any(claim.endswith((after, "的", after[0])) or _QUANTITY.fullmatch(claim) for claim in claims):
        raise UnfitError(NO_SENTENCE)
    _refuse_one_of_many(before, claims)
    return f"{before}什么{after}"


def _unfinished(stem: str, claims: Sequence[str]) -> str:
    """The stem as a question: 女性生殖腺是 becomes 女性生殖腺是什么."""
    if _LOCATING_END.search(stem):
        if _mostly(_TIME, claims):
            return f"{stem}什么时候"
        if _mostly(_PLACE, claims):
            return f"{stem}哪里"
    if stem.endswith("属于"):
        category = _CATEGORY.search(claims[0])
        if not category or not all(claim.endswith(category[0]) for claim in claims):
            raise UnfitError(f"{LEANS}: 属于")
        return f"{stem}哪种{category[0]}"
    if not _NAMING_END.search(stem) or len(stem) < 3:
        raise UnfitError(NO_SENTENCE)
    _refuse_one_of_many(stem, claims)
    if "、" in claims[0] and re.search("(?:国家|城市|朝代|民族|省份?)[是为]$", stem):
        raise UnfitError(SEVERAL_BLANKS)
    if named := re.search("的(国家|城市|朝代|民族|省份)[是为]$", stem):
        return f"{stem[: named.start()]}的是哪个{named[1]}"
    asking = _question_word(stem, claims)
    if asking.startswith("什么") and stem.endswith("为") and not _VERB_BEFORE_WEI.search(stem):
        return f"{stem[:-1]}是{asking}"
    return stem + asking


def _refuse_one_of_many(stem: str, claims: Sequence[str]) -> None:
    """Refuse 属于右心房的结构是, which has one answer among the options and many without them."""
    sentence = stem.rpartition("。")[2]
    found = None if _SINGLING.search(sentence) else _ONE_OF_MANY.search(sentence)
    if not _PINNING.search(sentence) and not (_PERSON_VERB.search(sentence) and _are_people(claims)):
        found = found or re.search("的[是为]$", sentence)
    # 《史记》是 could go on in any way, and so could a bare subject before a list of its qualities.
    if "、" in claims[0] and "的" not in sentence and not _SINGLING.search(sentence):
        found = found or re.search("[是为]$", sentence)
    if found := found or re.search("[”》他她们都]是$", sentence):
        raise UnfitError(f"{LEANS}: {found[0][-6:]}")


def _question_word(stem: str, claims: Sequence[str]) -> str:
    if all(re.fullmatch(r"(?:公元前?)?\d{3,4} ?年", claim) for claim in claims):
        return "哪一年"
    if re.search("(?:时间|年份|年代)[是为]$", stem) and all(re.fullmatch(r"1\d{3}|20\d\d", claim) for claim in claims):
        return "哪一年"
    dated = re.search("(?:时间|时期|年代|日期|时候)[是为]$", stem) and _mostly(_TIME, claims)
    if dated and (not _mostly(_QUANTITY, claims) or _mostly(re.compile(r".*\d(?:世纪.*|年代|月.*)"), claims)):
        return "什么时候"
    if _QUANTITY.fullmatch(claims[0]):
        return "几级" if claims[0].endswith("级") else "多少"
    if re.search("(?:位于|出自于?|(?:地点|地方|地区|部位|位置|产地|发源地|故乡|首都|省会)[是为])$", stem):
        return "哪里"
    if re.search("(?:国家|城市|朝代|民族|省份?)[是为]$", stem):
        return "哪一个"
    headless = stem.endswith(("的是", "的为"))
    if _PERSON_END.search(stem) and (_are_people(claims) or _looks_foreign(claims) or "作者" in stem[-4:]):
        return "谁"
    if headless and _are_people(claims):
        return "谁"
    unnamed = _looks_foreign(claims) or _mostly(_PLACE, claims)
    if (headless and unnamed) or _PERSON_END.search(stem) or claims[0].endswith(("人", "族")):
        raise UnfitError(NO_SENTENCE)
    return "什么"


def _mostly(pattern: re.Pattern[str], claims: Sequence[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(claim)) for claim in claims) > len(claims)


def _are_people(claims: Sequence[str]) -> bool:
    return _mostly(_SURNAME, claims) or any("·" in claim and "《" not in claim for claim in claims)


def _looks_foreign(claims: Sequence[str]) -> bool:
    return 2 * sum(bool(_TRANSLITERATED.search(claim)) for claim in claims) > len(claims)
