"""Say which items of a bank can be asked in every format."""

from collections.abc import Sequence
from typing import Any

from formatmix.banks import read_items
from formatmix.core.progress import progress
from formatmix.core.records import Item, Record
from formatmix.core.settings import settings_of, takes
from formatmix.corpus.forecast import Forecaster
from formatmix.corpus.job import Sources, as_list
from formatmix.corpus.partial import why_partial
from formatmix.corpus.pool import Pool
from formatmix.corpus.rewriter import Rewriter, RuleRewriter, Screening
from formatmix.corpus.settings import ScreenSettings
from formatmix.models.session import Session
from formatmix.models.stream import for_each


class Screened(Record):
    """The decision on one item."""

    id: str
    keep: bool | None
    """None where failed calls left the vote open."""
    reason: str
    votes: dict[str, bool | None]
    """Whether each model that was asked approved, or None where its call failed."""

    def to_json(self) -> str:
        return self.model_dump_json()


@takes(ScreenSettings)
def screen(sources: Sources, *, session: Session | None = None, **settings: Any) -> list[Screened]:
    """Say which items can be asked in every format: by the vote of `pool`, or else by rules.

    Args:
        sources: Files, folders or `hf:ID[/CONFIG][:SPLIT]`.
        session: The models' definitions and the budget.
        **settings: The flags of `formatmix screen`, with underscores.

    Returns:
        A decision for each item, in the banks' order.

    Example:
        >>> kept = [decision.id for decision in screen("bank.csv") if decision.keep]
    """
    how, session = settings_of(ScreenSettings, settings), session or Session()
    voters = Pool.of(how)
    items = read_items(as_list(sources), how.layout).items

    async def decide() -> list[Screened]:
        if voters is None:
            return await _screen_all(items, RuleRewriter(items, seed=0))
        return await _screen_all(items, voters.with_rules(await voters.open(session, seed=0), items, seed=0))

    return session.run(decide())


def expect_screen(sources: Sources, how: ScreenSettings, session: Session) -> None:
    """Add the vote's calls to the session's forecast."""
    voters = Pool.of(how)
    items = read_items(as_list(sources), how.layout).items
    if voters:
        with Forecaster(session, voters, seed=0) as forecaster:
            session.run(_screen_all(items, voters.with_rules(forecaster, items, seed=0)))


async def _screen_all(items: Sequence[Item], rewriter: Rewriter) -> list[Screened]:
    decisions: dict[str, Screened] = {}
    with progress("screening", len(items)) as advance:

        async def decide(item: Item) -> None:
            kind = why_partial(item)
            result = Screening(False, kind) if kind else await rewriter.screen(item)
            votes = {ballot.voter: ballot.approves for ballot in result.ballots}
            decisions[item.id] = Screened(id=item.id, keep=result.keep, reason=result.reason, votes=votes)
            advance(1)

        await for_each(items, decide, window=rewriter.window)
    return [decisions[item.id] for item in items]
