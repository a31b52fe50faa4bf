"""Votes among models that reach the decision of a full vote and ask as few of them as they can."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from formatmix.core.progress import log
from formatmix.models.protocol import Model, RequestError
from formatmix.models.stream import for_each


@dataclass(frozen=True, slots=True)
class Ballot:
    voter: str
    approves: bool | None
    """None where the call failed, which is neither a yes nor a no."""
    reason: str


@dataclass(frozen=True, slots=True)
class Tally:
    """The ballots cast so far on one question, which passes when `quorum` of the `seats` approve."""

    seats: int
    quorum: int
    ballots: tuple[Ballot, ...] = ()

    def cast(self, approves: bool | None) -> list[Ballot]:
        return [ballot for ballot in self.ballots if ballot.approves is approves]

    @property
    def decision(self) -> bool | None:
        """None while the missing and the failed ballots could turn it either way."""
        if len(self.cast(True)) >= self.quorum:
            return True
        return False if len(self.cast(False)) >= self._veto else None

    @property
    def wanted(self) -> int:
        """The fewest further ballots that could end the vote, so all of them can be asked for at once."""
        yes, no, failed = (len(self.cast(approves)) for approves in (True, False, None))
        to_pass = self.quorum - yes
        to_reject = self._veto - no
        # With this many more failed calls, neither side could win.
        to_deadlock = max(to_pass, to_reject) - failed
        return max(0, min(to_pass, to_reject, to_deadlock))

    @property
    def reason(self) -> str:
        """The reason on the first ballot of the side that won. Without a decision, why the first call failed."""
        return self.cast(self.decision)[0].reason

    @property
    def _veto(self) -> int:
        return self.seats - self.quorum + 1


def majority(seats: int) -> int:
    return seats // 2 + 1


def distinct_voters(specs: Sequence[str], flag: str) -> list[str]:
    """Each model once: named twice, it would cast the same ballot twice."""
    named = [specs] if isinstance(specs, str) else list(specs)
    distinct = list(dict.fromkeys(named))
    if len(distinct) < len(named):
        log.warning("%s names a model more than once; it has one vote", flag)
    return distinct


Opinions = Sequence[tuple[bool, str]]


async def vote(
    voters: Sequence[Model],
    quorum: int,
    ask: Callable[[Model, list[int]], Awaitable[Opinions]],
    *,
    questions: int = 1,
    all_or_nothing: bool = False,
) -> list[Tally]:
    """Vote on one or more questions, asking the voters in order and nobody once the results are settled.

    `ask` gets a voter and the numbers of the questions still open, and returns an approval and a reason for each.
    With `all_or_nothing`, the first question that fails ends the vote.
    """
    tallies = [Tally(len(voters), quorum)] * questions
    asked = 0
    while undecided := [number for number, tally in enumerate(tallies) if tally.wanted]:
        if all_or_nothing and any(tally.decision is False for tally in tallies):
            break
        wave_size = min(tallies[number].wanted for number in undecided)
        wave = voters[asked : asked + wave_size]
        asked += len(wave)
        by_voter = await _poll(wave, ask, undecided)
        by_question = zip(*by_voter, strict=True)
        for number, ballots in zip(undecided, by_question, strict=True):
            tallies[number] = Tally(len(voters), quorum, tallies[number].ballots + ballots)
    return tallies


async def _poll(
    wave: Sequence[Model], ask: Callable[[Model, list[int]], Awaitable[Opinions]], questions: list[int]
) -> list[list[Ballot]]:
    """Each voter's ballots, in the voters' order whoever answers first."""
    ballots: list[list[Ballot]] = [[] for _ in wave]

    async def collect(seat: int) -> None:
        voter = wave[seat]
        try:
            ballots[seat] = [Ballot(voter.name, *opinion) for opinion in await ask(voter, questions)]
        except RequestError as error:
            ballots[seat] = [Ballot(voter.name, None, str(error))] * len(questions)

    await for_each(range(len(wave)), collect, window=len(wave))
    return ballots
