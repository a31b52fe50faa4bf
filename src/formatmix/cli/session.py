"""The flags of every command that calls models, and the account of what it spent."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from formatmix.models.money import Account, Usage
from formatmix.models.session import Session
from formatmix.models.settings import SessionSettings

_OPEN_FILES = 8192


@dataclass(frozen=True, kw_only=True)
class SessionFlags(SessionSettings):
    dry_run: bool = False
    """Estimate calls, tokens and cost, and send nothing."""


@contextmanager
def open_session(flags: SessionFlags) -> Iterator[Session]:
    """Yield the command's session, and print what it spent however the command ends."""
    _allow_many_connections()
    settings = {name: value for name, value in vars(flags).items() if name != "dry_run"}
    if flags.dry_run:
        settings["max_calls"] = 0
    session = Session(**settings)
    try:
        yield session
        if flags.dry_run:
            print(*_forecast(session.accounts), sep="\n", file=sys.stderr)
    finally:
        if not flags.dry_run:
            for line in _spending(session.accounts):
                print(line, file=sys.stderr)


def _allow_many_connections() -> None:
    # The usual limits, 256 and 1,024 open files, are less than a pool of servers can use.
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < _OPEN_FILES:
            with suppress(ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(_OPEN_FILES, hard if hard > 0 else _OPEN_FILES), hard))


def _spending(accounts: dict[str, Account]) -> Iterator[str]:
    used = {name: account for name, account in accounts.items() if account.sent.calls or account.cached.calls}
    for name, account in used.items():
        spent = _amount(account, account.sent)
        if account.unconfirmed_cost:
            spent += f" and at most {account.unconfirmed_cost:,.4f} for calls without a token count"
        if account.options.batch and account.sent.calls:
            spent += " in batches"
        if account.failed_calls:
            spent += f"; {account.failed_calls:,} of the calls failed"
        yield f"{name}: spent {spent}; the cache saved {_amount(account, account.cached)}"
    yield from _total([(account, account.sent) for account in used.values()])


def _forecast(accounts: dict[str, Account]) -> Iterator[str]:
    yield "Dry run: nothing was sent." if accounts else "Dry run: this command calls no model."
    for name, account in accounts.items():
        unpriced = " (it has no prices)" if account.options.url and account.options.input_price is None else ""
        expected, cached = _amount(account, account.expected), _amount(account, account.cached)
        yield f"{name}: about {expected}{unpriced}; the cache saves {cached}"
    yield from _total([(account, account.expected) for account in accounts.values()])


def _total(usages: list[tuple[Account, Usage]]) -> Iterator[str]:
    if len(usages) > 1:
        cost = sum(_cost(account, usage) for account, usage in usages)
        yield f"in all: {_calls(sum(usage.calls for _, usage in usages))}" + (f", cost {cost:,.4f}" if cost else "")


def _amount(account: Account, usage: Usage) -> str:
    if not usage.calls:
        return _calls(0)
    cost = "" if account.options.input_price is None else f", cost {_cost(account, usage):,.4f}"
    return f"{_calls(usage.calls)}, {usage.prompt_tokens:,.0f} tokens in and {usage.completion_tokens:,.0f} out{cost}"


def _calls(count: float) -> str:
    return "1 call" if round(count) == 1 else f"{count:,.0f} calls"


def _cost(account: Account, usage: Usage) -> float:
    return account.options.cost(usage.prompt_tokens, usage.completion_tokens)
