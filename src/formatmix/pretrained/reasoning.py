"""How model families set reasoning apart from the answer. The rest of formatmix sees only <think> tags."""

import re
from collections.abc import Container
from dataclasses import dataclass

_TAGGED = re.compile(r"\s*<think>(.*?)</think>(.*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Marks:
    """What one family of models writes around its reasoning."""

    opening: str
    closing: str
    tokens: tuple[str, ...] = ()
    """The control tokens in those two. A tokenizer that has them all belongs to the family."""
    ending: str = "</think>"
    """The part of `closing` that is always there when the answer begins."""

    def tagged(self, reply: str) -> str:
        """A reply of this family, with <think> tags for its marks. Unfinished reasoning has no closing tag."""
        if not any(token in reply for token in self.tokens):
            return reply
        reasoning, ended, answer = reply.replace(self.closing, self.ending).partition(self.ending)
        reasoning = reasoning.replace(self.opening.strip(), "")
        for token in self.tokens:
            reasoning, answer = reasoning.replace(token, " "), answer.replace(token, "")
        if not ended:
            return f"<think>{reasoning}"
        return f"<think>{reasoning}</think>{answer}" if reasoning.strip() else answer


THINK_TAGS = Marks("<think>\n", "\n</think>\n\n")
GPT_OSS = Marks(
    opening="<|channel|>analysis<|message|>",
    closing="<|end|><|start|>assistant<|channel|>final<|message|>",
    tokens=("<|channel|>", "<|message|>", "<|start|>", "<|end|>"),
    ending="<|channel|>final<|message|>",
)
GEMMA_4 = Marks("<|channel>thought\n", "<channel|>", ("<|channel>", "<channel|>"), "<channel|>")
MISTRAL = Marks("[THINK]", "[/THINK]", ("[THINK]", "[/THINK]"), "[/THINK]")


def marks_of(added_tokens: Container[str]) -> Marks:
    """The family whose control tokens all occur among a tokenizer's added tokens, in a template or in a reply."""
    families = (GPT_OSS, GEMMA_4, MISTRAL)
    return next((marks for marks in families if all(token in added_tokens for token in marks.tokens)), THINK_TAGS)


def split_reasoning(reply: str) -> tuple[str, str]:
    """The reasoning and the answer of `<think>…</think>answer`. Any other reply is all answer."""
    tagged = _TAGGED.fullmatch(reply)
    return (tagged[1].strip(), tagged[2].lstrip()) if tagged else ("", reply)
