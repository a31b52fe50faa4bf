"""What the exports are made of: rendered templates and JSON Lines."""

import json
from collections.abc import Iterable, Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined

Files = dict[str, str | bytes]
"""Each file's content, by its name."""

_TEMPLATES = Environment(
    loader=PackageLoader("formatmix.integrations"), undefined=StrictUndefined, keep_trailing_newline=True
)
# A JSON string is also a YAML string, whatever it holds.
_TEMPLATES.filters["quoted"] = lambda text: json.dumps(str(text), ensure_ascii=False)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.jinja").render(values)


def json_lines(rows: Iterable[Mapping[str, object]]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
