"""Rewards for reinforcement learning on exported prompts. Only the rules grade, so they call no model."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from statistics import fmean

from pydantic import TypeAdapter, ValidationError

from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.core.records import LETTERS, Variant
from formatmix.core.text import language_of
from formatmix.formats import FORMATS
from formatmix.grading.claims import ReplyText
from formatmix.grading.language import language_to_read
from formatmix.grading.reasoning import final_text
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task
from formatmix.languages.wording import wording
from formatmix.matching.lexicon import Pattern, reading
from formatmix.matching.markup import BOX_OPEN, plain
from formatmix.matching.phrases import phrase

Completion = str | Sequence[Mapping[str, object]]
"""A reply as TRL hands it over: its text, or chat messages of which the last is the reply."""

# "Answer:" or "the answer is", in any language, or a box.
_ANSWER_MARK = Pattern(f"(?i)<<answer_mark>>|{BOX_OPEN}")
_TASK = TypeAdapter(Task)
# What a right reply earns while every other format of its item fails. At 0, an unknown item could never be learned.
_ALONE = 0.5


def ground_truth_of(variant: Variant) -> str:
    """All that grading needs, as one string, which every trainer passes on unchanged."""
    return _TASK.dump_json(Task.of(variant)).decode()


def strict_reward(completions: Sequence[Completion], ground_truth: Sequence[str], **columns: object) -> list[float]:
    """Reward the replies that give the right answer and no other.

    The answer is all that follows the reply's first `Answer:` or `\\boxed`, or else the whole reply after its think
    tags. It may repeat the question's words and add nothing else, so a list of guesses earns nothing.

    Args:
        completions: The replies.
        ground_truth: For each, that column of a `trl-grpo` or `verl` export.
        **columns: Whatever else the trainer passes, which is not used.

    Returns:
        1.0 or 0.0 for each reply.

    Example:
        >>> trainer = GRPOTrainer(model, reward_funcs=strict_reward, train_dataset=prompts)
    """
    return [
        float(_is_right(_task(truth), _text(reply))) for reply, truth in zip(completions, ground_truth, strict=True)
    ]


def agreement_reward(
    completions: Sequence[Completion], ground_truth: Sequence[str], item_id: Sequence[str], **columns: object
) -> list[float]:
    """Reward a right reply the more, the better the same batch answers its item in the other formats.

    The format in which an item lags therefore learns fastest. Keep the export's order, which puts an item's formats in
    one batch, and do not scale rewards within a prompt's group, which would cancel the weight.

    Args:
        completions: The replies of one batch.
        ground_truth: For each, that column of a `trl-grpo` or `verl` export.
        item_id: For each, that column.
        **columns: Whatever else the trainer passes, which is not used.

    Returns:
        For each reply: 0.0 where `strict_reward` gives that, and otherwise from 0.5, where the other formats all fail,
        to 1.0, where they are all right or the batch has none.

    Example:
        >>> config = GRPOConfig(shuffle_dataset=False, scale_rewards="none")
        >>> trainer = GRPOTrainer(model, reward_funcs=agreement_reward, args=config, train_dataset=prompts)
    """
    rewards = strict_reward(completions, ground_truth)
    replies = list(zip(item_id, (_task(truth).format for truth in ground_truth), rewards, strict=True))
    by_item: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for item, format, reward in replies:
        by_item[item][format].append(reward)
    if len(by_item) > 1 and all(len(formats) == 1 for formats in by_item.values()):
        _warn_of_shuffling()

    def agreement(item: str, format: str) -> float:
        return fmean([fmean(scores) for other, scores in by_item[item].items() if other != format] or [1.0])

    return [reward * (_ALONE + (1 - _ALONE) * agreement(item, format)) for item, format, reward in replies]


@cache
def _warn_of_shuffling() -> None:
    log.warning("agreement_reward: no item has two formats in this batch. Keep the export's order: do not shuffle")


def _task(ground_truth: str) -> Task:
    try:
        return _TASK.validate_json(ground_truth)
    except ValidationError:
        raise InputError(f"{ground_truth!r:.60} is not the ground_truth of a trl-grpo or verl export") from None


def _text(completion: Completion) -> str:
    if isinstance(completion, str):
        return completion
    return str(completion[-1].get("content") or "") if completion else ""


def _is_right(task: Task, reply: str) -> bool:
    """The grader forgives what it must to measure fairly, and a policy would learn to use that. So one place counts."""
    with reading(language_to_read(task, reply)):
        return _is_only_answer_right(task, reply)


def _is_only_answer_right(task: Task, reply: str) -> bool:
    text = plain(final_text(reply) or "")
    marked = _ANSWER_MARK.search(text)
    answer = text[marked.start() :] if marked else text
    grade = grade_by_rules(task, answer)
    if grade.outcome != "correct" or not grade.sure or _says_more(task, ReplyText(answer, task.question)):
        return False
    return answer == text or grade_by_rules(task, reply).outcome == "correct"


def _says_more(task: Task, answer: ReplyText) -> bool:
    """Whether it holds a wrong option, or any word besides the right answer and the question's own."""
    right, wrong = _wordings(task)
    spans = [span for text in right for span in _places(text, answer)]
    # The grader has proved a right answer, so where none is found as written, one word is that: `yes`, `1/2`.
    spans = spans or [(token.start, token.end) for token in answer.tokens if answer.is_new(token)][:1]

    def is_elsewhere(start: int, end: int) -> bool:
        return not any(first <= start and end <= last for first, last in spans)

    rivals = (span for text in wrong for span in _places(text, answer))
    new = ((token.start, token.end) for token in answer.tokens if answer.is_new(token))
    return any(is_elsewhere(*span) for span in (*rivals, *new))


def _places(text: str, answer: ReplyText) -> list[tuple[int, int]]:
    """Where the answer holds the text, as it is written or in another spelling."""
    wanted = phrase(text)
    written = re.finditer(rf"(?<![A-Za-z0-9]){re.escape(wanted.text)}(?![A-Za-z0-9])", answer.text)
    return [*(match.span() for match in written), *answer.find(wanted.core)] if wanted.core else []


def _wordings(task: Task) -> tuple[list[str], list[str]]:
    """The texts that name the right answer, and those that name a wrong one."""
    if task.options:
        named = {letter: [letter, option] for letter, option in zip(LETTERS, task.options, strict=False)}
        return named.pop(task.answer), [text for texts in named.values() for text in texts]
    if FORMATS[task.format].reply == "truth":
        words = wording(task.lang or language_of(task.question)).truth
        return [task.answer, words[task.answer]], [word for truth, word in words.items() if truth != task.answer]
    return [task.answer, *task.aliases], list(task.distractors)
