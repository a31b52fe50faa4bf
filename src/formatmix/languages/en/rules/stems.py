"""Whether an English item has one short answer without its options."""

import re
from itertools import islice, pairwise

from formatmix.core.records import Item
from formatmix.core.text import BLANK, tidy
from formatmix.languages.en.rules.claims import Filler, in_one_case
from formatmix.languages.en.rules.parsing import head, predicate_start
from formatmix.languages.en.rules.words import AUXILIARIES, CLOSED, PATTERNS, TABLE, singular, word
from formatmix.languages.forms import Stem
from formatmix.languages.options import UnfitError, distractors
from formatmix.languages.screening import (
    LEANS,
    LONG_ANSWER,
    MANY_ANSWERS,
    NEEDS_MATERIAL,
    NO_QUESTION,
    NOT_A_PHRASE,
    SEVERAL_BLANKS,
    clear_distractors,
    refuse,
)

MAX_ANSWER_WORDS = 5
_MAX_TERM_WORDS = 3
_SHORTEST_MATERIAL = 200

_GAP = re.compile(r"_{2,}(?: _+)*|(?<!\S)_(?!\S)|(?<!\S)\( ?\)|\.{4,}")
_SENTENCE_END = re.compile(
    r"""(?x) (?<=[.!?]) (?<!\b[A-Z]\.) (?<!\b(?:Mr|Dr|St|vs|Mt|Ms|No|Co|Jr)\.) (?<!\b(?:Mrs|Inc|Ltd|Fig|e\.g|i\.e)\.)
    ["”]?\s+ (?= [A-Z_"“(] | (?:what|which|how|it|this|they|the|these)\s )"""
)
_OPENS = r"(?:^|[,:;.] ?|\band |[$)] )"
_COMMAND = re.compile(rf"(?i){_OPENS}(?:{TABLE.patterns['command']})\b")
_WH_FIRST = re.compile(
    rf"(?i){_OPENS}(?:(?:in|at|by|to|for|of|on|from|about) )?(?:what|how)\b|^(?:(?:\w+ )?which|where|who)\b"
    r"|\bwhich (?:of the|type of|kind of)\b"
)
_CHOICE = re.compile(r"(?i)\bwhich(?: one)? of (?:the following|these)\b")
_COLUMNS = re.compile(r"\S {3,}\S| \| ")
_FORMULA = re.compile(r"\$[^$]+\$|\\[A-Za-z]+")
_PLAIN_WORD = re.compile(r"\b[A-Za-z][a-z]{2,}\b")
_LISTS_NUMBERS = re.compile(
    r"\d[^()\[\]{}]*(?:;|,\s|,\$| and | or )[^()\[\]{}]*\d(?![^(\[{]*[)\]}])|, [a-z]{3}|;|\d \$\d|\d = \d"
)


def stem_of(item: Item) -> Stem:
    TABLE.screen.check_item(item)
    text = _GAP.sub(BLANK, item.question.strip())
    if text.count(BLANK) > 1 or _COLUMNS.search(item.gold):
        raise UnfitError(SEVERAL_BLANKS)
    quantity = _is_quantity(item.gold)
    trend = all(PATTERNS["direction"].fullmatch(tidy(option)) for option in (item.gold, *distractors(item)[:1]))
    brief = all(len(option.split()) <= _MAX_TERM_WORDS for option in item.options) and _is_term(item.gold)
    text = _without_choice(_marked(text, quantity or trend or brief or _is_name(item.gold)), quantity)
    asking = _asking(text)
    TABLE.screen.check_question(_without_present_material(tidy(text), asking), asking)
    _refuse_missing_context(tidy(text), asking)
    wrong = clear_distractors(item)
    options = [item.gold, *([each for each in wrong if quantity and _is_quantity(each)] or wrong)]
    options = _agreeing_with_verb(options, asking)
    claims = in_one_case(options, asking)
    if quantity:
        _check_quantity(claims[0], asking)
    elif not trend:
        _check_term(claims, asking)
    return Stem(text, dict(zip(options, claims, strict=True)))


def split_sentences(text: str) -> list[str]:
    ends = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    return [text[start:end].strip() for start, end in pairwise(ends)]


def _is_quantity(option: str) -> bool:
    """Whether it is a number or a formula, with at most a unit: "4.2 m/s", "$\\frac{1}{2}$", "twelve"."""
    words = _PLAIN_WORD.findall(_FORMULA.sub(" ", option))
    if not re.search(r"\d|\\|[=^/]", option):
        return bool(words) and word(words[0]).among("number") and len(words) <= 2
    return len(words) <= (4 if Filler.of(option.strip()).shape == "number" else 0)


def _is_name(option: str) -> bool:
    tokens = option.split()
    return 1 < len(tokens) <= MAX_ANSWER_WORDS and all(token[0].isupper() for token in tokens)


