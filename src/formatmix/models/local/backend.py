"""What the asynchronous model asks of whatever computes its replies. Loads no torch."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from formatmix.models.protocol import Reply, Request, RequestError

Arrivals = Callable[[], list[tuple[int, Request]]]
"""Returns the requests that came since it was last called, each with a key, and does not wait."""
Results = Iterator[tuple[int, Reply | RequestError]]

LOADING = threading.Lock()
"""Each model loads in a thread of its own, and they must take turns.

transformers fails when two threads import it at once, and while it loads a model it changes torch's global defaults.
"""


@dataclass(frozen=True, slots=True)
class Setup:
    """All that a process needs to load the model."""

    name: str
    weights: str
    revision: str | None
    device: str
    dtype: str
    thinking: bool | None


class StoppedError(Exception):
    """The model was closed while it was at work."""


class Backend(Protocol):
    def answer(self, arrivals: Arrivals) -> Results:
        """Yield each result as it is ready, until nothing is left to do."""

    def stop(self) -> None:
        """Make `answer` end soon. Called from another thread."""
