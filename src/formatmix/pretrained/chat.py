"""The one path from messages to token ids. Evaluation and training both take it, so they cannot drift apart."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

from jinja2 import TemplateError
from transformers import AutoTokenizer

from formatmix.core.errors import InputError
from formatmix.core.records import Message
from formatmix.pretrained.loading import explained
from formatmix.pretrained.reasoning import GPT_OSS, marks_of, split_reasoning
from formatmix.pretrained.templates import PLAIN_TEMPLATE, substitute_template, tokenizer_source
from formatmix.pretrained.weights import locate

_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_FIXED_DAY = datetime(2025, 1, 1)
# Enough tokens to hold any family's mark, even one that is spelt byte by byte.
_MARK_TOKENS = 32
_PROBE = (Message(role="user", content="Hello"), Message(role="assistant", content="Hi"))


@dataclass(frozen=True, slots=True)
class Example:
    """A run of tokens to train on."""

    ids: list[int]
    targets: list[bool]
    """For each token, whether the model learns to predict it."""
    held: bool = False
    """At the targets the loss is the KL divergence from the base model, in place of cross-entropy."""


class Chat:
    """A model's tokenizer and chat template.

    Control tokens that appear in a message stay text. A template that writes today's date writes a fixed one, and
    a model without a template gets a plain one. A reply's reasoning stands between <think> tags, both in what is
    decoded and in what is trained on, whatever marks the model itself uses.
    """

    def __init__(self, tokenizer: Any, eos_ids: Sequence[int] = (), thinking: bool | None = None) -> None:
        self.tokenizer = tokenizer
        tokenizer.chat_template = _template(tokenizer)
        self._switches = {} if thinking is None else _switches(thinking)
        added = tokenizer.added_tokens_decoder
        self._marks = marks_of({token.content for token in added.values()})
        self._controls = {id for id, token in added.items() if token.special and "think" not in token.content.lower()}
        self._unprinted = {id for id in self._controls if added[id].content not in self._marks.tokens}

        declared = [id for id in (tokenizer.eos_token_id, *eos_ids) if id is not None]
        closer = self._closing_token()
        stops = declared if closer is None else [*declared, closer]
        if not stops:
            raise InputError(f"{tokenizer.name_or_path} has no end-of-text token, so its replies could not end")
        # A base model often ships a template whose closing token it has never seen. LoRA leaves that token's
        # embedding untrained and could not teach it, so a token that the model is declared to stop at comes first.
        self.end_id: int = closer if closer is not None and closer in declared else stops[0]
        """The token that ends a reply in training."""
        self.stop_ids: frozenset[int] = frozenset(stops)
        """The tokens at which a reply is over."""
        [probe] = self.prompt_ids(["Hello"])
        self.opens_thinking: bool = self._opens_reasoning(probe)
        """Whether the prompt ends in an opening mark, so that a reply begins inside its reasoning."""
        switched_on = [probe] != self._ids([_PROBE[:1]], reply_next=True, thinking=False)
        self.thinks: bool = self.opens_thinking or switched_on or self._marks is GPT_OSS
        """Whether the model is asked to reason before it answers."""

    @classmethod
    def load(cls, weights: str, revision: str | None = None, thinking: bool | None = None) -> Self:
        """From a hub id or a folder. An adapter takes from its base model whatever it does not bring."""
        located = locate(weights, revision)
        source, base = tokenizer_source(located), located.base or located
        with explained(f"the tokenizer of {weights}"):
            tokenizer = AutoTokenizer.from_pretrained(source.source, revision=source.commit, trust_remote_code=False)
        if (substitute := substitute_template(located)) not in (None, PLAIN_TEMPLATE):
            tokenizer.chat_template = substitute
        configs = (base.read_json("generation_config.json"), base.config, base.config.get("text_config") or {})
        declared = (config["eos_token_id"] for config in configs if config.get("eos_token_id") is not None)
        eos = next(declared, None)
        return cls(tokenizer, token_ids(eos), thinking)

    def prompt_ids(self, prompts: Sequence[str], context: Sequence[Message] = ()) -> list[list[int]]:
        """Each user message as the model is sent it, after the turns of `context` and up to where its reply begins."""
        return self._ids([[*context, Message(role="user", content=prompt)] for prompt in prompts], reply_next=True)

    def json_prompt_ids(self, prompt: str, context: Sequence[Message] = ()) -> tuple[list[int], bool]:
        """A prompt whose reply must be JSON, and whether reasoning comes first. Its opening mark is then included.

        Reasoning would use up a short reply's tokens, so it is switched off unless the user has switched it on.
        """
        wanted = self.thinks and self._switches.get("thinking", False)
        [ids] = self._ids([[*context, Message(role="user", content=prompt)]], reply_next=True, thinking=wanted)
        if self._opens_reasoning(ids):
            return ids, True
        if wanted:
            mark = self._marks.opening
        elif self._marks is GPT_OSS:
            # gpt-oss has no switch for reasoning, so its reply is begun in the final channel.
            mark = self._marks.ending
        else:
            mark = ""
        return ids + self._mark_ids(mark), wanted

    def direct_prompt_ids(self, prompt: str, context: Sequence[Message] = ()) -> list[int]:
        """A prompt whose very next token begins the answer. Reasoning is switched off, or closed if it cannot be."""
        [ids] = self._ids([[*context, Message(role="user", content=prompt)]], reply_next=True, thinking=False)
        if self._opens_reasoning(ids):
            return ids + self._mark_ids(self._marks.closing)
        return ids + self._mark_ids(self._marks.ending if self._marks is GPT_OSS else "")

    def word_ids(self, word: str) -> set[int]:
        """The single tokens that spell a word, with or without a space before it."""
        spellings = [self._text_ids(word), self._text_ids(f" {word}")]
        # A SentencePiece tokenizer puts a space before every text, so its bare token is found only by name.
        spellings.append([self.tokenizer.convert_tokens_to_ids(word)])
        singles = {ids[0] for ids in spellings if len(ids) == 1 and ids[0] is not None}
        if found := {id for id in singles if self._spelling(id) == word}:
            return found
        raise InputError(f"{self.tokenizer.name_or_path} has no single token for {word!r}")

    def _spelling(self, id: int) -> str:
        return str(self.tokenizer.decode([id], clean_up_tokenization_spaces=False)).strip()

    def ends_reasoning(self, ids: Sequence[int]) -> bool:
        """Whether the last tokens are the mark after which the answer begins."""
        return self._tail(ids).endswith(self._marks.ending)

    def examples(self, conversations: Sequence[Sequence[Message]]) -> list[list[Example]]:
        """What to train on for each conversation: every reply and its end token, after the ids that ask for it.

        That is one example a conversation, unless the template writes past turns otherwise than it asks for them,
        as thinking templates do. Then each such turn begins an example of its own.
        """
        turns = [
            (row, messages[: position + 1])
            for row, messages in enumerate(conversations)
            for position, message in enumerate(messages)
            if position and message.role == "assistant"
        ]
        prompts = self._ids([messages[:-1] for _, messages in turns], reply_next=True)
        wholes = self._ids([messages for _, messages in turns], reply_next=False)
        examples: list[list[Example]] = [[] for _ in conversations]
        for (row, messages), prompt, whole in zip(turns, prompts, wholes, strict=True):
            reply = [*self._reply_ids(messages[-1].content, prompt, whole), self.end_id]
            continues = examples[row] and _starts_with(prompt, examples[row][-1].ids)
            earlier = examples[row].pop().targets if continues else []
            targets = earlier + [False] * (len(prompt) - len(earlier)) + [True] * len(reply)
            examples[row].append(Example(prompt + reply, targets))
        return examples

    def decode(self, ids: Sequence[int], prompt: Sequence[int] = ()) -> str:
        """A reply's text, without control tokens. Reasoning that `prompt` has opened gets its opening tag too."""
        shown = [id for id in ids if id not in self._unprinted and id not in self.stop_ids]
        opening = self._marks.opening.strip() if self._opens_reasoning(prompt) else ""
        return self._marks.tagged(opening + self.tokenizer.decode(shown, clean_up_tokenization_spaces=False))

    def save(self, folder: Path) -> None:
        """Write the tokenizer and the template as they are used here, with the choice of thinking as its default."""
        defaults = "".join(
            f"{{% set {name} = {name} | default({json.dumps(value)}) %}}" for name, value in self._switches.items()
        )
        self.tokenizer.save_pretrained(folder)
        # The empty expression keeps Jinja from trimming a newline with which the template begins.
        template = (defaults and defaults + "{{ '' }}") + self.tokenizer.chat_template
        (folder / "chat_template.jinja").write_text(template, encoding="utf-8")

    def _ids(
        self, conversations: Sequence[Sequence[Message]], *, reply_next: bool, thinking: bool | None = None
    ) -> list[list[int]]:
        """Replies are written without their reasoning, as templates write past turns."""
        if not conversations:
            return []
        try:
            ids: list[list[int]] = self.tokenizer.apply_chat_template(
                [
                    [{"role": turn.role, "content": _without_reasoning(turn)} for turn in turns]
                    for turns in conversations
                ],
                add_generation_prompt=reply_next,
                sanitize_control_tokens=True,
                return_dict=False,
                tokenizer_kwargs={"verbose": False, "return_attention_mask": False},
                **(self._switches if thinking is None else _switches(thinking)),
            )
        except (TemplateError, ValueError) as error:
            raise InputError(f"the chat template of {self.tokenizer.name_or_path} refuses a message: {error}") from None
        return ids

    def _reply_ids(self, reply: str, prompt: list[int], whole: list[int]) -> list[int]:
        """The reply as the model would write it after this prompt. A prompt that rules reasoning out drops it."""
        reasoning, answer = split_reasoning(reply)
        opened = self._opens_reasoning(prompt)
        if reasoning and not self.ends_reasoning(prompt):
            opening = [] if opened else self._mark_ids(self._marks.opening)
            return [*opening, *self._text_ids(reasoning), *self._mark_ids(self._marks.closing), *self._text_ids(answer)]
        if _starts_with(whole, prompt):
            return list(takewhile(lambda id: id not in self.stop_ids, whole[len(prompt) :]))
        return [*(self._mark_ids(self._marks.closing) if opened else []), *self._text_ids(answer)]

    def _opens_reasoning(self, prompt: Sequence[int]) -> bool:
        return self._tail(prompt).endswith(self._marks.opening.strip())

    def _tail(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(ids[-_MARK_TOKENS:], clean_up_tokenization_spaces=False)).rstrip()

    def _mark_ids(self, mark: str) -> list[int]:
        return list(self.tokenizer.encode(mark, add_special_tokens=False))

    def _text_ids(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True))

    def _closing_token(self) -> int | None:
        """The control token that the template puts after a reply. Some templates only open the next turn."""
        other = (_PROBE[0], Message(role="assistant", content="No"))
        for after in ((), _PROBE[:1]):
            one, two = self._ids([(*_PROBE, *after), (*other, *after)], reply_next=False)
            # Two conversations that differ only in the reply share all that the template writes after it.
            from_the_end = zip(reversed(one), reversed(two), strict=False)
            shared_ending = list(takewhile(lambda pair: pair[0] == pair[1], from_the_end))[::-1]
            if closers := [id for id, _ in shared_ending if id in self._controls]:
                return int(closers[0])
        return None


def token_ids(setting: int | Sequence[int] | None) -> list[int]:
    """A config's `eos_token_id` as a list."""
    return [setting] if isinstance(setting, int) else list(setting or ())


def _switches(thinking: bool) -> dict[str, bool]:
    return {"enable_thinking": thinking, "thinking": thinking}


def _without_reasoning(turn: Message) -> str:
    return split_reasoning(turn.content)[1] if turn.role == "assistant" else turn.content


def _template(tokenizer: Any) -> str:
    if tokenizer.chat_template:
        return _TODAY.sub(lambda call: json.dumps(_FIXED_DAY.strftime(call[2])), tokenizer.get_chat_template())
    adds_bos = tokenizer.encode("a")[:1] == [tokenizer.bos_token_id]
    return "{{ bos_token }}" + PLAIN_TEMPLATE if adds_bos else PLAIN_TEMPLATE


def _starts_with(ids: list[int], beginning: list[int]) -> bool:
    return ids[: len(beginning)] == beginning