def _is_term(option: str) -> bool:
    return Filler.of(tidy(option)).shape in ("noun", "adjective") and "VB" not in word(option.split()[0]).forms


def _asks(sentence: str) -> bool:
    return "?" in sentence or bool(_COMMAND.search(sentence) or _WH_FIRST.search(sentence))


def _marked(text: str, any_ending: bool) -> str:
    """The text, with a blank and a full stop where it breaks off for its answer.

    With `any_ending`, the answer is of a kind that can follow any word, as a number or a name can.
    """
    if BLANK in text:
        text = re.sub(rf"(?<=[a-z]){BLANK}", f" {BLANK}", text)
        return text if text[-1] in '."”)' else text.rstrip("?:… ") + "."
    *before, last = split_sentences(tidy(text))
    last = last.rstrip("?.:… ")
    if not last or any(map(_asks, [*before, last])) or PATTERNS["asks_inside"].search(last):
        return text
    body = text.rstrip("?.:… ")
    if last.endswith((" this", " these")) and not last.endswith(" call this"):
        return f"{body.rsplit(maxsplit=1)[0]} {BLANK}."
    if any_ending and PATTERNS["definition"].fullmatch(tidy(text)) and not _awaits_noun(last):
        return f"{body}. What is this called?"
    # After a number, "in" is inches and awaits nothing.
    closed = re.search(r"(?<!\.)\.$|\d ?in$", text) and not PATTERNS["awaits_name"].search(last)
    awaits = _awaits_noun(last) or (any_ending and text[-1] != "?" and _breaks_off(last))
    return f"{body} {BLANK}." if awaits and not closed and word(last.split()[0]).text not in AUXILIARIES else text


def _awaits_noun(sentence: str) -> bool:
    last = word(sentence.split()[-1])
    links = bool(PATTERNS["links_to_noun"].search(sentence))
    return links or last.among("preposition", "be", "have") or (last.usual_verb and last.only_verb)


def _breaks_off(sentence: str) -> bool:
    """Whether it ends in "=" or in a whole word, and that word does not close a phrase such as "our guide"."""
    before, last = ["", *sentence.split()][-2:]
    return last.endswith("=") or (last.isalpha() and word(last).known and not word(before).among("determiner"))


def _without_choice(text: str, quantity: bool) -> str:
    """The text with "what" or "which organ" for "which of the following", if its sentence names one thing."""
    found = list(_CHOICE.finditer(text))
    if len(found) != 1:
        return text
    before, choice, after = text[: found[0].start()], found[0][0], text[found[0].end() :]
    kinds = _kinds(after)
    after = after[len(kinds) :]
    said = f"{split_sentences(tidy(before + choice))[-1].removesuffix(choice)}#{after}"
    ends = kinds and not after.strip("?.: ") and not said.startswith("#")
    pattern = PATTERNS["names_quantity" if quantity else "describes_one"]
    if not (ends or pattern.search(said) or PATTERNS["names_one"].search(said)) or PATTERNS["compares_options"].search(
        said
    ):
        return text
    if not kinds:
        return f"{before}{choice[0]}hat{after}"
    modifiers, _, plural = kinds.rpartition(" ")
    noun, following = singular(plural), word((after.split() or [""])[0])
    if word(noun).among("optional", "vague") or following.among("conjunction"):
        return text
    stays_plural = following.text in ("are", "were", "have") or (following.forms == {"VB"} and not following.noun)
    return f"{before}{choice[0]}hich{modifiers} {plural if stays_plural else noun}{after}"


def _kinds(after: str) -> str:
    """What the options are said to be: the " brain areas" of " brain areas controls speech". Perhaps nothing."""
    for match in islice(re.finditer(r" ([\w-]+)", after), 3):
        this, following = word(match[1]), word((after[match.end() :].split() or [""])[0])
        takes_object = following.among("determiner") or following.text in ("with", "to", "from")
        if (
            this.text in CLOSED
            or this.adverb
            or (this.verb and "VBZ" in this.forms and (takes_object or not this.noun))
        ):
            break
        if this.plural:
            return after[: match.end()]
    return ""


def _asking(text: str) -> str:
    """The one sentence that asks, or that holds the blank."""
    sentences = split_sentences(tidy(text))
    asking = [each for each in sentences if BLANK in each or _asks(each)]
    asking = asking or [each for each in sentences[-1:] if PATTERNS["asks_inside"].search(each)]
    asking = [each for each in asking if not PATTERNS["how_to_answer"].match(each)]
    if not asking:
        raise UnfitError(NO_QUESTION)
    if len(asking) > 1 or asking[0].count("?") > 1 or (BLANK in text and _asks_too(asking[0])):
        raise UnfitError(SEVERAL_BLANKS)
    if word(asking[0].split()[0]).text in AUXILIARIES or PATTERNS["yes_as_number"].search(text):
        raise UnfitError(NO_QUESTION)
    refuse(PATTERNS["second_question"], asking[0], SEVERAL_BLANKS)
    return asking[0].rstrip(".?: ")


