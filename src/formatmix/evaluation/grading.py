"""Grade a run's replies. A slow judge reads only those that decide whether a format is solved."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, MutableMapping
from dataclasses import dataclass, field

from formatmix.core.progress import progress
from formatmix.core.records import Response, Variant
from formatmix.grading.graders import Grader, RuleGrader
from formatmix.grading.one_pass import OnePassGrader, is_for_the_judge
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task
from formatmix.models.protocol import Reply
from formatmix.models.stream import for_each
from formatmix.scoring.item_scores import majority

_FAILED = "error"


def ungraded(variant: Variant, reply: Reply, sample: int | None = None) -> Response:
    """A reply that has yet to be graded. Until then it counts as missing."""
    return Response(
        variant_id=variant.id,
        item_id=variant.item_id,
        format=variant.format,
        paraphrase=variant.paraphrase,
        sample=sample,
        response=reply.text,
        outcome="error",
        sure=False,
        graded_by="",
        finish_reason=reply.finish_reason,
        prompt_tokens=reply.prompt_tokens,
        completion_tokens=reply.completion_tokens,
    )


def failed(variant: Variant, reason: str, sample: int | None = None) -> Response:
    """A request that got no reply."""
    return ungraded(variant, Reply("", _FAILED), sample).model_copy(update={"reason": reason})


async def graded(grader: Grader, task: Task, response: Response) -> Response:
    """The response with this grader's grade in place of any that it had."""
    if response.finish_reason == _FAILED:
        return response
    grade = await grader.grade(task, response.response, cut_off=response.finish_reason == "length")
    fields = ("outcome", "sure", "graded_by", "reason", "picked", "probability")
    return response.model_copy(update={name: getattr(grade, name) for name in fields})


def _awaits_judge(task: Task, response: Response) -> bool:
    if response.sure:
        return False
    return is_for_the_judge(task, grade_by_rules(task, response.response, cut_off=response.finish_reason == "length"))


@dataclass
class _Tally:
    """The paraphrases of one item in one format."""

    right: int = 0
    wrong: int = 0
    waiting: list[int] = field(default_factory=list)
    """The places of the replies that the judge has not read."""

    def count(self, response: Response) -> None:
        self.right += response.outcome == "correct"
        self.wrong += response.outcome not in ("correct", "error")

    def short_of_settled(self, paraphrases: int) -> int:
        """The fewest further grades that could settle whether the format is solved. 0 if it is settled."""
        needed = majority(paraphrases)
        to_solve, to_fail = needed - self.right, paraphrases - needed + 1 - self.wrong
        return max(0, min(to_solve, to_fail))


def _take_deciding(tallies: Iterable[_Tally], paraphrases: int) -> dict[int, _Tally]:
    """The waiting replies that must be read whatever the judge says of the others, each with its tally."""
    deciding: dict[int, _Tally] = {}
    for tally in tallies:
        count = tally.short_of_settled(paraphrases)
        deciding |= dict.fromkeys(tally.waiting[:count], tally)
        del tally.waiting[:count]
    return deciding


class _Grading:
    def __init__(self, responses: MutableMapping[int, Response], variants: Iterable[Variant]) -> None:
        self._responses = responses
        self._tasks = {variant.id: Task.of(variant) for variant in variants}

    def _at(self, place: int) -> tuple[Task, Response]:
        response = self._responses[place]
        return self._tasks[response.variant_id], response

    async def _grade(self, grader: Grader, places: Iterable[int], advance: Callable[[int], None]) -> None:
        async def grade_one(place: int) -> None:
            self._responses[place] = await graded(grader, *self._at(place))
            advance(1)

        await for_each(places, grade_one, window=grader.window)

    async def grade_each(self, grader: Grader, places: Collection[int]) -> None:
        with progress("grading", len(places)) as advance:
            await self._grade(grader, places, advance)

    def _after_the_rules(self, places: Iterable[int]) -> tuple[list[_Tally], list[int]]:
        """Each format's tally, and the replies that the rules could not read, which have no grade to fall back on."""
        tallies, unreadable = defaultdict[object, _Tally](_Tally), []
        for place in places:
            task, response = self._at(place)
            tally = tallies[response.item_id, response.format, response.sample]
            if response.outcome == "error" and response.finish_reason != _FAILED:
                unreadable.append(place)
            elif response.outcome != "error" and _awaits_judge(task, response):
                tally.waiting.append(place)
            else:
                tally.count(response)
        return list(tallies.values()), unreadable

    async def grade_sparingly(self, judge: OnePassGrader, places: Collection[int], paraphrases: int) -> None:
        """A reply whose format is settled without it keeps the rules' guess."""
        await self.grade_each(RuleGrader(), places)
        tallies, unreadable = self._after_the_rules(places)
        unsettled = [tally for tally in tallies if tally.short_of_settled(paraphrases)]
        at_most = [*unreadable, *(place for tally in unsettled for place in tally.waiting)]
        judge.announce((task, response.response) for task, response in map(self._at, at_most))
        with progress("judging", len(at_most)) as advance:
            await self._grade(judge, unreadable, advance)
            while deciding := _take_deciding(unsettled, paraphrases):
                await self._grade(judge, deciding, advance)
                for place, tally in deciding.items():
                    tally.count(self._responses[place])


async def grade_in_place(
    grader: Grader,
    responses: MutableMapping[int, Response],
    places: Collection[int],
    variants: Iterable[Variant],
    paraphrases: int,
) -> None:
    """Replace the responses at these places by graded ones. `paraphrases` is how many each format has."""
    grading = _Grading(responses, variants)
    if isinstance(grader, OnePassGrader) and grader.is_slow:
        await grading.grade_sparingly(grader, places, paraphrases)
    else:
        await grading.grade_each(grader, places)
