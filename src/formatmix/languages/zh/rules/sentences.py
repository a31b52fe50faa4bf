"""A Chinese stem as a question and a sentence. A question word stands where its answer would. None means uncertain."""

import re
from collections.abc import Sequence

from formatmix.core.text import BLANK
from formatmix.languages.forms import Forms, Stem, worded
from formatmix.languages.options import reveals
from formatmix.languages.zh.rules.stems import MARKS, PATTERNS, QUANTITY, QUESTION_WORD, are_people, mostly, unquoted

_LONGEST_STEM = 160
_ASKED = re.compile(
    rf"(?x) (?:哪一?[个位种座条颗部本类]?|什么) (?P<noun>{PATTERNS['asked_noun'].pattern})"
    r"| 谁 | 什么(?=$|的) | 哪[里儿] | 哪一?[个位种条部座颗本]$"
    r"| (?:多少|几)(?P<unit>[个种条次年天岁米位颗块对层类级章]?)"
)
_COUNT = re.compile(r"[\d.一二两三四五六七八九十]+")
_NO_SENTENCE = re.compile(r"[\\$\n]|[你您]认为|问(?![题卷])")


def sentence_of(stem: Stem) -> Forms | None:
    if BLANK not in stem.text and not stem.text.endswith("？"):
        return None
    text = stem.text.replace("请问", "").lstrip(MARKS).rstrip(MARKS).removesuffix(BLANK)
    gold, *_ = claims = list(stem.claims.values())
    if len(text) > _LONGEST_STEM or _NO_SENTENCE.search(text) or "$" in gold:
        return None
    question, sentence = _read(text, claims)
    if not question or not sentence:
        return None
    unit = sentence.partition(BLANK)[2][:1]
    statements = {
        option: worded(
            "zh", "", sentence.replace(BLANK, claim.removesuffix(unit) if QUANTITY.fullmatch(claim) else claim) + "。"
        )
        for option, claim in stem.claims.items()
        if claim == gold or (len(claim) <= 2 * len(gold) + 3 and not reveals(sentence, claim))
    }
    return Forms(f"{question}？", f"{sentence}。", statements) if len(statements) > 1 else None


def _read(stem: str, claims: Sequence[str]) -> tuple[str | None, str | None]:
    """The open question and the sentence with a blank, without their last marks."""
    if asking := list(QUESTION_WORD.finditer(unquoted(stem))):
        alone = len(asking) == 1 and BLANK not in stem
        return stem, _blank_for_question_word(stem, asking[0].start(), claims) if alone else None
    before, _, after = stem.partition(BLANK)
    if not before and after.startswith("是") and not re.search("[，,。]", after):
        return _unfinished(f"{after[1:]}是", claims), stem
    if after:
        return _question_word_for_blank(before, after, claims), stem
    return _unfinished(stem, claims), stem + BLANK


def _blank_for_question_word(stem: str, at: int, claims: Sequence[str]) -> str | None:
    asked = _ASKED.match(stem, at)
    # 为什么 and 凭什么 ask why, and 第几 asks for a rank.
    if not asked or (stem[:at].endswith(("为", "第", "凭")) and not stem[:at].endswith(("称为", "誉为"))):
        return None
    before, after = stem[:at], stem[asked.end() :]
    if asked["unit"] is not None:
        counted = all(_COUNT.fullmatch(claim.removesuffix(asked["unit"])) for claim in claims)
        if not counted and (after or not mostly(QUANTITY, claims)):
            return None
        return f"{before}{BLANK}{asked['unit'] if counted else ''}{after}"
    if not before and asked["noun"] and after and not re.search("[，,。]", after):
        return f"{after[1:]}是{BLANK}" if after.startswith("是") else f"{after}的{asked['noun']}是{BLANK}"
    dangles = after == "的" or (asked["noun"] and not after and not before.endswith(tuple("是于在为自的")))
    if (dangles and "是" not in before) or (after and any(claim.endswith(after[:2]) for claim in claims)):
        return None
    return f"{before}{BLANK}{after}"


def _question_word_for_blank(before: str, after: str, claims: Sequence[str]) -> str | None:
    if mostly(_COUNT, claims) and re.match("[个种条次天岁米倍%％]", after):
        return f"{before}多少{after}"
    if before.endswith("是") and are_people(claims) and re.fullmatch("的..|(?:提出|发明|写|创作|创立)的", after):
        return f"{before}谁{after}"
    classifies = before.endswith(("是", "属于")) and re.fullmatch("[^的中之所]{2}", after)
    if not classifies or any(claim.endswith((after, "的", after[0])) or QUANTITY.fullmatch(claim) for claim in claims):
        return None
    return f"{before}什么{after}"


def _unfinished(stem: str, claims: Sequence[str]) -> str | None:
    """The stem as a question: 女性生殖腺是 becomes 女性生殖腺是什么."""
    if PATTERNS["locating_end"].search(stem):
        if mostly(PATTERNS["time"], claims):
            return f"{stem}什么时候"
        if mostly(PATTERNS["place"], claims):
            return f"{stem}哪里"
    if stem.endswith("属于"):
        category = PATTERNS["category"].search(claims[0])
        return f"{stem}哪种{category[0]}" if category else None
    if not PATTERNS["naming_end"].search(stem) or len(stem) < 3:
        return None
    if "、" in claims[0] and re.search("(?:国家|城市|朝代|民族|省份?)[是为]$", stem):
        return None
    if named := re.search("的(国家|城市|朝代|民族|省份)[是为]$", stem):
        return f"{stem[: named.start()]}的是哪个{named[1]}"
    asking = _question_word(stem, claims)
    if asking is None:
        return None
    if asking.startswith("什么") and stem.endswith("为") and not PATTERNS["verb_before_wei"].search(stem):
        return f"{stem[:-1]}是{asking}"
    return stem + asking


def _question_word(stem: str, claims: Sequence[str]) -> str | None:
    if all(re.fullmatch(r"(?:公元前?)?\d{3,4} ?年", claim) for claim in claims):
        return "哪一年"
    if re.search("(?:时间|年份|年代)[是为]$", stem) and all(re.fullmatch(r"1\d{3}|20\d\d", claim) for claim in claims):
        return "哪一年"
    dated = re.search("(?:时间|时期|年代|日期|时候)[是为]$", stem) and mostly(PATTERNS["time"], claims)
    if dated and (not mostly(QUANTITY, claims) or mostly(re.compile(r".*\d(?:世纪.*|年代|月.*)"), claims)):
        return "什么时候"
    if QUANTITY.fullmatch(claims[0]):
        return "几级" if claims[0].endswith("级") else "多少"
    if re.search("(?:位于|出自于?|(?:地点|地方|地区|部位|位置|产地|发源地|故乡|首都|省会)[是为])$", stem):
        return "哪里"
    if re.search("(?:国家|城市|朝代|民族|省份?)[是为]$", stem):
        return "哪一个"
    headless = stem.endswith(("的是", "的为"))
    if PATTERNS["person_end"].search(stem) and (are_people(claims) or _looks_foreign(claims) or "作者" in stem[-4:]):
        return "谁"
    if headless and are_people(claims):
        return "谁"
    placed = mostly(PATTERNS["place"], claims) and (headless or stem.endswith(("于", "自")))
    if placed or _looks_foreign(claims) or PATTERNS["person_end"].search(stem) or claims[0].endswith(("人", "族")):
        return None
    return "什么"


def _looks_foreign(claims: Sequence[str]) -> bool:
    return 2 * sum(bool(PATTERNS["transliterated"].search(claim)) for claim in claims) > len(claims)