def _asks_too(statement: str) -> bool:
    return bool(_WH_FIRST.search(statement) or PATTERNS["inner_question"].search(statement))


def _without_present_material(text: str, asking: str) -> str:
    """The text without its mentions of a passage or of data, where it is long enough to hold them itself."""
    return PATTERNS["own_material"].sub(" ", text) if len(text) - len(asking) > _SHORTEST_MATERIAL else text


def _refuse_missing_context(text: str, asking: str) -> None:
    alone = len(split_sentences(text)) == 1
    if text[0].islower() and not alone:
        raise UnfitError(f"{NEEDS_MATERIAL}: it begins in the middle of a sentence")
    if alone:
        refuse(PATTERNS["dangling"], text, NEEDS_MATERIAL)
    if not re.search(r"%|percent", text) and "$" in text:
        refuse(PATTERNS["needs_rates"], text, NEEDS_MATERIAL)


def _check_quantity(gold: str, asking: str) -> None:
    if _LISTS_NUMBERS.search(gold):
        raise UnfitError(SEVERAL_BLANKS)
    refuse(PATTERNS["bound"], gold, MANY_ANSWERS)
    refuse(PATTERNS["any_that_fits"], asking, MANY_ANSWERS)


def _check_term(claims: list[str], asking: str) -> None:
    gold = Filler.of(claims[0])
    if len(gold.text.split()) > MAX_ANSWER_WORDS:
        raise UnfitError(LONG_ANSWER)
    if PATTERNS["asks_name"].search(asking):
        return
    if not _is_name(gold.text) and (gold.shape == "clause" or PATTERNS["no_phrase"].search(gold.text)):
        raise UnfitError(NOT_A_PHRASE)
    refuse(PATTERNS["open_ended"], asking, MANY_ANSWERS)
    if len(gold.text.split()) > _MAX_TERM_WORDS and not _is_name(gold.text):
        refuse(PATTERNS["goes_on_freely"], asking, MANY_ANSWERS)
    if "VB" in word(claims[0].split()[0]).forms:
        refuse(PATTERNS["awaits_verb"], asking, NOT_A_PHRASE)
    if not _is_name(gold.text):
        _refuse_descriptions(claims, asking)
    _refuse_picking(asking)


def _refuse_descriptions(claims: list[str], asking: str) -> None:
    """Refuse an answer that describes something where others would name it. Many descriptions can be true."""
    refuse(PATTERNS["describing"], claims[0], MANY_ANSWERS)
    refuse(PATTERNS["unbounded"], asking, MANY_ANSWERS)
    first_words = [word(claim.split()[0]) for claim in claims]
    participles = sum("VBN" in each.forms and each.text.endswith("ed") for each in first_words)
    if 2 * participles > len(claims):
        refuse(PATTERNS["ends_in_be"], asking, MANY_ANSWERS)
    if "VBZ" in first_words[0].forms and first_words[0].only_verb and len(claims[0].split()) > 1:
        raise UnfitError(NOT_A_PHRASE)


def _agreeing_with_verb(options: list[str], asking: str) -> list[str]:
    """Where the blank is the subject of a verb in the present, the options that agree in number with the gold."""
    verb = word(asking.removeprefix(BLANK).strip().partition(" ")[0])
    shows_number = verb.text in ("is", "are", "has", "have") or bool(verb.forms & {"VB", "VBZ"} and verb.usual_verb)
    if not asking.startswith(f"{BLANK} ") or not shows_number:
        return options
    is_plural = [" and " in option or head(option.split()).plural for option in options]
    return [option for option, plural in zip(options, is_plural, strict=True) if plural == is_plural[0]]


def _refuse_picking(asking: str) -> None:
    """Refuse "Which animal is a mammal?", which has one answer among the options and many without them."""
    found = re.search(rf"(?i){_OPENS}(what|which) (.+?)\W*$", asking)
    tokens = found[2].split() if found else []
    start = predicate_start(tokens)
    if not found or start is None:
        return
    wh, phrase, said = found[1].lower(), tokens[:start], " ".join(tokens[start:])
    asked = head(phrase)
    vague = (not phrase or asked.among("vague")) and not PATTERNS["singling"].search(said)
    among_options = wh == "which" and (vague or PATTERNS["one_of_these"].match(said))
    if among_options or asked.among("optional") or PATTERNS["one_of_many"].match(said):
        raise UnfitError(f"{LEANS}: {' '.join([wh, *phrase, *said.split()[:2]])}")
