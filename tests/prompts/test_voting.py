import asyncio
from itertools import product
from types import SimpleNamespace

import pytest

from formatmix.core.errors import InputError
from formatmix.models.protocol import RequestError
from formatmix.prompts.voting import distinct_voters, vote

BALLOTS = (True, False, None)


def full_vote(pattern, quorum):
    """The decision that holds whatever the failed voters would have said."""
    outcomes = {pattern.count(True) + unknown >= quorum for unknown in range(pattern.count(None) + 1)}
    return outcomes.pop() if len(outcomes) == 1 else None


def is_settled(cast, seats, quorum):
    return len({full_vote(cast + rest, quorum) for rest in product(BALLOTS, repeat=seats - len(cast))}) == 1


async def hold(patterns, quorum, **options):
    """Returns the tallies, and the questions put to each voter that was asked."""
    asked = {}

    async def ask(voter, numbers):
        asked[voter.name] = numbers
        if patterns[0][voter.name] is None:
            raise RequestError("down")
        return [(patterns[number][voter.name], f"reason {voter.name}") for number in numbers]

    voters = [SimpleNamespace(name=seat) for seat in range(len(patterns[0]))]
    return await vote(voters, quorum, ask, questions=len(patterns), **options), asked


@pytest.mark.parametrize("seats", range(1, 6))
def test_every_pattern_gets_the_full_votes_decision_from_the_fewest_voters(seats):
    async def check():
        for quorum, pattern in product(range(1, seats + 1), product(BALLOTS, repeat=seats)):
            [tally], asked = await hold([pattern], quorum)
            assert tally.decision is full_vote(pattern, quorum)
            assert len(asked) == next(n for n in range(seats + 1) if is_settled(pattern[:n], seats, quorum))
            assert tally.reason

    asyncio.run(check())


def test_a_later_voter_gets_only_the_questions_still_open():
    patterns = [(True, True, False), (True, False, True), (False, False, True)]
    tallies, asked = asyncio.run(hold(patterns, 2))
    assert [tally.decision for tally in tallies] == [True, True, False]
    assert asked == {0: [0, 1, 2], 1: [0, 1, 2], 2: [1]}
    assert 2 not in asyncio.run(hold(patterns, 2, all_or_nothing=True))[1]


def test_an_error_that_no_request_can_escape_ends_the_vote():
    async def ask(voter, numbers):
        raise InputError("wrong key")

    with pytest.raises(InputError, match="wrong key"):
        asyncio.run(vote([SimpleNamespace(name="a")], 1, ask))


def test_a_model_named_twice_has_one_vote():
    assert distinct_voters(["a", "b", "a"], "--pool") == ["a", "b"]
    assert distinct_voters("one model", "--pool") == ["one model"]
