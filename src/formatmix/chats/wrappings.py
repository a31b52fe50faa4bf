"""Take the wrapping off an exam question: its markup, its label, and the instructions and courtesies around it."""

import re

from formatmix.languages import read_tables


def _any_language(key: str) -> str:
    return "(?:" + "|".join(f"(?:{table[key]})" for table in read_tables("chats.toml").values() if key in table) + ")"


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.VERBOSE)


_OTHER_TASK = _compile(_any_language("other_task"))
_OPINION = _compile(_any_language("opinion"))
DEMANDS_LETTER = _compile(_any_language("demands_letter"))
ANNOUNCES = _compile(rf"{_any_language('announces')} [:：\s]*")

_TASK_OPENING = _compile(
    rf"\W* (?:please\W+|now\W+|then\W+|{_any_language('courtesy')}\W+)* {_any_language('task_opening')} (?![a-z])"
)
_TASK_WORD = _compile(_any_language("task_word"))
_SURELY_TASK = _compile(_any_language("surely_task"))
_COURTESY = _compile(rf"(?:\W* {_any_language('courtesy')})+ \W*")
# "Question 3:", "【题目】", "Q17)" or "12. "; a label alone on its line needs no mark after it.
_NUMBER = r"\ ?\#?\d{0,4} (?:\ ?\([^()\n]{1,40}\))?"
_LABEL = _compile(
    rf"[\[【]? {_any_language('label')} {_NUMBER} (?:[:：\]】]+|(?<=\d)[.)]|\ *(?=\n)) \s*"
    r"| \d{1,4}(?:[.)]\s+|[、．](?!\d))"
)
_SENTENCE = re.compile(r".*?(?:[.?!:](?=\s|\Z)|[。？！：\n]|\Z)\s*")

_TAG = _compile(f"</?{_any_language('tag')}>")
_HEADING_MARK = re.compile(r"(?m)^#{1,6} +")
_BOLD = re.compile(r"(?<![\w)*])\*\*(?=\S)([^*\n]+)\*\*")
_BULLET_BEFORE_LABEL = re.compile(r"(?m)^[ \t]*[-*•] +(?=[(（]?[A-Za-z][.):）])")
_DASH_AFTER_LABEL = re.compile(r"(?m)^([A-J]) [-–—] ")
_OPTIONS_HEADING = _compile(rf"(?<=[\n?？.。]) \ * {_any_language('options_heading')} [:：]? \Z")
# The line that ends a few-shot example, such as "Answer: B".
_SOLVED_EXAMPLE = _compile(rf"\n {_any_language('announces')} [:：]?\ * [(（]?(?-i:[A-J])[)）.。]? \ *\n")
_LONGEST_INSTRUCTION = 120


def without_markup(prompt: str) -> str:
    """The prompt without the tags and the Markdown that set off a question and its options."""
    text = _TAG.sub("\n", prompt.replace("\r\n", "\n").replace("\r", "\n"))
    text = _BOLD.sub(r"\1", _HEADING_MARK.sub("", text))
    return _DASH_AFTER_LABEL.sub(r"\1. ", _BULLET_BEFORE_LABEL.sub("", text))


def _sentences(text: str) -> list[str]:
    """The sentences, each with the space after it, so that they join to the text again."""
    return [sentence for sentence in _SENTENCE.findall(text) if sentence]


def _is_about_the_task(sentence: str) -> bool:
    sentence = sentence.strip()
    if _COURTESY.fullmatch(sentence) or (len(sentence) <= _LONGEST_INSTRUCTION and _SURELY_TASK.search(sentence)):
        return True
    return bool(_TASK_OPENING.match(sentence) and _TASK_WORD.search(sentence))


def _leading_instruction(text: str) -> str:
    """The first line if it is all about the task, or else the first sentence if that is. The question comes later."""
    first = _sentences(text)[0]
    if first == text or not _is_about_the_task(first):
        return ""
    line, line_end, _ = text.partition("\n")
    sentences = _sentences(line)
    holds_question = any(_LABEL.match(each) or (each.rstrip()[-1:] in "?？") for each in sentences[1:])
    return line + line_end if line_end and not holds_question and is_only_wrapping(line) else first


def is_only_wrapping(text: str) -> bool:
    """For text that follows a question. A word about the task is enough there, since the question is complete."""
    sentences = (sentence for sentence in _sentences(text) if any(map(str.isalnum, sentence)))
    return all(_TASK_WORD.search(sentence) or _is_about_the_task(sentence) for sentence in sentences)


def sets_another_task(question: str, instructions: str) -> bool:
    """Whether the row asks for a wrong answer, a translation or the like. A question may be about such things."""
    about_the_task = [sentence for sentence in _sentences(question) if _TASK_WORD.search(sentence)]
    return bool(_OTHER_TASK.search(" ".join([instructions, *about_the_task])))


def asks_for_opinion(prompt: str) -> bool:
    # A statement in the first person may be part of a case that the question is about.
    asking = (sentence for sentence in _sentences(prompt) if not sentence.rstrip().endswith((".", "。")))
    return any(map(_OPINION.search, asking))


def unwrapped(stem: str) -> tuple[str, str]:
    """The question in what precedes the options, and the wrapping that was taken off it."""
    question, wrapping = _OPTIONS_HEADING.sub("", _SOLVED_EXAMPLE.split(stem)[-1].strip()).strip(), ""
    while question:
        if label := _LABEL.match(question):
            # All that follows a label is the question, however much it sounds like an instruction.
            question, wrapping = question[label.end() :], wrapping + label[0]
            break
        if not (instruction := _leading_instruction(question)):
            break
        question, wrapping = question.removeprefix(instruction).lstrip(), wrapping + instruction

    sentences = _sentences(question)
    # The last sentence is the question itself, unless an earlier one has asked it.
    while len(sentences) > 1 and _is_about_the_task(sentences[-1]) and _has_asked(sentences[:-1]):
        wrapping += sentences.pop()
    return _without_inner_label("".join(sentences).strip()), wrapping


def _has_asked(sentences: list[str]) -> bool:
    return any("?" in each or "？" in each or "__" in each for each in sentences) or sentences[-1].endswith("\n")


def _without_inner_label(question: str) -> str:
    """A passage may precede the question, whose label then begins the last line."""
    passage, _, last_line = question.rpartition("\n")
    label = _LABEL.match(last_line)
    # A number there is more likely the end of a list.
    return f"{passage}\n{last_line[label.end() :]}" if passage and label and not last_line[0].isdigit() else question
