"""A variant's prompt under the user's own templates, or with the instruction to reason first."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from formatmix.core.errors import InputError
from formatmix.core.records import LETTERS, Variant
from formatmix.core.text import detectable_languages
from formatmix.languages import LANGUAGES, read_table
from formatmix.models.config import read_toml

Templates = dict[str, list[str]]
"""By format, or by `language.format`: one template, or one for each paraphrase."""

_PLACE = re.compile(r"\{(question|options|instruction)\}")
# Matches `{choices}`, and not the braces of `\boxed{answer}`.
_LIKE_A_PLACE = re.compile(r"(?<![\w}])\{[A-Za-z_]{2,}\}")
_FILE = TypeAdapter(dict[str, str | list[str] | dict[str, str | list[str]]])


def read_templates(path: Path, formats: Collection[str], languages: Collection[str]) -> Templates:
    """Read an --instructions file. `languages` are those of the items, and the file may serve others too."""
    try:
        document = _FILE.validate_python(read_toml(path))
    except ValidationError:
        raise InputError(f'{path} gives each format a text or a list of texts, as in mcq = "Pick one."') from None
    templates: Templates = {}
    for key, value in document.items():
        if isinstance(value, dict) and not _names_a_language(key.lower(), languages):
            raise InputError(
                f"{path}: [{key}] is not a language code. A table serves the items of one language, "
                f"and these items have {', '.join(f'[{code}]' for code in sorted(languages))}"
            )
        entries = {f"{key}.{name}": one for name, one in value.items()} if isinstance(value, dict) else {key: value}
        for name, texts in entries.items():
            if name.rpartition(".")[2].lower() not in formats or not texts:
                raise InputError(f"{path}: {name} is empty, or not one of the formats {', '.join(formats)}")
            templates[name.lower()] = [texts] if isinstance(texts, str) else texts
            for text in templates[name.lower()]:
                if unknown := _LIKE_A_PLACE.search(_PLACE.sub("", text)):
                    raise InputError(f"{path}: {unknown[0]} is none of {{question}}, {{options}} and {{instruction}}")
    return templates


def _names_a_language(code: str, known: Collection[str]) -> bool:
    return code in known or code in LANGUAGES or code in detectable_languages()


class ReasoningWords(BaseModel):
    """A language's `reasoning.toml`."""

    requests: list[str]
    tasks: dict[str, str]


@cache
def reasoning_words(lang: str) -> ReasoningWords:
    return ReasoningWords(**read_table(lang, "reasoning.toml"))


def reworded(variant: Variant, templates: Templates, *, reason: bool) -> Variant:
    """The variant with the prompt that is sent. A stored prompt's last line is its instruction."""
    own = templates.get(f"{variant.lang}.{variant.format}") or templates.get(variant.format)
    if not own and not reason:
        return variant
    body, _, instruction = variant.prompt.rpartition("\n")
    words = reasoning_words(variant.lang)
    request = words.requests[variant.paraphrase % len(words.requests)]
    if own:
        prompt = _filled(own[variant.paraphrase % len(own)], variant, body, instruction)
        prompt += f"\n{request}" if reason else ""
    else:
        prompt = f"{body}\n{words.tasks.get(variant.format, f'{instruction} ')}{request}"
    return variant.model_copy(update={"prompt": prompt})


def _filled(template: str, variant: Variant, body: str, instruction: str) -> str:
    """A template without `{question}` is only an instruction, and follows the question and its options."""
    options = "\n".join(f"{letter}. {option}" for letter, option in zip(LETTERS, variant.options or (), strict=False))
    if "{question}" in template and options and "{options}" not in template:
        raise InputError(f"the template of {variant.format} has {{question}}, and needs {{options}} too")
    parts = {"question": variant.question, "options": options, "instruction": instruction}
    # One pass, so that braces in a question stay text.
    filled = _PLACE.sub(lambda place: parts[place[1]], template)
    return filled if "{question}" in template else f"{body}\n{filled}"
