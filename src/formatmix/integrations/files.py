"""What the exports are made of: rendered templates and JSON Lines."""

import json
import re
from collections.abc import Iterable, Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined

Files = dict[str, str | bytes]
"""Each file's content, by its name."""

_MARKUP = re.compile(r"[\\<>|`*]|\](?=\()")
_TEMPLATES = Environment(
    loader=PackageLoader("formatmix.integrations"), undefined=StrictUndefined, keep_trailing_newline=True
)
# A JSON string is also a YAML string, whatever it holds.
_TEMPLATES.filters["quoted"] = lambda text: json.dumps(str(text), ensure_ascii=False)


def _as_markdown_text(text: object) -> str:
    """The text on one line, with nothing that Markdown would read as a tag, a link, code or a table's edge."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(text).split()))


_TEMPLATES.filters["as_text"] = _as_markdown_text


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.jinja").render(values)


def json_lines(rows: Iterable[Mapping[str, object]]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
