"""Tell a model's reasoning from the reply that follows it."""

import re

_NAMES = "think|thinking|thought|reasoning"
_OPENS = re.compile(rf"<(?:{_NAMES})>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis", re.I)
_CLOSES = re.compile(rf"</(?:{_NAMES})>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>", re.I)


def final_text(response: str) -> str | None:
    """What follows the reasoning, or None if the reasoning never ended.

    A closing tag is enough, because some chat templates write the opening one themselves.
    """
    answer, *unfinished = _OPENS.split(_CLOSES.split(response)[-1], maxsplit=1)
    return None if unfinished and not answer.strip() else answer.strip()
